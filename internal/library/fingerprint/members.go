package fingerprint

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// A member is a name and its value, encoded at Hasher.text[start:end].
type member struct{ start, nameEnd, end uint32 }

// A rank is the hash of a member's name above the member's index. Any fixed order
// will do for a fingerprint, and numbers sort several times as fast as names.
type rank uint64

func (r rank) hash() uint32  { return uint32(r >> 32) }
func (r rank) index() uint32 { return uint32(r) }

// A chunk is how short texts are copied, since a call to copy would cost more than their bytes.
// Both sides need that much room past their ends.
type chunk = [16]byte

const slack = len(chunk{})

// chunkAt and wordAt give a slice all three bounds, which compiles to half as much.
func chunkAt(text []byte, at int) *chunk { return (*chunk)(text[at : at+slack : at+slack]) }
func wordAt(text []byte, at int) uint64  { return binary.LittleEndian.Uint64(text[at : at+8 : at+8]) }

// nameHash only orders names: those with one hash are still told apart. It reads past end, into slack.
func nameHash(text []byte, at, end int) rank {
	const odd = 0x9e3779b97f4a7c15
	var sum uint64
	for ; end-at > 8; at += 8 {
		sum = bits.RotateLeft64((sum^wordAt(text, at))*odd, 32)
	}
	tail := wordAt(text, at) & (math.MaxUint64 >> (uint(at-end) * 8 % 64))
	return rank((sum ^ tail) * odd >> 32 << 32)
}

// sortFields sorts all the members, which are the end of h.text.
func (h *Hasher) sortFields() {
	h.text = slices.Grow(h.text, slack)
	h.sortMembers(h.text[:cap(h.text)], 0)
}

// sortMembers reorders h.members[first:] by name in text, which has slack after them,
// and takes them off the list. Equal names keep their order.
func (h *Hasher) sortMembers(text []byte, first int) (namesRepeat bool) {
	members := h.members[first:]
	h.members = h.members[:first]
	if len(members) < 2 {
		return false
	}
	var few [16]rank
	ranks := few[:min(len(members), len(few))]
	if len(members) > len(few) || !rankFew(text, members, ranks) {
		ranks, namesRepeat = h.rankAny(text, members)
	}
	text = text[members[0].start:]
	h.scratch = append(h.scratch[:0], text[:int(members[len(members)-1].end-members[0].start)+slack]...)
	arrange(text, h.scratch, members, ranks)
	return namesRepeat
}

// rankFew sorts the ranks of the commonest objects as it finds them. It gives up if two names have one hash.
func rankFew(text []byte, members []member, ranks []rank) bool {
	for i := range ranks {
		r := nameHash(text, int(members[i].start), int(members[i].nameEnd)) | rank(i)
		if at := insert(ranks, i, r); at > 0 && ranks[at-1].hash() == r.hash() {
			return false
		}
	}
	return true
}

// insert puts r among the first ranks, which are sorted, and returns its place.
func insert(ranks []rank, sorted int, r rank) (at int) {
	for at = sorted; at > 0 && ranks[at-1] > r; at-- {
		ranks[at] = ranks[at-1]
	}
	ranks[at] = r
	return at
}

func (h *Hasher) rankAny(text []byte, members []member) (ranks []rank, namesRepeat bool) {
	h.ranks = slices.Grow(h.ranks[:0], 2*len(members))[:2*len(members)]
	ranks = h.ranks[:len(members)]
	for i, m := range members {
		ranks[i] = nameHash(text, int(m.start), int(m.nameEnd)) | rank(i)
	}
	sortRanks(ranks, h.ranks[len(members):])
	for from, to := 0, 1; to < len(ranks); from, to = to, to+1 {
		for to < len(ranks) && ranks[to].hash() == ranks[from].hash() {
			to++
		}
		if to-from > 1 && sortByName(text, ranks[from:to], members) {
			namesRepeat = true
		}
	}
	return ranks, namesRepeat
}

// arrange copies members in the order of ranks. Both texts begin with the first member.
func arrange(sorted, unsorted []byte, members []member, ranks []rank) {
	start, to := members[0].start, 0
	for _, r := range ranks {
		m := &members[r.index()]
		from, size := int(m.start-start), int(m.end-m.start)
		for done := 0; done < size; done += slack {
			*chunkAt(sorted, to+done) = *chunkAt(unsorted, from+done)
		}
		to += size
	}
}

// sortRanks sorts ranks that are in the order of their indexes. Few are sorted by insertion, and many by radix, whose cost is linear.
func sortRanks(ranks, spare []rank) {
	if len(ranks) < 64 {
		for i, r := range ranks {
			insert(ranks, i, r)
		}
		return
	}
	for shift := 32; shift < 64; shift += 8 {
		var next [256]uint32
		for _, r := range ranks {
			next[byte(r>>shift)]++
		}
		var before uint32
		for digit, count := range &next {
			next[digit], before = before, before+count
		}
		for _, r := range ranks {
			spare[next[byte(r>>shift)]] = r
			next[byte(r>>shift)]++
		}
		ranks, spare = spare, ranks // an even number of times
	}
}

// sortByName orders members whose names have one hash.
func sortByName(text []byte, ranks []rank, members []member) (namesRepeat bool) {
	slices.SortFunc(ranks, func(a, b rank) int {
		x, y := members[a.index()], members[b.index()]
		if order := bytes.Compare(text[x.start:x.nameEnd], text[y.start:y.nameEnd]); order != 0 || a == b {
			return order
		}
		namesRepeat = true
		return int(a.index()) - int(b.index())
	})
	return namesRepeat
}
