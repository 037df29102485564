package memcachestore

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/justonce/justonce/store"
)

func replying(replies []byte) *connection {
	return &connection{in: bufio.NewReader(bytes.NewReader(replies)), out: bufio.NewWriter(io.Discard)}
}

// A value may hold what looks like the next reply.
func FuzzAnItemIsReadWholeOrNotAtAll(f *testing.F) {
	f.Add([]byte("0123456789abcdef\r\nEND\r\nSTORED\r\n"), uint(50))
	f.Add([]byte{}, uint(3))
	f.Fuzz(func(t *testing.T, value []byte, cut uint) {
		reply := fmt.Appendf(nil, "VALUE key %s %d 7\r\n%s\r\nEND\r\n", recordFlags, len(value), value)
		c := replying(append(reply, "NEXT\r\n"...))
		got, err := c.readItem("key")
		if next, _ := c.line(); err != nil || !bytes.Equal(got.value, value) || got.casID != 7 || string(next) != "NEXT" {
			t.Fatalf("got %+v, %v, and then %q", got, err, next)
		}
		if got, err := replying(reply[:cut%uint(len(reply))]).readItem("key"); err == nil {
			t.Fatalf("cut short, it was read as %+v", got)
		}
	})
}

func FuzzAClaimIsWonOnlyIfTheServerStoredIt(f *testing.F) {
	const item = "NOT_STORED\r\nVALUE key " + recordFlags + " 17 1\r\n\x00\x00\x00\x00\x00\x00\x00\x01%s!\r\nEND\r\n"
	for _, replies := range []string{
		"STORED\r\n", "STORED", "NOT_STORED\r\nEND\r\nSTORED\r\n", "SERVER_ERROR out of memory storing object\r\nEND\r\n",
		fmt.Sprintf(item, "\x7f\x00\x00\x00\x00\x00\x00\x00"), fmt.Sprintf(item, strings.Repeat("\x00", 8)) + "EXISTS\r\n", "STAT evictions off\r\nEND\r\n",
	} {
		f.Add([]byte(replies))
	}
	f.Fuzz(func(t *testing.T, replies []byte) {
		if found, _ := replying(replies).stats("stats"); found["evictions"] == "off" && !bytes.Contains(replies, []byte("evictions off")) {
			t.Fatal("it is taken never to evict")
		}
		c, o := replying(replies), newAdd("key", store.Write{Version: 1, TTL: time.Hour})
		for o.next != finished {
			if o.send(c); o.receive(c) != nil {
				return
			}
		}
		if won := o.err == nil && !o.found.Exists(); won != o.changed && o.err == nil || won && !bytes.Contains(replies, []byte("STORED\r\n")) {
			t.Fatalf("it ended as %+v", o)
		}
	})
}
