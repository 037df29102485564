package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/iotest"
)

const plenty = 1 << 30

var content = func() []byte {
	data := make([]byte, 3*MaxInMemory)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}()

// newBuffer returns a buffer that must give back all it took.
func newBuffer(t *testing.T, memory, disk int64) *Buffer {
	t.Helper()
	b := &Buffer{Budget: &Budget{Memory: Meter{Limit: memory}, Disk: Meter{Limit: disk}}}
	t.Cleanup(func() {
		b.Close()
		b.Close()
		if memory, disk := b.Budget.Memory.used.Load(), b.Budget.Disk.used.Load(); memory != 0 || disk != 0 {
			t.Errorf("%d bytes of memory and %d of disk are still counted", memory, disk)
		}
	})
	return b
}

func checkHolds(t *testing.T, b *Buffer, want []byte) {
	t.Helper()
	if got, err := io.ReadAll(b.Reader()); err != nil || !bytes.Equal(got, want) || b.Size() != int64(len(want)) {
		t.Errorf("got %d bytes and %v, want %d", len(got), err, len(want))
	}
}

func TestBodyIsHeldWholeHoweverItArrives(t *testing.T) {
	for _, size := range []int{0, 1, Unmetered - 1, Unmetered, Unmetered + 1, MaxInMemory, MaxInMemory + 1, 2 * MaxInMemory} {
		for _, expected := range []int64{-1, int64(size), int64(size / 3)} {
			for i, arrive := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.DataErrReader, iotest.HalfReader} {
				b := newBuffer(t, []int64{plenty, plenty, int64(size)}[i], plenty) // the last has to wait in a file
				if err := b.Fill(arrive(bytes.NewReader(content[:size])), expected, plenty); err != nil {
					t.Fatal(err)
				}
				checkHolds(t, b, content[:size])
				if data, small := b.Small(); small != (size <= MaxInMemory) || small && !bytes.Equal(data, content[:size]) {
					t.Errorf("%d bytes, %d expected: small is %v", size, expected, small)
				}
			}
		}
	}
}

func TestFillLeavesWhatIsPastTheLimitUnread(t *testing.T) {
	for _, limit := range []int{1, Unmetered + 1, MaxInMemory, MaxInMemory + 1, 2 * MaxInMemory} {
		for _, expected := range []int64{-1, int64(len(content))} {
			b, in := newBuffer(t, plenty, plenty), bytes.NewReader(content)
			if err := b.Fill(in, expected, int64(limit)); err != nil || in.Len() != len(content)-limit {
				t.Errorf("limit %d: %d bytes are left, with %v", limit, in.Len(), err)
			}
			checkHolds(t, b, content[:limit])
		}
	}
}

func TestBudgetRefusesLargeBodiesAndLetsSmallOnesThrough(t *testing.T) {
	for _, c := range []struct {
		size, memory, disk int64
		want               error
	}{
		{4 << 10, 0, 0, nil},
		{Unmetered + 1, 0, plenty, ErrNoRoom},
		{ordinary, ordinary, 0, nil},
		{MaxInMemory, MaxInMemory, MaxInMemory, nil},
		{MaxInMemory, MaxInMemory, 0, ErrNoRoom},
		{MaxInMemory, 2*MaxInMemory + 2, 0, nil},
		{2 * MaxInMemory, 0, 2 * MaxInMemory, nil},
		{2 * MaxInMemory, plenty, 2*MaxInMemory - 1, ErrNoRoom},
	} {
		if err := newBuffer(t, c.memory, c.disk).Fill(bytes.NewReader(content[:c.size]), c.size, plenty); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestLargeBodiesThatFillTheMemoryKeepNoOrdinaryOneOut(t *testing.T) {
	budget := newBuffer(t, 8*MaxInMemory, plenty).Budget
	hold := func(size int64) error {
		b := &Buffer{Budget: budget}
		t.Cleanup(b.Close)
		return b.Fill(bytes.NewReader(content[:size]), size, plenty)
	}
	for size := int64(MaxInMemory); size > ordinary; {
		if errors.Is(hold(size), ErrNoRoom) {
			size = size/2 + 1
		}
	}
	for range MaxInMemory / ordinary {
		if err := hold(ordinary); err != nil {
			t.Fatal(err)
		}
	}
}

func TestClaimedLengthReservesNothing(t *testing.T) {
	if err := newBuffer(t, 0, 0).Fill(bytes.NewReader(content[:10]), MaxInMemory, plenty); err != nil {
		t.Error(err)
	}
}

func TestBrokenUploadIsTheSendersFault(t *testing.T) {
	for _, size := range []int{10, 2 * MaxInMemory} {
		in := io.MultiReader(bytes.NewReader(content[:size]), iotest.ErrReader(io.ErrUnexpectedEOF))
		if err := newBuffer(t, plenty, plenty).Fill(in, -1, plenty); !errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, ErrNoRoom) {
			t.Errorf("after %d bytes: got %v", size, err)
		}
	}
}

func useTempDir(t *testing.T, dir string) {
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestClosedSpoolLeavesNoFileAndCannotBeRead(t *testing.T) {
	dir := t.TempDir()
	useTempDir(t, dir)
	b := newBuffer(t, plenty, plenty)
	if err := b.Fill(bytes.NewReader(content), -1, plenty); err != nil {
		t.Fatal(err)
	}
	straggler := b.Reader()
	b.Close()
	if _, err := io.ReadAll(straggler); !errors.Is(err, os.ErrClosed) {
		t.Errorf("reading after Close: got %v", err)
	}
	if files, err := os.ReadDir(dir); err != nil || len(files) > 0 {
		t.Errorf("found %v and %v", files, err)
	}
}

func TestAStragglerNeverReadsAnotherBody(t *testing.T) {
	for _, size := range []int{100, 3000, 100_000, MaxInMemory} {
		for _, readFirst := range []bool{false, true} {
			b := newBuffer(t, plenty, plenty)
			if err := b.Fill(bytes.NewReader(content[:size]), int64(size), plenty); err != nil {
				t.Fatal(err)
			}
			straggler := b.Reader()
			if readFirst {
				checkHolds(t, b, content[:size])
			}
			var others sync.WaitGroup
			others.Go(func() {
				b.Close()
				_ = newBuffer(t, plenty, plenty).Fill(bytes.NewReader(content[1:][:size]), int64(size), plenty)
			})
			got, err := io.ReadAll(straggler)
			others.Wait()
			if !bytes.HasPrefix(content, got) || len(got) < size && (!readFirst || !errors.Is(err, os.ErrClosed)) {
				t.Errorf("%d bytes, read before: %v: got %d and %v", size, readFirst, len(got), err)
			}
		}
	}
}

func TestMissingTempDirIsNoRoomAndIsNamed(t *testing.T) {
	useTempDir(t, filepath.Join(t.TempDir(), "missing"))
	if err := newBuffer(t, plenty, plenty).Fill(bytes.NewReader(content), -1, plenty); !errors.Is(err, ErrNoRoom) || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestWrappedBodyIsSmallByItsSize(t *testing.T) {
	for _, size := range []int{MaxInMemory, MaxInMemory + 1} {
		b := newBuffer(t, 0, 0)
		b.Wrap(content[:size])
		checkHolds(t, b, content[:size])
		if _, small := b.Small(); small != (size == MaxInMemory) {
			t.Errorf("%d bytes: small is %v", size, small)
		}
	}
}
