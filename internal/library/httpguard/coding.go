package httpguard

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"sync"

	"github.com/justonce/justonce/adapter"
)

// A Decoder undoes a Content-Encoding.
type Decoder func(io.Reader) (io.Reader, error)

// gzipReaders are kept, since making one costs more than the rest of a small request.
var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func gunzip(r io.Reader) (io.Reader, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	return &gunzipped{reader: reader}, reader.Reset(r)
}

// gunzipped gives its reader back at the end of the data.
type gunzipped struct {
	reader *gzip.Reader
	end    error
}

func (g *gunzipped) Read(p []byte) (n int, _ error) {
	if g.end == nil {
		if n, g.end = g.reader.Read(p); g.end != nil {
			gzipReaders.Put(g.reader)
		}
	}
	return n, g.end
}

// Decoders has those of the standard library. The command adds others as it starts.
var Decoders = map[string]Decoder{
	"gzip": gunzip, "x-gzip": gunzip,
	"deflate": func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) },
}

// decoderOf returns nil for no coding, and for one that is not known.
func decoderOf(coding string) Decoder {
	if coding == "" {
		return nil
	}
	return Decoders[strings.ToLower(strings.TrimSpace(coding))]
}

// plainBody returns as much of a response's body as can be decoded.
func plainBody(r *adapter.Response) (body []byte) {
	decode := decoderOf(r.Fields.Get("Content-Encoding"))
	if decode == nil {
		return r.Body
	}
	if plain, err := decode(bytes.NewReader(r.Body)); err == nil {
		body, _ = io.ReadAll(io.LimitReader(plain, maxInflated))
	}
	return body
}

// maxInflated bounds how much of a compressed response is decoded.
const maxInflated = 16 << 20
