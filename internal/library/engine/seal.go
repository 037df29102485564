package engine

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/justonce/justonce/store"
)

// A response is stored under ChaCha20-Poly1305. Its key comes from the submission's name and content, and is not kept.
// Each request has its own key, and setting one up for AES-GCM would cost several times as much.

// A key seals what a submission stores under one name. Its first half is secret, and its second is the record's Content.
type key [chacha20poly1305.KeySize]byte

const nonceSize = chacha20poly1305.NonceSize

func (k *key) secret() []byte { return k[:len(k)/2] }
func (k *key) check() []byte  { return k[len(k)/2:] }

// key takes both the name and the content to know.
func (n Name) key(fingerprint [32]byte) (k key) {
	var text [48]byte
	copy(text[copy(text[:], n.Secret[:]):], fingerprint[:])
	sum := sha256.Sum256(text[:])
	copy(k.secret(), sum[copy(k.check(), sum[:]):])
	return k
}

// Check returns what a record under this name keeps in the place of a fingerprint.
func (n Name) Check(fingerprint [32]byte) [16]byte {
	k := n.key(fingerprint)
	return [16]byte(k.check())
}

// keyUnder returns the submission's key under that name. A worker has only the one that was saved for it.
func (r *Run) keyUnder(name Name) key {
	if r.resumed {
		return r.key
	}
	return name.key(r.Fingerprint)
}

func sealedSize(plain int) int { return nonceSize + plain + chacha20poly1305.Overhead }

// appendSealed appends a random nonce, and then head and body encrypted. They open only with the same label.
func (k key) appendSealed(dst, label, head, body []byte) []byte {
	// A nonce need only be unique, and the runtime's ChaCha8 generator is seeded by the OS.
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(dst, rand.Uint64()), rand.Uint32())
	start := len(dst)
	dst = append(append(dst, head...), body...)
	aead, _ := chacha20poly1305.New(k[:]) // [CheckCipher] has passed
	return aead.Seal(dst[:start], dst[start-nonceSize:start], dst[start:], label)
}

func (k key) open(sealed, label []byte) ([]byte, error) {
	if len(sealed) < sealedSize(0) {
		return nil, errDamaged
	}
	aead, _ := chacha20poly1305.New(k[:])
	return aead.Open(nil, sealed[:nonceSize], sealed[nonceSize:], label)
}

// CheckCipher fails in a process that may use only the algorithms of FIPS 140.
func CheckCipher() error {
	_, err := chacha20poly1305.New(new(key)[:])
	return err
}

// writeSealed is write for a record whose response is head and then body.
func (r Record) writeSealed(ttl time.Duration, k key, head, body []byte) store.Write {
	r.Sealed = true
	return r.writeData(ttl, k.appendSealed(r.encodeHead(sealedSize(len(head)+len(body))), nil, head, body))
}

// open returns the response of r.
func (r *Record) open(k key) ([]byte, error) {
	if !r.Sealed || len(r.Response) == 0 {
		return r.Response, nil
	}
	return k.open(r.Response, nil)
}
