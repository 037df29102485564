package bench

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/justonce/justonce/bench/app"
	"github.com/justonce/justonce/bench/load"
)

var bodySizes = []struct {
	name               string
	bytes, connections int
}{{"4 KB", 4_000, connections}, {"1 MB", 1_000_000, 8}, {"50 MB", 50_000_000, 2}}

var bodyShapes = []struct {
	name string
	of   func(size int) load.Request
}{{"JSON", jsonOf}, {"form", formOf}, {"multipart", multipartOf}}

func withBody(mediaType string, body []byte) load.Request {
	request := order
	request.Type, request.Body = mediaType, body
	return request
}

func jsonOf(size int) load.Request {
	orders := bytes.Repeat([]byte(","+app.Order), size/(len(app.Order)+1))
	return withBody("application/json", fmt.Appendf(nil, `{"orders":[%s]}`, orders[1:]))
}

// formOf has more fields as it grows, up to 5,000, and then longer ones.
func formOf(size int) load.Request {
	const words = "Leave+it+at+the+caf%C3%A9%2C+please.+"
	value := bytes.Repeat([]byte(words), 1+size/5000/len(words))
	var body []byte
	for n := 0; len(body)+len(value)+32 < size; n++ {
		body = fmt.Appendf(body, "line%%5B%d%%5D=%s&", n*7919%5003, value)
	}
	return withBody("application/x-www-form-urlencoded", body[:len(body)-1])
}

func multipartOf(size int) load.Request {
	const boundary = "----boundary7MA4YWxkTrZu0gW"
	var file []byte
	for len(file) < size {
		file = load.AppendKey(file)
	}
	return withBody("multipart/form-data; boundary="+boundary, fmt.Appendf(nil,
		"--%[1]s\r\nContent-Disposition: form-data; name=\"title\"\r\n\r\nReceipt\r\n"+
			"--%[1]s\r\nContent-Disposition: form-data; name=\"file\"; filename=\"receipt.pdf\"\r\nContent-Type: application/pdf\r\n\r\n%s\r\n--%[1]s--\r\n",
		boundary, file))
}

func BenchmarkTargetBodies(b *testing.B) {
	for i, target := range []float64{0.5, 0.14} {
		size := bodySizes[i]
		heading("JSON bodies of %s, on net/http and memory", size.name)
		sending := func(c contender) contender { return c.sending(jsonOf(size.bytes)).over(size.connections) }
		all := contest(b, sending(unguarded), sending(library("guarded", onNetHTTP, memory)))
		atLeast(size.name+" of JSON against the unguarded rate", all[1].against(all[0]), target)
	}
}
