package spool

import (
	"math/bits"
	"sync"
)

// A block is memory that one body after another is held in. Allocating it anew would cost more than hashing it.
// Its size is a power of two, and one spare byte.
type block []byte

// maxUnpooled is the most that is as cheap to allocate.
const maxUnpooled = 1 << 10

// blocks are kept by their powers of two, up to that of MaxInMemory.
var blocks [21]sync.Pool

func powerFor(capacity int64) int { return bits.Len64(uint64(capacity - 2)) }

// blockSize returns the memory that takeBlock uses for that capacity.
func blockSize(capacity int64) int64 {
	if capacity <= maxUnpooled {
		return capacity
	}
	return 1<<powerFor(capacity) + 1
}

// takeBlock returns an empty slice of that capacity, and the block that it is in, if any.
func takeBlock(capacity int64) ([]byte, *block) {
	if capacity <= maxUnpooled {
		return make([]byte, 0, capacity), nil
	}
	b, ok := blocks[powerFor(capacity)].Get().(*block)
	if !ok {
		b = new(make(block, blockSize(capacity)))
	}
	return (*b)[:0:capacity], b
}

func (b *block) giveBack() {
	if b != nil {
		blocks[powerFor(int64(len(*b)))].Put(b)
	}
}
