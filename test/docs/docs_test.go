package docs

import (
	"fmt"
	"go/format"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/shlex"

	"github.com/justonce/justonce/internal/command/config"
	"github.com/justonce/justonce/internal/testkit/testproxy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var root = must(filepath.Abs("../.."))

func pages(t *testing.T) (all []Page) {
	t.Helper()
	for _, pattern := range []string{"README*.md", "CHANGELOG.md", "docs/*.md", "examples/*.md"} {
		for _, path := range must(filepath.Glob(filepath.Join(root, pattern))) {
			all = append(all, Read(t, path))
		}
	}
	return all
}

// eachBlock calls check with each block in those languages, and its place as FILE:LINE.
func eachBlock(t *testing.T, languages []string, check func(place, code string)) {
	t.Helper()
	found := false
	for _, page := range pages(t) {
		for _, block := range page.Blocks {
			if slices.Contains(languages, block.Language) {
				found = true
				check(fmt.Sprintf("%s:%d", page.Path, block.Line), block.Text)
			}
		}
	}
	if !found {
		t.Fatalf("found no block in %v", languages)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func goCommand(t *testing.T, dir string, args ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}

// newModule returns the directory of a module that uses this tree. Like a reader's, it cannot import internal packages.
func newModule(t *testing.T) string {
	module := t.TempDir()
	write(t, filepath.Join(module, "go.mod"), "module reader\n\ngo 1.26.0\n")
	goCommand(t, module, "work", "init", ".", root)
	return module
}

func TestGoBlocksAreFormattedFilesThatCompile(t *testing.T) {
	t.Parallel()
	module, count := newModule(t), 0
	eachBlock(t, []string{"go"}, func(place, code string) {
		if formatted, err := format.Source([]byte(code)); err == nil && string(formatted) != code {
			t.Errorf("%s: gofmt would make it:\n%s", place, formatted)
		}
		count++
		write(t, filepath.Join(module, fmt.Sprintf("block%d/block.go", count)), "//line "+place+"\n"+code)
	})
	goCommand(t, module, "build", "-buildvcs=false", "./...")
}

func TestYAMLBlocksAreValidConfigs(t *testing.T) {
	t.Parallel()
	eachBlock(t, []string{"yaml", "yml"}, func(place, code string) {
		if first, _, _ := strings.Cut(code, "\n"); strings.HasPrefix(first, "#") && !strings.Contains(first, "justonce.yaml") {
			return // the comment names another kind of file
		}
		if _, err := config.Parse([]byte(code)); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	})
}

func TestRelativeLinksAndAnchorsResolve(t *testing.T) {
	t.Parallel()
	for _, page := range pages(t) {
		for _, link := range page.Links {
			if err := follow(t, page, link); err != nil {
				t.Errorf("%s: the link to %s is broken: %v", page.Path, link, err)
			}
		}
	}
}

func follow(t *testing.T, from Page, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	path := from.Path
	if target.Path != "" {
		path = filepath.Join(filepath.Dir(path), target.Path)
	}
	if !filepath.IsLocal(must(filepath.Rel(root, path))) {
		return fmt.Errorf("%s is outside the repository", path)
	}
	if _, err := os.Stat(path); err != nil || target.Fragment == "" || filepath.Ext(path) != ".md" {
		return err
	}
	if anchors := Read(t, path).Anchors; !slices.Contains(anchors, target.Fragment) {
		return fmt.Errorf("the page's anchors are %v", anchors)
	}
	return nil
}

// commandLine finds the command's arguments, whether it is run by name, by path, with go run or as an image.
var commandLine = regexp.MustCompile(`(?m)(?:^|&& )(?:\$ )?(?:sudo |\w+=\S+ )*(?:go run |docker run .* )?(?:\S*/)?justonce(?:[:@]\S+)? +(.+)`)

func TestCommandLinesParse(t *testing.T) {
	t.Parallel()
	count := 0
	eachBlock(t, []string{"sh", "console"}, func(place, code string) {
		for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(code, "\\\n", ""), -1) {
			count++
			args := must(shlex.Split(match[1]))
			if end := slices.IndexFunc(args, func(word string) bool { return strings.IndexAny(word, "&|<>;") == 0 }); end >= 0 {
				args = args[:end]
			}
			if output, err := parse(t, args...); err != nil {
				t.Errorf("%s: justonce %s: %s", place, match[1], output)
			}
		}
	})
	if _, err := parse(t, "proxy", "--upstraem", "http://127.0.0.1:3000"); err == nil || count == 0 {
		t.Fatalf("the check is idle: it found %d lines, and a wrong flag gave the error %v", count, err)
	}
}

// parse has the command read its arguments and stop, as it does for --help.
func parse(t *testing.T, args ...string) ([]byte, error) {
	return testproxy.Command(t, append(args, "--help")...).CombinedOutput()
}
