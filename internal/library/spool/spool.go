// Package spool holds bodies: in memory while they are small, then in an
// unlinked temporary file, all within one budget.
//
// A client takes as long as it likes, so what waits for one may fill only half
// of the memory, and past that waits in a file. The rest is for work that can go on.
package spool

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// MaxInMemory is the size past which a body goes to a file.
	MaxInMemory = 1 << 20
	// Unmetered is the size up to which a buffer is not counted: it is no larger than a
	// connection's own buffers, and small requests must get through while large ones are refused.
	Unmetered = 4<<10 + 1
	// ordinary is the size of body that uploads must not keep out: its file is not counted, and the last eighth of the memory is for it.
	ordinary = 64 << 10
)

// ErrNoRoom means that a body could not be held, through no fault of its sender.
var ErrNoRoom = errors.New("no room to hold the body")

var errNoMemory = fmt.Errorf("%w: the limit on buffered bytes is reached", ErrNoRoom)

// A Meter counts the bytes in use against a limit.
type Meter struct {
	Limit int64
	used  atomic.Int64
}

// Add counts n bytes that are in use whatever the limit, or returns them if n is negative.
func (m *Meter) Add(n int64) {
	if n != 0 {
		m.used.Add(n)
	}
}

// Exceeded reports whether Add has gone past the limit.
func (m *Meter) Exceeded() bool { return m.used.Load() > m.Limit }

// Scarce reports whether what waits for a client should wait elsewhere.
func (m *Meter) Scarce() bool { return m.used.Load() > m.Limit/2 }

func (m *Meter) take(n int64) bool      { return m.takeUpTo(n, m.Limit) }
func (m *Meter) takeSpare(n int64) bool { return m.takeUpTo(n, m.Limit/2) }

