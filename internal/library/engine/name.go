package engine

import (
	"crypto/sha256"
	"crypto/subtle"

	"github.com/justonce/justonce/internal/library/wire"
	"github.com/justonce/justonce/store"
)

// A Kind is a way of naming. Names of different kinds never meet. The letters are hashed into stored ids.
type Kind byte

// The kinds.
const (
	KindKey       Kind = 'k'
	KindSharedKey Kind = 'K'
	KindContent   Kind = 'c'
	KindToken     Kind = 't'
	KindCookie    Kind = 'o'
	KindDo        Kind = 'd'
	KindLatest    Kind = 'l'

	kindOnward Kind = 'r'
	kindSecret Kind = 's'
)

// NameParts are what a name is made of. A kind leaves the parts that it does not use empty.
type NameParts struct {
	Kind               Kind
	Scope, Caller, Key string
	// Sender and Fingerprint are digests.
	Sender, Fingerprint []byte
}

// A Name is the hash of a submission's parts. The store is told only the ID. The Secret
// can be had only from the submission itself, so what is made with it says nothing in a dump.
type Name struct {
	ID     store.ID
	Secret [16]byte
}

// Name returns the name that those parts have in the engine's namespace.
func (e *Engine) Name(parts NameParts) Name {
	var scratch [256]byte
	text := append(scratch[:0], byte(parts.Kind))
	for _, part := range [...]string{e.options.Namespace, parts.Scope, parts.Caller, parts.Key} {
		text = wire.AppendText(text, part)
	}
	sum := sha256.Sum256(wire.AppendText(wire.AppendText(text, parts.Sender), parts.Fingerprint))
	return Name{store.ID(sum[:16]), [16]byte(sum[16:])}
}

// Exists reports whether n is not the zero Name.
func (n Name) Exists() bool { return n.ID != store.ID{} }

const pointerSize = len(Name{}.ID) + len(Name{}.Secret)

// pointer returns target as an alias under n stores it: only who knows n's secret learns target's.
func (n Name) pointer(target Name) []byte {
	subtle.XORBytes(target.Secret[:], target.Secret[:], n.Secret[:])
	return append(append(make([]byte, 0, pointerSize), target.ID[:]...), target.Secret[:]...)
}

// follow undoes pointer. An alias of format 1 holds only the id.
func (n Name) follow(pointer []byte) Name {
	target := Name{ID: store.ID(pointer)}
	subtle.XORBytes(target.Secret[:], pointer[len(target.ID):], n.Secret[:])
	return target
}
