package inject

import (
	"bytes"
	"io"
	"testing"
)

func FuzzEachCodingGivesBackThePageOrItsStart(f *testing.F) {
	f.Add([]byte("<!doctype html><p>tea"), uint(9))
	f.Add([]byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00\x01"), uint(1))
	f.Add([]byte("\x28\xb5\x2f\xfd\x04\xff"), uint(0))
	f.Fuzz(func(t *testing.T, page []byte, cut uint) {
		for name, c := range codings {
			read := func(packed []byte) ([]byte, error) {
				plain, err := c.decode(bytes.NewReader(packed))
				if err != nil {
					return nil, err
				}
				return io.ReadAll(io.LimitReader(plain, int64(len(page))+1))
			}
			var packed bytes.Buffer
			e := c.encoders.Get().(encoder)
			e.Reset(&packed)
			if _, err := e.Write(page); err != nil || e.Close() != nil {
				t.Fatalf("%s: %v", name, err)
			}
			c.encoders.Put(e)
			if got, err := read(packed.Bytes()); err != nil || !bytes.Equal(got, page) {
				t.Fatalf("%s: got %q, %v", name, got, err)
			}
			if got, _ := read(packed.Bytes()[:cut%uint(packed.Len()+1)]); !bytes.HasPrefix(page, got) {
				t.Fatalf("%s, cut short: got %q", name, got)
			}
			_, _ = read(page) // what was never encoded must not panic
		}
	})
}