func (m *Meter) takeUpTo(n, limit int64) bool {
	for { // adding first would let a take that fails refuse a smaller one
		used := m.used.Load()
		if used+n > limit {
			return false
		}
		if m.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// takeBody leaves room for ordinary bodies, though a large one may have a small limit to itself.
func (m *Meter) takeBody(size int64) bool {
	if size > ordinary {
		return m.takeUpTo(size, min(max(m.Limit-m.Limit/8, size), m.Limit))
	}
	return m.take(size)
}

// A Budget is what all buffers together may use.
type Budget struct{ Memory, Disk Meter }

// A Buffer holds one body. Set Budget, fill it, read it and Close it.
type Buffer struct {
	Budget *Budget

	// mu lets a straggling reader meet Close, which gives memory to other bodies unless a reader has yet to reach its end.
	mu     sync.Mutex
	unread atomic.Bool
	memory []byte
	// block, unless nil, is what memory is the start of.
	block *block

	file    *os.File
	size    int64
	charged int64 // to Memory, or to Disk once there is a file
	linked  bool
}

// Wrap makes data, which someone else holds in memory, the buffer's content.
func (b *Buffer) Wrap(data []byte) { b.memory, b.size = data, int64(len(data)) }

// Size returns the number of bytes held.
func (b *Buffer) Size() int64 { return b.size }

// Small returns the content if it is no larger than MaxInMemory. It must not be used after Close.
func (b *Buffer) Small() (data []byte, ok bool) {
	return slices.Clip(b.memory), b.file == nil && b.size <= MaxInMemory
}

// likelySize holds most bodies whose length is not declared.
const likelySize = 512

// Fill reads r to its end, or until the buffer holds limit bytes. expected is r's length, or negative.
func (b *Buffer) Fill(r io.Reader, expected, limit int64) error {
	for expected <= MaxInMemory && b.size <= MaxInMemory && b.size < limit {
		if len(b.memory) == cap(b.memory) {
			// Grow as bytes arrive, so that a claimed length reserves nothing. One spare byte finds the end.
			capacity := min(max(4*b.size, Unmetered), MaxInMemory+1, limit)
			if b.size <= expected {
				capacity = min(capacity, expected+1)
			} else if b.size == 0 {
				capacity = min(capacity, likelySize)
			}
			if !b.grow(capacity) {
				break
			}
		}
		n, err := r.Read(b.memory[len(b.memory):cap(b.memory)])
		b.memory, b.size = b.memory[:len(b.memory)+n], b.size+int64(n)
		if err == io.EOF && b.size <= MaxInMemory {
			return nil
		}
		if err != nil && err != io.EOF {
			return err
		}
	}
	if b.size >= limit {
		return nil
	}
	if err := b.fillFile(io.LimitReader(r, limit-b.size)); err != nil || b.size > MaxInMemory {
		return err
	}
	return b.load()
}

// copySize is how much of a large body is read at a time, unless memory is scarce.
const copySize = 64 << 10

// fillFile counts its own buffer, which a slow sender keeps for as long as it likes.
func (b *Buffer) fillFile(r io.Reader) error {
	if len(b.memory) > 0 {
		if err := b.spill(); err != nil {
			return err
		}
	}
	size := Unmetered - 1
	if b.Budget.Memory.takeSpare(copySize) {
		size = copySize
		defer b.Budget.Memory.Add(-copySize)
	}
	_, err := io.CopyBuffer(b, r, make([]byte, size))
	return err
}

// load brings a small body back from its file, since its fingerprint must not depend on where it waited.
func (b *Buffer) load() error {
	if b.file == nil {
		return nil
	}
	var charge int64
	if b.size > Unmetered {
		if charge = b.size; !b.Budget.Memory.takeBody(charge) {
			return errNoMemory
		}
	}
	data := make([]byte, b.size)
	_, err := b.file.ReadAt(data, 0)
	b.Close()
	b.memory, b.file, b.charged = data, nil, charge
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return nil
}

func (b *Buffer) grow(capacity int64) bool {
	if size := blockSize(capacity); size > Unmetered {
		if !b.Budget.Memory.takeSpare(size - b.charged) {
			return false
		}
		b.charged = size
	}
	room, larger := takeBlock(capacity)
	room = append(room, b.memory...)
	b.block.giveBack()
	b.memory, b.block = room, larger
	return true
}

// Write appends p, moving the content to a file if it is not in one.
func (b *Buffer) Write(p []byte) (int, error) {
	if b.file == nil {
		if err := b.spill(); err != nil {
			return 0, err
		}
	}
	if size := b.size + int64(len(p)); size > ordinary {
		if !b.Budget.Disk.take(size - b.charged) {
			return 0, fmt.Errorf("%w: the limit on spooled bytes is reached", ErrNoRoom)
		}
		b.charged = size
	}
	n, err := b.file.Write(p)
	b.size += int64(n)
	if err != nil {
		return n, fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	return n, nil
}

func (b *Buffer) spill() error {
	file, err := os.CreateTemp("", "justonce-")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoRoom, err)
	}
	b.linked = os.Remove(file.Name()) != nil // Windows cannot unlink an open file
	held := b.memory
	defer b.block.giveBack()
	b.Budget.Memory.Add(-b.charged)
	b.memory, b.block, b.file, b.size, b.charged = nil, nil, file, 0, 0
	_, err = b.Write(held)
	return err
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	if b.file != nil {
		return b.file.ReadAt(p, offset)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if offset = min(offset, b.size); b.size > int64(len(b.memory)) {
		return 0, os.ErrClosed
	}
	n := copy(p, b.memory[offset:])
	if offset+int64(n) == b.size {
		b.unread.Store(false)
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// Reader returns a new reader of the content.
func (b *Buffer) Reader() *io.SectionReader {
	b.unread.Store(true)
	return io.NewSectionReader(b, 0, b.size)
}

// Close gives back what the buffer took. A straggling reader gets an error or the right bytes, never another body's.
func (b *Buffer) Close() {
	if b.file == nil {
		b.Budget.Memory.Add(-b.charged)
		b.release()
	} else {
		b.Budget.Disk.Add(-b.charged)
		_ = b.file.Close()
		if b.linked {
			_ = os.Remove(b.file.Name())
		}
	}
	b.charged = 0
}

// release leaves an unread body to the collector, since middleware in front of the guard may still read it.
func (b *Buffer) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.block != nil && !b.unread.Load() {
		b.block.giveBack()
		b.memory, b.block = nil, nil
	}
}
