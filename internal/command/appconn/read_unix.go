//go:build unix

package appconn

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
)

// readerWithoutWait asks the system itself. A read with a deadline that has passed would not ask at all.
func readerWithoutWait(c net.Conn) func([]byte) (int, error) {
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		return func([]byte) (int, error) { return 0, err }
	}
	// These are shared by all calls, so that none allocates.
	var buffer []byte
	var n int
	read := func(fd uintptr) { n, err = syscall.Read(int(fd), buffer) }
	return func(p []byte) (int, error) {
		buffer = p
		switch closed := raw.Control(read); {
		case closed != nil:
			return 0, closed
		case errors.Is(err, syscall.EAGAIN):
			return 0, os.ErrDeadlineExceeded
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		return n, nil
	}
}
