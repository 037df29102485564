package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/justonce/justonce/event"
	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

// A settlement is the change that ends a run's record.
type settlement struct {
	state State
	write store.Write // no Data: delete the record
	// isLatest means that the sender is about to have the answer to a write, which repeat.go notes.
	isLatest bool
}

// next returns the write under a version of its own, for one try.
func (s *settlement) next() store.Write {
	s.write.Version = store.Version(random())
	return s.write
}

// Finish records how the run ended; only the first call counts. It makes one
// try at the store and leaves any more to the background. It returns the state
// that the run ended in, and a refusal if a transaction that should have committed did not.
func (r *Run) Finish(o Outcome) (State, *refusal.Refusal) {
	if r.finished.Load() || r.finished.Swap(true) {
		return Unknown, nil
	}
	e := r.engine
	defer e.running.Add(-1)
	defer r.work.end()
	if o = r.progress.correct(o); r.notDone.Load() {
		o.State = Absent
	}

	var refused *refusal.Refusal
	if r.HasTx() {
		o, refused = r.finishTx(o)
	} else {
		_, _ = r.settle(o) // retried in the background
	}
	if o.State == Unknown {
		message := "justonce: the outcome is unknown, so duplicates will not run"
		if r.Rules.Recover != nil {
			message = "justonce: the outcome is unknown, and a duplicate will ask Recover about it"
		} else if r.Reruns() {
			message = "justonce: the outcome is unknown, and a duplicate will run the work again"
		}
		e.options.Logger.Warn(message, "record", r.ID.String(), "route", r.About.Route, "why", o.Why)
	}
	if e.options.Observe != nil {
		result := [...]string{Absent: "released", Done: "done", Unknown: "unknown"}[o.State]
		r.observe(event.Event{Kind: event.Settled, Result: result, Duration: time.Since(r.started)})
	}
	return o.State, refused
}

// settle saves o outside any transaction.
func (r *Run) settle(o Outcome) (writeStatus, error) {
	now := time.Now()
	ctx, s := r.storeContext(now), r.settlement(o, now)
	if o.State == Absent {
		r.released.Store(true)
	}
	status, err := r.save(ctx, &s)
	if err != nil {
		r.saveLater(s, err)
	} else {
		r.conclude(ctx, &s, status)
	}
	if o.State != Absent {
		r.awaitAlias(o.Alias, s.write.TTL)
	}
	return status, err
}

// conclude ends the flight of a run whose settlement has reached the store.
func (r *Run) conclude(ctx context.Context, s *settlement, status writeStatus) {
	last := sighting{last: true}
	switch {
	case s.state == Absent, status == wasDone && s.state != Done:
	case status == taken:
		r.lose()
	default:
		last.name, last.record, last.own = r.Name, s.write.Data, true
	}
	r.engine.flights.publish(r.flight, last)
	if s.isLatest && last.own {
		r.noteLatest(ctx, r.owner, r.rules.Load().Retention)
	}
}

func (r *Run) settlement(o Outcome, now time.Time) settlement {
	s, rec, rules := settlement{state: o.State}, r.record(), r.rules.Load()
	if o.State == Absent {
		var prior Record
		if r.prior != nil && prior.Decode(r.ID, r.prior) == nil {
			// This attempt did nothing, but the one that it took over still may have.
			if prior.Attempt = rec.Attempt; len(rec.Steps) > 0 {
				prior.Steps, prior.Started = rec.Steps, rec.Started
			}
			s.write = prior.rewrite(stamp(now))
		} else if r.leavesTrace(&rec) {
			s.write = rec.paused(r.unansweredTTL(), stamp(now))
		}
		return s
	}

	rec.State, rec.Ended, rec.Why, rec.Redirect = o.State, stamp(now), []byte(o.Why), o.Redirect
	rec.Sender = append(slices.Clip(rec.Sender), o.Successor...)
	if rec.Repeats = rules.Repeats; rec.Repeats {
		rec.Window, rec.Undelivered = millis(rules.Retention), len(o.Redirect) == 0 && r.Protocol.Gone()
	}
	retention := rules.Retention
	switch {
	case o.State == Unknown && !o.Answered:
		retention = r.unansweredTTL()
	case o.State == Unknown || rec.Undelivered || len(o.Redirect) > 0:
		retention = rules.accidentRetention()
	default:
		s.isLatest = rules.Repeats
	}
	var linger time.Duration
	if rules.Wait > 0 || r.HasTx() {
		linger = lingerTime
	}
	switch ttl := rec.countFor(retention, linger, stamp(now)); {
	case ttl == 0:
	case rules.Reject || len(o.Head) == 0 || o.State == Unknown && rec.holdsKey():
		s.write = rec.write(ttl)
	default:
		rec.Status = o.Status
		s.write = rec.writeSealed(ttl, r.key, o.Head, o.Body)
	}
	return s
}

// lingerTime is how long an ended record must stay, whatever its retention, for
// waiters in other processes to see it and for a commit error to be cleared up.
const lingerTime = 2*storeTimeout + maxPoll

// save makes one try at writing s.
func (r *Run) save(ctx context.Context, s *settlement) (writeStatus, error) {
	return r.orWithoutResponse(s, func() (writeStatus, error) {
		status, err := r.replace(ctx, r.engine.store, s.next)
		if err == nil && status == vanished && s.state != Absent && s.write.Data != nil {
			return r.restore(ctx, s.next)
		}
		return status, err
	})
}

// orWithoutResponse calls write, and again without s's response if the store has
// no room for it. Recording that the work ran matters more than replaying it.
func (r *Run) orWithoutResponse(s *settlement, write func() (writeStatus, error)) (writeStatus, error) {
	status, err := write()
	// A small response is not what fills a store, and the next try may well find room for it.
	tooLarge := errors.Is(err, store.ErrTooLarge) || errors.Is(err, store.ErrFull) && len(s.write.Data) > store.SmallRecord
	var rec Record
	if !tooLarge || rec.Decode(r.ID, s.write.Data) != nil || len(rec.Response) == 0 {
		return status, err
	}
	whole := s.write.Data
	rec.Response = nil
	s.write.Data = rec.Encode()
	if status, err = write(); err != nil {
		s.write.Data = whole // leaving it out did not help, and a later try may find room
	}
	return status, err
}
