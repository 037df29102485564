package engine

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/event"
	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

var errLeaseLost = errors.New("justonce: another owner has taken the record over")

// A Run is one execution of a submission.
type Run struct {
	Submission
	engine *Engine

	// flight is the one that this run leads. It is first, unless a redirect has led to another name.
	flight *flight
	first  flight
	hold
	lease lease
	work  workContext
	tx    transaction

	progress progress
	// key is the one under its own name, once it has claimed that. resumed means that a worker was given it.
	key     key
	resumed bool

	notDone, discarded, finished atomic.Bool
	// bound means that a release leaves the key bound to its content.
	bound atomic.Bool
}

// start turns a claim that has won into a run, or says why it cannot.
func (r *Run) start() *refusal.Refusal {
	e := r.engine
	r.work.deadline = earlier(r.started.Add(r.Rules.Timeout), r.NotAfter)
	e.running.Add(1)
	e.flights.publish(r.flight, sighting{name: r.Name, record: r.current, own: true})
	e.armKeeper()
	r.observe(event.Event{Kind: event.Started})
	if refused := r.Protocol.Confirm(); refused != nil {
		return r.cancel(refused)
	}
	if r.Rules.Transactor != nil && !r.HasTx() {
		if refused := r.openTx(r.Rules); refused != nil {
			return refused
		}
	}
	switch {
	case r.lease.lost.Load():
		return r.cancel(refusal.Failure(refusal.InProgress, errLeaseLost))
	case r.Interrupted():
		// The store was slow or the process stalled. By now others may take the owner to have stopped.
		return r.cancel(tooLateToStart())
	default:
		return nil
	}
}

func tooLateToStart() *refusal.Refusal {
	return refusal.Because(refusal.Overloaded, "the request's deadline passed before it could start")
}

// adopt makes what was chosen for an inner guard of the same submission hold for r, and gives that guard a context.
func (r *Run) adopt(inner *Run) {
	was, chosen := r.rules.Load(), inner.Rules
	rules := *was
	if !chosen.DefaultRetention {
		rules.Retention = chosen.Retention
	}
	if !chosen.DefaultTimeout {
		rules.Timeout = chosen.Timeout
	}
	rules.Reject, rules.Rerun, rules.Repeats = was.Reject || chosen.Reject, was.Rerun && !chosen.NeverRerun || chosen.Rerun, was.Repeats && chosen.Repeats
	rules.Route = cmp.Or(chosen.Route, was.Route)
	r.rules.Store(&rules)

	// The inner guard's own limit is the outer context's deadline, unless something in between has set an earlier one.
	outer := r.work.innermost()
	inner.work.run, inner.work.deadline = r, earlier(r.started.Add(rules.Timeout), r.NotAfter)
	if inner.NotAfter.Before(outer.deadline) {
		inner.work.deadline = earlier(inner.work.deadline, inner.NotAfter)
	}
	outer.inner.Store(&inner.work)

	if rules.Retention == was.Retention && rules.Timeout == was.Timeout && rules.Reject == was.Reject && rules.Rerun == was.Rerun {
		return
	}
	r.amend(func(rec *Record) {
		// The outer guard meets a duplicate first, so the record must tell it.
		rec.Rejects, rec.Reruns, rec.NeverReruns = rules.Reject, rules.Rerun, chosen.NeverRerun
		rec.schedule(&rules, r.engine.options.Lease)
	})
	if !r.HasTx() || r.tx.seat != nil { // on SQLite, a transaction holds the only write lock
		r.renewBy(r.saveCurrent)
	}
}

// Abandon is Finish for an outcome other than Done, which cannot be refused.
func (r *Run) Abandon(o Outcome) { _, _ = r.Finish(o) }

// cancel releases a run whose work has not begun, and returns reason.
func (r *Run) cancel(reason *refusal.Refusal) *refusal.Refusal {
	r.Abandon(Outcome{State: Absent})
	return reason
}

// MarkNotDone makes the run end as "not done", whatever its outcome says.
func (r *Run) MarkNotDone() { r.notDone.Store(true) }

// MarkedNotDone reports whether MarkNotDone was called.
func (r *Run) MarkedNotDone() bool { return r.notDone.Load() }

// Attempt returns 1, or more after a takeover.
func (r *Run) Attempt() int { return int(r.record().Attempt) }

// WorkID returns an id that is the same for every attempt at this work.
// In a transaction, asking for it is the sign of an effect that a rollback does not undo.
func (r *Run) WorkID() string {
	if r.HasTx() && !r.Rules.Recurring {
		r.bound.Store(true)
	}
	return store.ID(r.record().WorkID).String()
}

// MarkRollback makes the run's transaction roll back, even if its outcome is done.
func (r *Run) MarkRollback() { r.discarded.Store(true) }

// RollsBack reports whether MarkRollback was called.
func (r *Run) RollsBack() bool { return r.discarded.Load() }

// Reruns reports whether a duplicate would run the work again after an unknown outcome.
func (r *Run) Reruns() bool { return r.rules.Load().Rerun }

// Interrupted reports whether the work's context ended while the work was going on.
func (r *Run) Interrupted() bool {
	return r.lease.lost.Load() || time.Until(r.work.innermost().deadline) <= 0
}

func (r *Run) isOver() bool { return r.lease.lost.Load() || r.finished.Load() }
