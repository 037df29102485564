package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"
)

// A Server is a server process that can be stopped and started again on the
// same port and data. Its methods are for one goroutine at a time.
type Server struct {
	// Addr is the host:port that it listens on.
	Addr string
	// URL is the store URL that the justonce command takes.
	URL string
	// Dir holds its data and its log, and is its working directory.
	Dir string

	tb         testing.TB
	argv       []string        // the program's path and arguments
	prepare    func(*exec.Cmd) // if set, adjusts the command
	ready      func() error    // nil once the server serves
	stopSignal os.Signal       // asks for an orderly shutdown
	process    *os.Process     // nil while stopped
	exited     chan struct{}
}

// newServer reserves an address and a directory. The caller sets URL, argv and
// ready, and calls Start.
func newServer(tb testing.TB) *Server {
	tb.Helper()
	// The parents of tb.TempDir are closed to the unprivileged user.
	dir, err := os.MkdirTemp("", "justonce-server-")
	if err != nil {
		tb.Fatal(err)
	}
	s := &Server{Addr: FreeAddr(tb), Dir: dir, tb: tb, stopSignal: syscall.SIGTERM}
	tb.Cleanup(func() {
		s.Kill()
		os.RemoveAll(dir)
	})
	s.must(handOver(dir))
	return s
}

// writeFile puts a file that the server may read and change in Dir, and returns its path.
func (s *Server) writeFile(name, content string) string {
	s.tb.Helper()
	path := filepath.Join(s.Dir, name)
	s.must(os.WriteFile(path, []byte(content), 0o600))
	s.must(handOver(path))
	return path
}

// command prepares a program to run in Dir as the server's user.
func (s *Server) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.Dir
	cmd.SysProcAttr = processAttributes()
	if s.prepare != nil {
		s.prepare(cmd)
	}
	return cmd
}

// run runs a set-up program, such as initdb, to its end.
func (s *Server) run(argv ...string) {
	s.tb.Helper()
	if output, err := s.command(argv...).CombinedOutput(); err != nil {
		s.tb.Fatalf("%s: %v\n%s", argv[0], err, output)
	}
}

// Start starts a stopped server and waits until it serves.
func (s *Server) Start() {
	s.tb.Helper()
	if s.process != nil {
		s.tb.Fatalf("%s is already running", s.argv[0])
	}
	s.must(s.spawn())
	deadline := time.After(patience)
	for err := s.ready(); err != nil; err = s.ready() {
		select {
		case <-s.exited:
			s.tb.Fatalf("%s ended at start-up. Its log:\n%s", s.argv[0], s.Log())
		case <-deadline:
			s.tb.Fatalf("%s is not ready: %v. Its log:\n%s", s.argv[0], err, s.Log())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (s *Server) spawn() error {
	log, err := os.OpenFile(s.LogPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command(s.argv...)
	cmd.Stdout, cmd.Stderr = log, log
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux kills the server when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // being killed is a normal end here
	}()
	err = <-started
	s.process, s.exited = cmd.Process, exited
	return err
}

// Stop shuts the server down in an orderly way and waits for its end.
func (s *Server) Stop() {
	s.tb.Helper()
	if s.process == nil {
		return
	}
	s.must(s.process.Signal(s.stopSignal))
	select {
	case <-s.exited:
		s.process = nil
	case <-time.After(patience):
		s.tb.Fatalf("%s did not stop. Its log:\n%s", s.argv[0], s.Log())
	}
}

// Kill ends the server as a crash would, and waits for its end.
func (s *Server) Kill() {
	if s.process == nil {
		return
	}
	kill(s.process)
	<-s.exited
	s.process = nil
}

// Freeze suspends the server's process: connections stay open and get no answer.
func (s *Server) Freeze() {
	s.tb.Helper()
	s.must(suspend(s.process, true))
}

// Thaw lets a frozen server go on.
func (s *Server) Thaw() {
	s.tb.Helper()
	s.must(suspend(s.process, false))
}

// Log returns all that the server has printed.
func (s *Server) Log() string {
	log, err := os.ReadFile(s.LogPath())
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(log)
}

// LogPath returns the file that Log reads.
func (s *Server) LogPath() string { return filepath.Join(s.Dir, "output.log") }

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}
