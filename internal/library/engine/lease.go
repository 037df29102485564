package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/event"
)

// A lease is a run's proof to other instances that it is alive.
type lease struct {
	renewed atomic.Int64 // when, as time since the run started
	lost    atomic.Bool
	// failing means that the last renewal failed, and that this has been logged.
	failing atomic.Bool
}

// One timer looks after all runs, so that a short run costs no timer or goroutine.
// It ticks twelve times a lease and renews what is three ticks old: within a third of the lease.
const (
	ticksPerLease = 12
	ticksToRenew  = 3
	// Work that a duplicate would run again is stopped while its lease still has two ticks left.
	ticksToStop = ticksPerLease - 2
)

func (e *Engine) tick() time.Duration { return e.options.Lease / ticksPerLease }

func (e *Engine) armKeeper() {
	if !e.keeperArmed.Load() && e.keeperArmed.CompareAndSwap(false, true) {
		time.AfterFunc(min(e.tick(), maxTick), e.keepLeases)
	}
}

// maxTick bounds how long duplicates go on waiting for a run that is past its timeout.
const maxTick = 250 * time.Millisecond

func (e *Engine) keepLeases() {
	for _, r := range e.flights.owners() {
		age, rules := time.Since(r.started), r.rules.Load()
		silence := age - time.Duration(r.lease.renewed.Load())
		switch {
		case r.finished.Load():
		case age >= rules.Timeout:
			// From here on the store's record speaks for the run.
			e.flights.publish(r.flight, sighting{last: true})
		case silence >= ticksToStop*e.tick() && rules.Rerun && !rules.OneAtATime && rules.Transactor == nil:
			r.stop("justonce: stopping work whose lease could not be renewed, before a duplicate runs it again")
		case silence >= ticksToRenew*e.tick() && r.tryLockRecord():
			go r.renew()
		}
	}
	e.keeperArmed.Store(false)
	if e.running.Load() > 0 {
		e.armKeeper()
	}
}

// renew extends the lease. After a failure the next tick tries again.
func (r *Run) renew() {
	defer r.unlockRecord()
	if r.record().Held {
		r.renewBy(r.pulse)
	} else {
		r.renewBy(r.saveCurrent)
	}
}

func (r *Run) renewBy(write func(context.Context, time.Time) (writeStatus, error)) {
	now := time.Now()
	switch status, err := write(r.engine.storeContext(now), now); {
	case r.finished.Load():
	case r.lease.failing.Swap(err != nil) && err != nil:
	case err != nil:
		r.engine.options.Logger.Warn("justonce: could not renew a lease, and will keep trying", "record", r.ID.String(), "error", err)
	case status != written:
		r.lose()
	}
}

// lose ends the context of a run whose record is now another's.
func (r *Run) lose() { r.stop("justonce: a run lost its record to another owner") }

// stop ends the context of a run whose record may become another's, and logs why.
func (r *Run) stop(message string) {
	if r.lease.lost.Swap(true) {
		return
	}
	r.work.end()
	r.engine.flights.publish(r.flight, sighting{last: true})
	r.engine.options.Logger.Warn(message, "record", r.ID.String(), "route", r.About.Route)
	r.engine.observe(event.Event{Kind: event.LeaseLost, Route: r.About.Route})
}

// unansweredTTL is how long a record lasts when a person may have to look at it.
func (rules *Rules) unansweredTTL(lease time.Duration) time.Duration {
	return rules.Timeout + lease + rules.accidentRetention()
}

func (r *Run) unansweredTTL() time.Duration {
	return r.rules.Load().unansweredTTL(r.engine.options.Lease)
}

// schedule sets the times of a running record that follow from its start.
func (r *Record) schedule(rules *Rules, lease time.Duration) {
	r.Deadline = r.Started + millis(rules.Timeout)
	r.Expires = r.Started + millis(rules.unansweredTTL(lease))
	r.Retention = millis(rules.accidentRetention())
}
