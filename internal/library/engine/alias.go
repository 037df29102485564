package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/justonce/justonce/store"
)

// A submission may have several names: its sender may be known by any of a few cookies, and a response may
// change those. An alias under each other name leads to the record. A fence stands under the Former name:
// builds of format 1 cannot read it, so they refuse the submission, and this one passes through it.

// Alias gives the run the name that its sender will have after a response whose headers leave before it ends.
func (r *Run) Alias(name Name) { r.awaitAlias(name, r.unansweredTTL()) }

// awaitAlias keeps a response from its client until the store has the alias, or the record has stopped
// counting after that long. Otherwise another instance would run the copy that comes with the new cookies.
func (r *Run) awaitAlias(name Name, counts time.Duration) {
	try := func() bool {
		return r.writeAlias(r.engine.storeContext(time.Now()), name, r.Name, max(counts, r.rules.Load().accidentRetention())) == nil
	}
	if name.Exists() && counts > 0 && !try() {
		r.engine.retry(counts, try)
	}
}

// Fence keeps builds of format 1 from running what they know by that name. A failure is not reported.
func (r *Run) Fence(name Name) {
	_, _ = r.engine.store.Add(r.storeContext(time.Now()), name.ID, r.pointerUnder(name, r.Name, fence, askFor))
}

func (r *Run) pointerUnder(name, target Name, kind State, ttl time.Duration) store.Write {
	pointer := Record{State: kind, NeverEvict: r.Rules.NeverEvict, Response: name.pointer(target)}
	return pointer.write(ttl)
}

// writeAlias makes name lead to the record under target, unless it has a record of its own.
func (r *Run) writeAlias(ctx context.Context, name, target Name, ttl time.Duration) error {
	w := r.pointerUnder(name, target, alias, ttl)
	found, err := r.engine.store.Add(ctx, name.ID, w)
	if err != nil || !found.Exists() {
		return err
	}
	var rec Record
	if rec.Decode(name.ID, found.Data) == nil && !rec.StateAt(stamp(time.Now())).isSubmission() && rec.State != secret {
		_, err = r.engine.store.Swap(ctx, name.ID, found.Version, w)
	}
	return err
}

// takeOtherNames follows a claim that has won. It reports false if one of the names has a record that counts, which is then l.seen.
// Every arrival takes them in the same order, so of two that share several, one gets them all.
func (l *leader) takeOtherNames() (bool, error) {
	for _, name := range l.Consulted {
		if done, err := l.yieldIfDone(name); done || err != nil {
			return false, err
		}
	}
	slices.SortFunc(l.Also, func(a, b Name) int { return slices.Compare(a.ID[:], b.ID[:]) })
	for _, name := range l.Also {
		if ok, err := l.take(name, alias, cmp.Or(l.AlsoFor, l.unansweredTTL())); !ok {
			return false, err
		}
	}
	// A submission with no caller takes Callerless first, as its own name. In the other order each would yield to the other.
	for _, plain := range [...]Name{l.Callerless, l.Plain} {
		if ok, err := l.enrol(plain); !ok {
			return false, err
		}
	}
	if l.Former.Exists() {
		return l.take(l.Former, fence, l.Rules.Retention+l.engine.options.Lease)
	}
	return true, nil
}

func (l *leader) take(name Name, kind State, ttl time.Duration) (bool, error) {
	for {
		read := time.Now()
		ctx, w := l.storeContext(read), l.pointerUnder(name, l.Name, kind, ttl)
		found, err := l.engine.store.Add(ctx, name.ID, w)
		if err != nil || !found.Exists() {
			return err == nil, err
		}
		var rec Record
		if kind == fence && rec.Decode(name.ID, found.Data) == nil && !rec.Format1 && rec.State != fence {
			return true, nil // it is other work's, and keeps those builds out as well
		}
		rival, err := l.resolve(stored{name, found, read})
		if err != nil {
			return false, err
		}
		if l.counts(rival) {
			l.seen, l.seenIsRival = rival, true
			return false, nil
		}
		if ok, err := l.engine.store.Swap(ctx, name.ID, found.Version, w); ok || err != nil {
			return ok, err
		}
	}
}

// lookPastLapsedClaim is for rec, which is l.seen. It may be the claim of a duplicate that crashed before it could yield,
// and must not hide the answer. It reports whether another name has this submission done, which is then l.seen.
func (l *leader) lookPastLapsedClaim(rec *Record) (bool, error) {
	if l.lookedPast || rec.State != Running || rec.StateAt(stamp(l.seen.read)) != Unknown {
		return false, nil
	}
	l.lookedPast = true
	names := []Name{l.Callerless, cmp.Or(l.Plain, l.Name), l.Former} // with no Plain, its own name is that
	if l.AlsoFor == 0 {                                              // or they may have passed to later work
		names = append(names, l.Also...)
	}
	for _, name := range names {
		if found, err := l.yieldIfDone(name); found || err != nil {
			l.ownVersion = 0 // so that no claim is written over that one
			return found, err
		}
	}
	return false, nil
}

func (l *leader) yieldIfDone(name Name) (bool, error) {
	if !name.Exists() {
		return false, nil
	}
	s, err := l.get(name)
	if err == nil {
		s, err = l.resolve(s)
	}
	var rec Record
	if err != nil || rec.Decode(s.name.ID, s.Data) != nil {
		return false, err
	}
	if rec.State != roster {
		return rec.State == Done && !l.isOtherWork(s.name, &rec, l.Protocol.Compare(s.name, &rec)) && l.yieldTo(s), nil
	}
	return l.yieldToMember(name, rec.members(s.read), func(member stored) bool {
		var rec Record
		return rec.Decode(member.name.ID, member.Data) == nil && rec.State == Done && l.yieldTo(member)
	})
}

// counts reports whether s is a record that this arrival must still be judged by.
func (l *leader) counts(s stored) bool {
	if !s.Exists() || s.name.ID == l.ID {
		return false
	}
	var rec Record
	if rec.Decode(s.name.ID, s.Data) != nil {
		return true
	}
	switch state := rec.StateAt(stamp(s.read)); state {
	case Done:
		return !slices.Contains(l.meant, rec.Owner)
	case Unknown:
		return !slices.Contains(l.takenOver, rec.Owner)
	default:
		return rec.State == Running || state == Paused // even a transaction that has lapsed may yet commit
	}
}

// resolve returns the record that s leads to if it is an alias, and otherwise s.
func (l *leader) resolve(s stored) (stored, error) {
	var rec Record
	if !s.Exists() || rec.Decode(s.name.ID, s.Data) != nil || rec.State != alias {
		return s, nil
	}
	return l.get(s.name.follow(rec.Response))
}
