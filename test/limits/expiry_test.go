//go:build !race

package limits

import (
	"net/http"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/store/memstore"
)

// statusOnly is a ResponseWriter that keeps no body.
type statusOnly struct {
	header http.Header
	status int
}

func (w *statusOnly) Header() http.Header         { return w.header }
func (w *statusOnly) WriteHeader(status int)      { w.status = status }
func (w *statusOnly) Write(p []byte) (int, error) { return len(p), nil }

func heapBytes() int64 {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAMillionKeysLeaveNothingBehindWhenTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 1_000_000
		guard, err := justonce.New(justonce.Config{Store: memstore.New(memstore.Options{})})
		if err != nil {
			t.Fatal(err)
		}
		var runs int
		handler := guard.Protect(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			runs++
			w.WriteHeader(http.StatusCreated)
		}))
		request, _ := http.NewRequest(http.MethodPost, "http://shop.example/orders", nil) // the URL is valid
		post := func(key int) {
			request.Header.Set("Idempotency-Key", "key-of-order-number-"+strconv.Itoa(key))
			w := statusOnly{header: http.Header{}}
			if handler.ServeHTTP(&w, request); w.status != http.StatusCreated {
				t.Fatalf("key %d got %d", key, w.status)
			}
		}

		heap, goroutines := heapBytes(), runtime.NumGoroutine()
		for key := range keys {
			post(key)
		}
		if post(0); runs != keys {
			t.Fatalf("%d runs of %d keys", runs, keys)
		}
		full := heapBytes() - heap
		time.Sleep(25 * time.Hour)
		synctest.Wait()
		left := heapBytes() - heap
		t.Logf("the heap grew by %d MiB, and after expiry by %d KiB", full>>20, left>>10)
		if now := runtime.NumGoroutine(); left > 1<<20 || now > goroutines {
			t.Errorf("%d bytes are left, and %d goroutines of %d at first", left, now, goroutines)
		}
		if post(0); runs != keys+1 {
			t.Error("an expired key did not run again")
		}
		time.Sleep(time.Minute) // for the guard's timer to stop
	})
}
