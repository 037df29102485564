// Package testproxy runs the justonce command for tests, in front of an app that keeps a ledger.
package testproxy

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/justonce/justonce/internal/testkit/testserver"
)

var moduleRoot = sync.OnceValues(func() (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/justonce/justonce").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	return strings.TrimSpace(string(root)), nil
})

var build = sync.OnceValues(func() (string, error) { return Build("./cmd/justonce") })

// Build builds one of the module's programs into .tools, and returns its path.
func Build(pkg string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	// The path is fixed so that Go skips the link when another package's tests have already made it.
	path := filepath.Join(root, ".tools", filepath.Base(pkg))
	return path, run(root, "go", "build", "-buildvcs=false", "-o", path, pkg)
}

func run(dir string, argv ...string) error {
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%q: %w\n%s", argv, err, output)
	}
	return nil
}

// Binary returns the path of the command: JUSTONCE_BIN, or else one built from this tree.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := os.Getenv("JUSTONCE_BIN"), error(nil)
	if path == "" {
		path, err = build()
	}
	if err == nil {
		_, err = os.Stat(path) // also tells the test cache that results depend on it
	}
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Command prepares `justonce ARGS`, to run in an empty directory with no settings from the environment.
func Command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	command := exec.CommandContext(tb.Context(), Binary(tb), args...)
	command.Dir, command.Env = tb.TempDir(), cleanEnv()
	return command
}

func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "JUSTONCE_") || strings.HasPrefix(v, "KUBERNETES_") || strings.HasPrefix(v, "OTEL_")
	})
}

// Options say how to start a proxy. Each may be empty.
type Options struct {
	// Upstream and Store are those flags. With no store the records are in justonce.db in the proxy's Dir.
	Upstream, Store string
	// Config is the text of the config file.
	Config string
	// Flags are further arguments, and Env further NAME=VALUE variables.
	Flags, Env []string
	// Admin adds an admin listener, whose token is AdminToken.
	Admin bool
	// Binary replaces this tree's command.
	Binary string
}

// AdminToken is the token of every proxy's console.
const AdminToken = "token-for-the-tests-console"

// A Proxy is a running `justonce proxy`. Its URL is where clients send requests. It has Stop
// (SIGTERM, and wait), Kill, Start (again, on the same ports and files), Freeze, Thaw, Signal, Log and PID.
type Proxy struct {
	*testserver.Server
	// AdminURL is empty without Options.Admin.
	AdminURL string
}

// Start starts a proxy on free loopback ports, and ends it with the test. Its log is shown if the test fails.
func Start(tb testing.TB, o Options) *Proxy {
	tb.Helper()
	p, args := new(Proxy), []string{cmp.Or(o.Binary, Binary(tb)), "proxy"}
	var adminAddr []string
	if o.Admin {
		adminAddr = []string{testserver.FreeAddr(tb)}
		p.AdminURL = "http://" + adminAddr[0]
		args = append(args, "--admin", adminAddr[0], "--admin-token", AdminToken)
	}
	if o.Upstream != "" {
		args = append(args, "--upstream", o.Upstream)
	}
	if o.Store != "" {
		args = append(args, "--store", o.Store)
	}
	p.Server = testserver.Program(tb, append(cleanEnv(), o.Env...), func(s *testserver.Server) []string {
		if err := os.WriteFile(filepath.Join(s.Dir, "justonce.yaml"), []byte(o.Config), 0o600); err != nil {
			tb.Fatal(err)
		}
		return slices.Concat(args, []string{"--listen", s.Addr, "--config", "justonce.yaml"}, o.Flags)
	}, adminAddr...)
	tb.Cleanup(func() { Review(tb, p.Server) })
	p.Start()
	return p
}

// Review fails the test if a Go server panicked or, when built with -race, found a race.
func Review(tb testing.TB, p *testserver.Server) {
	log := p.Log()
	for _, sign := range []string{"WARNING: DATA RACE", "panic serving", "\npanic: "} {
		if at := strings.Index(log, sign); at >= 0 {
			tb.Errorf("the server at %s logged:\n%.8000s", p.Addr, log[at:])
			return
		}
	}
	if tb.Failed() {
		tb.Logf("the end of the log of the server at %s:\n%s", p.Addr, log[max(len(log)-4000, 0):])
	}
}
