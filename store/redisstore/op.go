package redisstore

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/justonce/justonce/store"
)

const (
	prefix  = "justonce:"
	keySize = len(prefix) + 2*len(store.ID{})

	// A value is a version, one of these two marks, and the data.
	versionSize = 8
	headSize    = versionSize + 1
	pinned      = 'p'
	evictable   = 'e'

	maxTTLDigits = 13
)

type kind byte

const (
	get kind = iota
	add
	swap
	remove
)

// An op is one operation, as the arguments that the server takes, and its result.
type op struct {
	kind                 kind
	key, old, value, ttl string
	// guess, if set, is what a swap's key probably holds, whole.
	guess string
	// asking says that a Cluster is moving the key's slot, and sent the op to its new node.
	asking bool

	found   store.Record
	changed bool
	err     error
}

func appendKey(b []byte, id store.ID) []byte { return hex.AppendEncode(append(b, prefix...), id[:]) }

func keyOf(id store.ID) string { return string(appendKey(make([]byte, 0, keySize), id)) }

func appendVersion(b []byte, v store.Version) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// newWrite cuts all the arguments from buffer, which it grows if need be.
func newWrite(buffer *[]byte, kind kind, id store.ID, old store.Version, w store.Write) op {
	valueStart := keySize + headSize + len(w.Replaces)
	valueEnd := valueStart + headSize + len(w.Data)
	mark := byte(pinned)
	if w.Evictable {
		mark = evictable
	}
	b := appendKey(slices.Grow((*buffer)[:0], valueEnd+maxTTLDigits), id)
	b = append(append(appendVersion(b, old), pinned), w.Replaces...) // as a claim is
	b = append(append(appendVersion(b, w.Version), mark), w.Data...)
	*buffer = strconv.AppendInt(b, w.TTL.Milliseconds()+1, 10) // rounded up
	all := rueidis.BinaryString(*buffer)

	o := op{kind: kind, key: all[:keySize], value: all[valueStart:valueEnd], ttl: all[valueEnd:]}
	if kind == swap {
		if o.old = all[keySize : keySize+versionSize]; w.Replaces != nil {
			o.guess = all[keySize:valueStart]
		}
	}
	return o
}

// decode returns the zero Record for a value that this package did not write.
func decode(value []byte) store.Record {
	if len(value) < headSize || (value[versionSize] != pinned && value[versionSize] != evictable) {
		return store.Record{}
	}
	return store.Record{Version: store.Version(binary.BigEndian.Uint64(value)), Data: value[headSize:]}
}

// read takes the reply to one operation: nil for no record, a record's value,
// OK or a number that says whether it changed the record, or an error.
func (o *op) read(reply *rueidis.RedisMessage) {
	switch {
	case reply.IsNil():
	case reply.IsInt64():
		n, _ := reply.ToInt64()
		o.changed = n == 1
	case o.guess != "":
		o.err = reply.Error()
		o.changed = o.err == nil
	default:
		var value []byte
		if value, o.err = reply.AsBytes(); o.err != nil {
			return
		}
		if o.found = decode(value); !o.found.Exists() {
			o.err = fmt.Errorf("the key %s holds something that is not a record", o.key)
		}
	}
}

func (o *op) full() bool { return refusedWith(o.err, "OOM ") }

// refusedWith reports whether err is a reply that starts with code.
func refusedWith(err error, code string) bool {
	reply, ok := rueidis.IsRedisErr(err)
	return ok && strings.HasPrefix(reply.Error(), code)
}
