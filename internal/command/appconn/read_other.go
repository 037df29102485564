//go:build !unix

package appconn

import (
	"net"
	"time"
)

// readerWithoutWait waits a little, since a read with a deadline that has passed would not ask the system at all.
func readerWithoutWait(c net.Conn) func([]byte) (int, error) {
	return func(p []byte) (int, error) {
		_ = c.SetReadDeadline(time.Now().Add(200 * time.Microsecond))
		defer func() { _ = c.SetReadDeadline(time.Time{}) }()
		return c.Read(p)
	}
}
