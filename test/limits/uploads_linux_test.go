package limits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

const maxBody = 100 * mebibyte

func TestTwentyOfTheLargestUploadsAtOnceAllArrive(t *testing.T) {
	r := start(t, patient)
	uploads := r.gather(20, eachWithItsKey(request{size: maxBody, withheld: 1})).listen()
	r.servesOthers()
	uploads.finish()
	r.servesOthers()
	if served, refused := uploads.outcome(arrivedWhole(maxBody)); served == 0 || refused > 0 {
		t.Errorf("%d of 20 arrived, and %d were refused", served, refused)
	}
}

func TestStalledUploadsKeepNobodyOutAndStillArrive(t *testing.T) {
	for name, c := range map[string]struct{ count, size, withheld int }{
		"that would fill the memory": {340, mebibyte, 700_000},
		"on their way to files":      {2500, 2 * mebibyte, 2*mebibyte - 1000},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, patient)
			uploads := r.gather(c.count, eachWithItsKey(request{size: c.size, withheld: c.withheld})).listen()
			uploads.awaitTaken()
			r.servesOthers()
			r.do(request{key: "large", size: mebibyte}).want(t, http.StatusCreated, "", "1048576")
			if answered := uploads.answered.Load(); answered > 0 {
				t.Errorf("%d unfinished uploads were answered", answered)
			}
			uploads.calls[c.count-1].finish()
			uploads.awaitReplies(1)
			uploads.replies[c.count-1].want(t, http.StatusCreated, "", fmt.Sprint(c.size))
		})
	}
}

func TestUploadsPastTheRoomForThemAreRefusedAndTheRoomComesBack(t *testing.T) {
	const count, room = 42, 40 // 4 GiB
	r := start(t, patient)
	// To keep a connection alive, net/http would hold a refusal near a body's end until the withheld byte came.
	uploads := r.gather(count, eachWithItsKey(request{size: maxBody, withheld: 1, headers: "Connection: close\r\n"})).listen()
	uploads.awaitReplies(count - room)
	r.logged("the limit on spooled bytes")
	r.servesOthers()

	for _, call := range uploads.calls {
		call.Close()
	}
	uploads.reading.Wait()
	for _, got := range uploads.replies {
		if got.status != 0 {
			got.want(t, http.StatusServiceUnavailable, "overloaded", "")
		}
	}
	if runs := r.runs.Load(); runs != 1 {
		t.Errorf("%d runs of unfinished uploads", runs-1)
	}
	r.eventually(request{key: "afterwards", size: maxBody})
}

func TestUploadsThatStallAreEnded(t *testing.T) {
	r := start(t, "client_timeout: 3s\n")
	stalled := request{size: 10_000, withheld: 1}
	uploads := r.gather(100, eachWithItsKey(stalled)).listen()
	uploads.reading.Wait()
	for _, got := range uploads.replies {
		got.want(t, http.StatusBadRequest, "body_unreadable", "")
	}
	r.do(request{key: "key-0", size: stalled.size}).want(t, http.StatusCreated, "", "10000")
}

func TestAnUploadIsRefusedWhileTheDiskIsFull(t *testing.T) {
	r := start(t, patient)
	upload := request{key: "scan", size: 20 * mebibyte}
	r.LimitFileSize(10 * mebibyte)
	r.do(upload).want(t, http.StatusServiceUnavailable, "overloaded", "")
	r.logged("file too large")
	r.servesOthers()
	r.LimitFileSize(-1)
	r.do(upload).want(t, http.StatusCreated, "", "20971520")
}

func TestABodyAtALimitRunsAndOnePastItIsRefused(t *testing.T) {
	const part = "--b\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n1\r\n"
	r := start(t, patient)
	for name, c := range map[string]struct {
		limit int
		cause string
		of    func(n int) request
	}{
		"declared size": {maxBody, "larger than 104857600 bytes", func(n int) request {
			if n > maxBody { // refused before any of it is sent
				return request{size: n, withheld: n}
			}
			return request{size: n}
		}},
		"chunked size": {maxBody, "larger than 104857600 bytes", func(n int) request { return request{size: n, chunked: true} }},
		"JSON depth": {1000, "nested more than 1000 deep", func(n int) request {
			return request{contentType: "application/json", body: strings.Repeat("[", n) + strings.Repeat("]", n)}
		}},
		"query fields": {10_000, "more than 10000 fields", func(n int) request { return request{target: "/orders?" + strings.Repeat("a=1&", n)} }},
		"form fields": {10_000, "more than 10000 fields", func(n int) request {
			return request{contentType: "application/x-www-form-urlencoded", body: strings.Repeat("a=1&", n)}
		}},
		"parts": {10_000, "more than 10000 fields or parts", func(n int) request {
			return request{contentType: "multipart/form-data; boundary=b", body: strings.Repeat(part, n) + "--b--\r\n"}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			past, at, before := c.of(c.limit+1), c.of(c.limit), r.runs.Load()
			past.key, at.key = name, name
			r.do(past).want(t, http.StatusRequestEntityTooLarge, "body_too_large", c.cause)
			r.do(at).want(t, http.StatusCreated, "", "")
			if runs := r.runs.Load() - before; runs != 1 {
				t.Errorf("%d runs", runs)
			}
		})
	}
}

// Parsing takes several times a body's size, which the limit on buffered bytes does not count.
func TestManyBodiesThatAreCostlyToParseStayUnderTheCap(t *testing.T) {
	r := start(t, patient)
	body := "{" + strings.Repeat(`"b":0,"a":0,`, mebibyte/12-1) + `"c":`
	uploads := r.gather(200, eachWithItsKey(request{contentType: "application/json", body: body + "0}"})).listen()
	r.servesOthers()
	if served, _ := uploads.outcome(arrivedWhole(len(body) + 2)); served == 0 {
		t.Error("none was served")
	}
}
