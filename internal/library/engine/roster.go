package engine

import (
	"encoding/binary"
	"slices"
	"time"
)

// Settings such as a caller go into a key's name, so a change of them would make a retry look new. Every keyed
// submission therefore also goes by the key's plain name, which no setting changes. A submission of that very name
// has its record there. Any other puts itself on a roster there, where one that is named in another way finds it.

// A Naming stands for the settings that made a name. Two names of one Naming are certainly two submissions.
type Naming [4]byte

// A member is one line of a roster. It is stored as it is.
type member struct {
	Naming Naming
	// Content is the start of a [Name.Check], or zero to match any.
	Content [8]byte
	Until   Millis
	Pointer [pointerSize]byte
}

const (
	memberSize = 4 + 8 + 8 + pointerSize
	// maxMembers bounds the roster of a key that many callers use. Its oldest member then answers for those that were dropped.
	maxMembers = 32
)

func (r *Record) members(now time.Time) []member {
	members := make([]member, len(r.Response)/memberSize)
	_, _ = binary.Decode(r.Response, binary.BigEndian, members) // Decode has checked the size
	return slices.DeleteFunc(members, func(m member) bool { return m.Until <= stamp(now) })
}

func (l *leader) memberOf(plain Name, now time.Time) member {
	m := member{Naming: l.Naming, Until: stamp(now.Add(l.Rules.unansweredTTL(l.engine.options.Lease))), Pointer: [pointerSize]byte(plain.pointer(l.Name))}
	if l.Fingerprint != [32]byte{} { // a lock has none
		check := plain.Check(l.Fingerprint)
		m.Content = [8]byte(check[:])
	}
	return m
}

// enrol follows a claim that has won. It reports false if the submission has a record under another name, which is then l.seen.
func (l *leader) enrol(plain Name) (bool, error) {
	for plain.Exists() && plain.ID != l.ID {
		now := time.Now()
		own := l.memberOf(plain, now)
		found, err := l.engine.store.Add(l.storeContext(now), plain.ID, l.rosterOf(nil, own).write(own.lasts(now)))
		if err != nil || !found.Exists() {
			return err == nil, err
		}
		var rec Record
		var members []member
		switch s := (stored{plain, found, now}); {
		case rec.Decode(plain.ID, found.Data) != nil:
			return !l.yieldTo(s), nil
		case rec.State == roster:
			members = rec.members(now)
			if yielded, err := l.yieldToMember(plain, members, l.yieldTo); yielded || err != nil {
				return false, err
			}
		case rec.StateAt(stamp(now)).isSubmission() && !slices.Contains(l.takenOver, rec.Owner):
			differs := l.Protocol.Compare(plain, &rec)
			if differs.Onward {
				plain = l.engine.onwardFrom(plain)
				continue
			}
			return l.isOtherWork(plain, &rec, differs) || !l.yieldTo(s), nil
		}
		// It is written even if it lists this name already, so that of two who race, one sees the other.
		ttl := own.lasts(now)
		for _, m := range members {
			ttl = max(ttl, m.lasts(now))
		}
		if ok, err := l.engine.store.Swap(l.storeContext(time.Now()), plain.ID, found.Version, l.rosterOf(members, own).write(ttl)); ok || err != nil {
			return ok, err
		}
	}
	return true, nil
}

// isOtherWork reports whether rec, under a name that others may share, says something else. A lock says nothing.
func (l *leader) isOtherWork(name Name, rec *Record, differs Difference) bool {
	return l.Fingerprint != [32]byte{} && (differs.Content || !rec.Format1 && !rec.Says(name, l.Fingerprint))
}

func (m *member) lasts(now time.Time) time.Duration { return (m.Until - stamp(now)).Duration() }

func (l *leader) rosterOf(others []member, own member) *Record {
	members := append(slices.DeleteFunc(others, func(m member) bool {
		if m.Pointer == own.Pointer && m.Content == [8]byte{} {
			own.Content = m.Content // it may answer for others
		}
		return m.Pointer == own.Pointer
	}), own)
	if len(members) > maxMembers {
		members = members[1:]
		members[0].Content = [8]byte{}
	}
	list, _ := binary.Append(nil, binary.BigEndian, members)
	return &Record{State: roster, NeverEvict: l.Rules.NeverEvict, Response: list}
}

// yieldToMember looks for this submission among those of another Naming, until yield takes one.
func (l *leader) yieldToMember(plain Name, members []member, yield func(stored) bool) (bool, error) {
	own := l.memberOf(plain, l.now)
	for _, m := range members {
		if m.Naming == own.Naming || m.Content != own.Content && m.Content != [8]byte{} && own.Content != [8]byte{} {
			continue
		}
		if s, err := l.get(plain.follow(m.Pointer[:])); err != nil || yield(s) {
			return err == nil, err
		}
	}
	return false, nil
}

// yieldTo makes s the record to judge, if it counts. That of an enclosing guard does not: each guard keeps its own promise.
func (l *leader) yieldTo(s stored) bool {
	var rec Record
	if !l.counts(s) || rec.Decode(s.name.ID, s.Data) == nil && l.work.enclosing(rec.Owner) != nil {
		return false
	}
	l.seen, l.seenIsRival = s, true
	return true
}

// claimOver is for an arrival that has found a roster under its own name.
func (l *leader) claimOver(rec *Record) (Decision, error) {
	yielded, err := l.yieldToMember(l.Name, rec.members(l.seen.read), l.yieldTo)
	if !yielded && err == nil {
		return l.claim(nil)
	}
	l.ownVersion = 0 // so that the next claim reads the roster again
	return wait, err
}
