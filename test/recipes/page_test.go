package recipes

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/justonce/justonce/internal/testkit/testproxy"
	"github.com/justonce/justonce/internal/testkit/testserver"
	"github.com/justonce/justonce/test/docs"
)

const (
	pagePath    = "../../docs/recipes.md"
	fiberAnchor = "fibers-idempotency-middleware"
)

// configTests are by the anchor of the recipe's heading.
var configTests = map[string]func(*testing.T, recipe){
	"a-lock-on-user-and-parameters":        lock,
	"a-five-second-window":                 fiveSecondWindow,
	"a-global-lock-on-session-and-path":    globalLock,
	"a-token-in-the-session-or-a-cookie":   formToken,
	"a-single-use-cookie":                  singleUseCookie,
	"the-last-100-values-of-one-parameter": last100,
	"repeatsubmit":                         repeatSubmit,
	"idempotent":                           idempotent,
	"webhooks":                             webhooks,
	"a-whole-site-that-serves-git":         gitSite,
	"wordpresss-admin-ajaxphp":             adminAjax,
	"another-header-for-the-key":           otherKeyHeader,
}

func TestEveryRecipeHasATestAndEveryTestARecipe(t *testing.T) {
	page := docs.Read(t, pagePath)
	var onPage []string
	tested := []string{fiberAnchor + ".go"}
	for _, block := range page.Blocks {
		if block.Anchor != page.Anchors[0] {
			onPage = append(onPage, block.Anchor+"."+block.Language)
		}
	}
	for anchor := range configTests {
		tested = append(tested, anchor+".yaml")
	}
	slices.Sort(onPage)
	slices.Sort(tested)
	same(t, strings.Join(tested, " "), strings.Join(onPage, " "))
	for _, anchor := range page.Anchors[1:] {
		if configTests[anchor] == nil && anchor != fiberAnchor {
			t.Errorf("the recipe #%s has no test", anchor)
		}
	}
}

func TestConfigsDoWhatThePageSays(t *testing.T) {
	t.Parallel()
	for _, block := range docs.Read(t, pagePath).Blocks {
		if test := configTests[block.Anchor]; test != nil && block.Language == "yaml" {
			t.Run(block.Anchor, func(t *testing.T) {
				t.Parallel()
				test(t, recipe(block.Text))
			})
		}
	}
}

func TestTheFiberRecipeDoesWhatThePageSays(t *testing.T) {
	t.Parallel()
	program, s := buildFiberRecipe(t), newSite(t)
	server := testserver.Program(t, os.Environ(), func(server *testserver.Server) []string {
		return []string{program, server.Addr, s.app.URL}
	})
	server.Start()
	s.url = server.URL
	fiberMiddleware(s)
}

// buildFiberRecipe builds testdata/main.go, with the page's Go block laid over the tree as a package.
func buildFiberRecipe(t *testing.T) (program string) {
	dir := t.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	files := map[string]string{}
	for _, block := range docs.Read(t, pagePath).Blocks {
		if block.Anchor == fiberAnchor {
			files["testdata/fiber/recipe.go"] = write("recipe.go", []byte(block.Text))
		}
	}
	overlay, _ := json.Marshal(map[string]any{"Replace": files})
	program = filepath.Join(dir, "recipes")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w",
		"-overlay", write("overlay.json", overlay), "-o", program, "./testdata")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

// A recipe is the text of a config.
type recipe string

// changed makes a change that the page suggests.
func (r recipe) changed(t *testing.T, from, to string) recipe {
	t.Helper()
	if !strings.Contains(string(r), from) {
		t.Fatalf("%q is missing from:\n%s", from, r)
	}
	return recipe(strings.ReplaceAll(string(r), from, to))
}

func (r recipe) start(t *testing.T) *site {
	s := newSite(t)
	var flags []string
	if !strings.Contains(string(r), "store:") {
		flags = append(flags, "--store", "memory:") // a slow disk must not use up a recipe's window
	}
	proxy := testproxy.Start(t, testproxy.Options{Upstream: s.app.URL, Config: string(r), Flags: flags, Admin: true})
	s.url, s.adminURL = proxy.URL, proxy.AdminURL
	return s
}
