package engine

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/store"
)

// A hold is a run's ownership of its record.
type hold struct {
	// These are fixed once the claim has won.
	owner   uint64
	started time.Time
	// prior is the unknown record that was taken over, if any. A release brings it back.
	prior []byte

	// rules are the submission's, until an inner guard changes them.
	rules atomic.Pointer[Rules]
	// version is the record's, as far as is known. It only ever names a running record, so no later try can undo a settlement.
	version  atomic.Int64
	released atomic.Bool

	mu sync.Mutex
	// current is the running record in its stored form. Every write by the owner starts from it.
	current []byte
	writing chan struct{}
}

// record returns the run's current record.
func (r *Run) record() (rec Record) {
	_ = rec.Decode(r.ID, r.stored()) // this process encoded it
	return rec
}

func (r *Run) stored() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current
}

// amend changes the run's current record. The next write takes the change to the store.
func (r *Run) amend(change func(*Record)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var rec Record
	_ = rec.Decode(r.ID, r.current)
	change(&rec)
	r.current = rec.Encode()
}

// recordLock is held by whoever writes the running record: a renewal or a step.
// It is a channel because a goroutine that waits for a mutex stops the clock of package synctest.
func (r *Run) recordLock() chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.writing == nil {
		r.writing = make(chan struct{}, 1)
	}
	return r.writing
}

func (r *Run) lockRecord()   { r.recordLock() <- struct{}{} }
func (r *Run) unlockRecord() { <-r.recordLock() }

func (r *Run) tryLockRecord() bool {
	select {
	case r.recordLock() <- struct{}{}:
		return true
	default:
		return false
	}
}

// A writeStatus is what came of an owner's attempt to change its record.
type writeStatus byte

const (
	written   writeStatus = iota
	vanished              // there is no record
	taken                 // the record is another owner's
	wasDone               // an earlier write of this owner's, whose reply was lost, made it done
	wasFailed             // likewise, unknown
)

// A swapper is the store, or a transaction in it.
type swapper interface {
	Get(context.Context, store.ID) (store.Record, error)
	Swap(context.Context, store.ID, store.Version, store.Write) (bool, error)
}

// replace swaps the run's record for what next returns, or deletes it if that has no Data, provided that
// the run still owns it. Every write by an owner goes through here. next is asked before each try,
// and after the version is read, so that a slow write cannot undo one that overtook it.
func (r *Run) replace(ctx context.Context, s swapper, next func() store.Write) (writeStatus, error) {
	for {
		var ok bool
		var err error
		old := store.Version(r.version.Load())
		if w := next(); w.Data == nil {
			ok, err = r.engine.store.Delete(ctx, r.ID, old)
		} else {
			w.Replaces = r.stored()
			ok, err = s.Swap(ctx, r.ID, old, w)
		}
		if ok || err != nil {
			return written, err
		}

		// The version is also out of date after a lost reply, a renewal or a Recover mark.
		found, err := s.Get(ctx, r.ID)
		if err != nil || !found.Exists() {
			return vanished, err
		}
		var rec Record
		switch {
		case rec.Decode(r.ID, found.Data) != nil || rec.Owner != r.owner:
			return taken, nil
		case rec.State == Done:
			return wasDone, nil
		case rec.State != Running:
			return wasFailed, nil
		case !r.knowsCheckpoints(&rec):
			return taken, nil
		}
		r.version.Store(int64(found.Version))
	}
}

// restore writes what next returns where the run's record has vanished.
func (r *Run) restore(ctx context.Context, next func() store.Write) (writeStatus, error) {
	found, err := r.engine.store.Add(ctx, r.ID, next())
	if err != nil {
		return vanished, err
	}
	if found.Exists() {
		return r.replace(ctx, r.engine.store, next)
	}
	return written, nil
}

// saveCurrent writes the run's current record, with a fresh lease.
func (r *Run) saveCurrent(ctx context.Context, now time.Time) (writeStatus, error) {
	e := r.engine
	var rec Record
	var version store.Version
	next := func() store.Write {
		rec = r.record()
		w := r.renewal(rec, now)
		version = w.Version
		return w
	}
	status, err := r.replace(ctx, e.store, next)
	if err == nil && status == vanished && !rec.Atomic && !r.finished.Load() {
		// The store has lost its data. The work goes on, so claim again before a duplicate does.
		status, err = r.restore(ctx, next)
		if r.released.Load() {
			r.withdrawLater() // the release may have overtaken this claim
		}
	}
	if err == nil && status == written && !r.finished.Load() {
		r.noteRenewal(version, now)
	}
	return status, err
}

func (r *Run) renewal(rec Record, now time.Time) store.Write {
	rec.LeaseUntil = stamp(now) + millis(r.engine.options.Lease)
	return rec.rewrite(stamp(now))
}

func (r *Run) noteRenewal(version store.Version, now time.Time) {
	r.version.Store(int64(version))
	r.lease.renewed.Store(int64(now.Sub(r.started)))
}
