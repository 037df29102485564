package engine

import (
	"context"
	"errors"
	"time"

	"github.com/justonce/justonce/store"
)

// recover asks the Recover hook about rec, which is l.seen. A mark in the
// record keeps other instances from asking at the same time. The record keeps
// its owner meanwhile, so an owner that was only slow can still settle it.
func (l *leader) recover(rec *Record) (Decision, error) {
	e, name := l.engine, l.seen.name
	now := stamp(l.now)
	// What the hook finds says nothing of an owner that may act after it has looked.
	ownerHasStopped := !rec.MayBeWorking(now)

	marked := *rec
	marked.RecoverUntil = now + millis(e.options.Lease)
	if ok, err := l.swap(marked.rewrite(now)); !ok {
		return wait, err
	}
	l.asked = true
	e.flights.publish(l.flight, l.sighting())

	response, finding := l.askHook(e.newEntry(name.ID, l.seen.Record, now))
	l.now = time.Now()
	now = stamp(l.now)
	var err error
	switch {
	case finding == nil:
		done, ttl := rec.resolved(now)
		if _, err = l.swap(done.writeSealed(ttl, l.keyUnder(name), response, nil)); wroteNothing(err) {
			// Recording that the work was done matters more than replaying it.
			_, err = l.swap(done.write(ttl))
		}
	case errors.Is(finding, ErrNotDone) && ownerHasStopped:
		rec.State = Absent // there is nothing for a release to bring back
		return l.claim(rec)
	default:
		e.options.Logger.Warn("justonce: Recover left the outcome unknown",
			"record", name.ID.String(), "error", finding, "owner_may_be_working", !ownerHasStopped)
		rec.RecoverUntil = 0
		_, err = l.swap(rec.rewrite(now))
	}
	return wait, err
}

func (l *leader) askHook(entry Entry) ([]byte, error) {
	ctx, cancel := context.WithDeadline(context.WithoutCancel(l.work.parent), l.now.Add(l.engine.options.Lease))
	defer cancel()
	return l.Rules.Recover(ctx, entry)
}

// swap replaces l.seen with w. Unless it fails, l.seen is then current, whoever wrote it.
func (l *leader) swap(w store.Write) (bool, error) {
	name, read := l.seen.name, time.Now()
	ok, err := l.engine.store.Swap(l.storeContext(read), name.ID, l.seen.Version, w)
	switch {
	case err != nil:
		return false, err
	case !ok:
		// The driver may have sent it twice.
		err = l.see(l.get(name))
		return err == nil && l.seen.Version == w.Version, err
	}
	return true, l.see(stored{name, store.Record{Version: w.Version, Data: w.Data}, read}, nil)
}
