package sender

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/justonce/justonce/internal/library/wire"
)

// A Digest stands for a sender.
type Digest [16]byte

// maxNames bounds the cookies and headers that a sender is known by, since each costs a write to the store.
const maxNames = 3

// Names appends what a sender without a key or caller is known by, each once and the surest first.
// Two requests that share any of these come from one sender, as far as running twice goes.
//
// Known credentials are enough. Without one, whatever may be a credential counts, and so does the address,
// since any of them may be what stays the same. Shared credentials are part of each name.
func (s *Sender) Names(dst []Digest, address func() string, agent string) []Digest {
	var space [4]Trait
	shared, traits := space[:0], s.inOrder()
	for _, t := range traits {
		if t.Kind == Shared {
			shared = append(shared, t)
		}
	}
	each := func(kind Kind, cookie bool) {
		var space [4]Trait
		found := space[:0]
		for _, t := range traits {
			if t.Kind == kind && t.Cookie == cookie {
				found = append(found, t)
			}
		}
		// A short value is an id, which lasts. A long one may hold the session's data, and be rewritten with each response.
		slices.SortStableFunc(found, func(a, b Trait) int { return len(a.Value) - len(b.Value) })
		for _, t := range found[:min(len(found), maxNames-len(dst))] {
			if name := s.digest(nil, "", append(shared, stable(t))); !slices.Contains(dst, name) {
				dst = append(dst, name)
			}
		}
	}
	if !s.Has(Personal) {
		each(Likely, false)
		each(Likely, true)
		if len(shared) == 0 {
			shared = append(shared, Trait{Name: Address, Value: address()}, Trait{Name: " agent", Value: agent})
		}
		return append(dst, s.digest(nil, "", shared))
	}
	// Headers count together: a gateway may send its own token beside the user's id.
	var headerSpace [4]Trait
	headers := headerSpace[:0]
	for _, t := range traits {
		if !t.Cookie && (t.Kind == Personal || t.Kind == Shared) {
			headers = append(headers, stable(t))
		}
	}
	if len(headers) > len(shared) {
		dst = append(dst, s.digest(nil, "", headers))
	}
	each(Personal, true)
	return dst
}

// JointName returns the one name of a sender whose credentials were all listed.
func (s *Sender) JointName() Digest {
	traits := slices.Clone(s.inOrder())
	for i, t := range traits {
		traits[i] = stable(t)
	}
	return s.digest(nil, "", traits)
}

// digest hashes headers and then cookies as format 1 did, so that the commonest senders have the same name in both.
func (s *Sender) digest(salt []byte, caller string, traits []Trait) Digest {
	headers := len(traits)
	if first := slices.IndexFunc(traits, func(t Trait) bool { return t.Cookie }); first >= 0 {
		headers = first
	}
	s.text = wire.AppendText(wire.AppendText(s.text[:0], salt), caller)
	for _, list := range [...][]Trait{traits[:headers], traits[headers:]} {
		s.text = wire.AppendInt(s.text, len(list))
		for _, t := range list {
			s.text = wire.AppendText(wire.AppendText(s.text, t.Name), t.Value)
		}
	}
	sum := sha256.Sum256(s.text)
	return Digest(sum[:])
}

// stable puts a JWT's issuer and subject in its place, so that a refreshed one names the same sender.
// The token is not verified, so this may stop a second run but never earns a replay.
func stable(t Trait) Trait {
	token := t.Value[strings.LastIndexByte(t.Value, ' ')+1:]
	if !strings.HasPrefix(token, "eyJ") || strings.Count(token, ".") != 2 {
		return t
	}
	_, payload, _ := strings.Cut(token[:strings.LastIndexByte(token, '.')], ".")
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(payload, "="))
	if issuer, subject, userID := claims(text); err == nil && subject+userID != "" {
		t.Value = "\x00" + issuer + "\x00" + subject + "\x00" + userID
	}
	return t
}

// claims returns three members of a JSON object as they are written, or nothing if it is not one.
// One that is null or empty, as in a token that every guest has, is left out. Unmarshal would add half a megabyte to every program.
func claims(text []byte) (issuer, subject, userID string) {
	wanted := map[string]*string{"iss": &issuer, "sub": &subject, "user_id": &userID}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	if open, err := decoder.ReadToken(); err != nil || open.Kind() != '{' {
		return "", "", ""
	}
	for decoder.PeekKind() != '}' {
		name, err := decoder.ReadToken()
		if err != nil {
			return "", "", ""
		}
		target := wanted[name.String()]
		if value, err := decoder.ReadValue(); err != nil {
			return "", "", ""
		} else if target != nil && value.Kind() != 'n' && string(value) != `""` {
			*target = string(value)
		}
	}
	return issuer, subject, userID
}

// NamesOneUser reports whether some credential is certainly one user's. An Authorization header with
// no subject in it may be everybody's, as a staging site's password or a backend's public key is.
func (s *Sender) NamesOneUser() bool {
	return slices.ContainsFunc(s.traits, func(t Trait) bool {
		return t.Kind == Personal && (t.Name != "Authorization" || stable(t) != t)
	})
}
