package engine

import (
	"context"
	"time"

	"github.com/justonce/justonce/event"
	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

// A Decision is what is done about a submission.
type Decision byte

const (
	// Refuse it: [Call.Refusal] says why.
	Refuse Decision = iota
	// Replay the answer that [Protocol.Load] was given.
	Replay
	// Execute the work on [Call.Context], and then finish the run that [Call.Settles].
	Execute
	// Pass it to the work, on [Call.Context]. There is nothing to record, or an enclosing guard records it.
	Pass

	// The rest are steps on the way to one of those.

	reenter     // an enclosing run already owns the name
	move        // start again under the name that has the checkpoints, so that they never part ways
	onward      // start again under the name that follows a redirect
	wait        // for the run or the recovery to end
	claim       // the record no longer counts
	takeOver    // run again what may have run
	ask         // the Recover hook
	checkLatest // has the sender had another answer since?
)

// A Call is one submission's way through the engine, on any protocol. Open it, fill in its
// Submission, Decide, and always Close it. It is used once, and may be part of a larger allocation.
type Call struct {
	Run
	// settles is the run to finish: this call's own, or an enclosing one whose transaction it opened.
	settles *Run
	ctx     context.Context
	// decidedOn is the id of the record that the decision was made on, if any.
	decidedOn store.ID
	// report is the Decided event that Close is to send, if it has a Result.
	report struct {
		result string
		cause  error
	}
	// Refusal is set once the submission has been refused.
	Refusal *refusal.Refusal
	// Outer is the enclosing run that turned out to own the submission's name, or nil.
	Outer *Run
}

// Open starts a call. ctx bounds only the wait for another run; the work inherits its values and nothing else.
func (c *Call) Open(ctx context.Context, e *Engine) {
	c.engine, c.ctx = e, ctx
	c.work.open(ctx, &c.Run)
}

// Context returns the context for the work.
func (c *Call) Context() context.Context { return c.ctx }

// WithValue adds a value to the work's context. Call it before Decide.
func (c *Call) WithValue(key, value any) {
	c.ctx = context.WithValue(c.ctx, key, value)
	c.work.parent = c.ctx
}

// Decide runs, replays or refuses the submission.
func (c *Call) Decide(inquiry *Inquiry) Decision {
	a := leader{arrival: arrival{Run: &c.Run, Inquiry: inquiry}} // one value, which stays on the stack
	decision := a.arrive()
	c.decidedOn = a.judged.ID
	switch decision {
	case Execute:
		c.decidedOn = c.ID
		c.settles, c.ctx, c.report.result = &c.Run, &c.work, event.Ran
		return Execute
	case reenter:
		return c.reenter(a.outer)
	case Replay:
		return c.replay(&a.arrival)
	default:
		c.noteDelivery(&a.arrival)
		return c.Refuse(a.refusal)
	}
}

func (c *Call) replay(a *arrival) Decision {
	alias, refused := c.Protocol.Load(a.stored)
	switch {
	case refused != nil && a.stored.Unknown:
		return c.Refuse(refusal.Unknown(a.judged.ID.String()))
	case refused != nil:
		return c.Refuse(refused)
	case alias.Exists():
		// The run's own write of it may have failed, or may be yet to come.
		if err := c.writeAlias(c.storeContext(time.Now()), alias, a.judged, c.Rules.accidentRetention()); err != nil {
			c.Fail(refusal.Failure(refusal.StoreUnavailable, err))
			return Refuse
		}
	}
	c.noteDelivery(a)
	c.engine.ReportDecision(c.decided(event.Replayed, nil))
	return Replay
}

func (c *Call) noteDelivery(a *arrival) {
	if a.undelivered != 0 && !c.Protocol.Gone() {
		c.setDelivered(a.judged.ID, a.undelivered, true)
	}
}

// reenter lets work through that an enclosing guard has claimed. From here on, the rules that this
// one was given hold for that run. If only this one has a transaction, it also takes over the settling.
func (c *Call) reenter(outer *Run) Decision {
	c.Outer, c.ctx = outer, &c.work
	outer.adopt(&c.Run)
	if c.Rules.Transactor == nil || outer.HasTx() {
		return Pass
	}
	if refused := outer.openTx(c.Rules); refused != nil {
		return c.Refuse(refused)
	}
	c.settles, outer.tx.atomic = outer, c.Rules.Atomic && !c.Rules.AtomicOnlyAlone
	return Execute
}

// Pass lets the work run unguarded. result is what the call is counted as, unless it is refused after all.
func (c *Call) Pass(result string) Decision {
	c.report.result = result
	return Pass
}

// Refuse refuses the submission, unless the store has failed and the rules let it run then.
func (c *Call) Refuse(refused *refusal.Refusal) Decision {
	if refused.Code == refusal.StoreUnavailable && c.Rules.RunOnStoreError {
		c.engine.options.Logger.Error("justonce: running unguarded because the store failed", "route", c.About.Route, "error", refused.Err)
		c.report.cause = refused
		return c.Pass(event.Passed)
	}
	c.Fail(refused)
	return Refuse
}

// Fail makes a refusal the call's answer, even if its work has begun.
func (c *Call) Fail(refused *refusal.Refusal) {
	c.Refusal, c.report.result = refused, ""
	c.engine.ReportDecision(c.decided(string(refused.Code), refused.Err))
	c.engine.logRefusal(c.ctx, &c.About, refused)
}

// Settles returns the run to finish, or nil unless the decision was Execute.
func (c *Call) Settles() *Run { return c.settles }

// Close reports the call. A run that has not been finished, as after a panic, becomes unknown, for that reason.
func (c *Call) Close(unfinished string) {
	if c.settles != nil {
		c.settles.Abandon(Outcome{State: Unknown, Why: unfinished})
	}
	if report := c.report; report.result != "" {
		c.report.result = ""
		c.engine.ReportDecision(c.decided(report.result, report.cause))
	}
}

// arrive joins the flight for the submission's name, and follows or leads it to a decision.
func (l *leader) arrive() Decision {
	now := time.Now()
	l.arrived = now
	defer l.stopWaiting()
	for ; ; now = time.Now() {
		var decision Decision
		if f := l.engine.flights.join(l.Run); f == l.flight {
			decision = l.lead(now)
		} else {
			decision = l.follow(f)
		}
		switch decision {
		case wait:
		case move, onward:
			l.rename(decision)
		default:
			return decision
		}
	}
}

// rename starts again under another name. Its copies would double every waiter's stack if they were in arrive's frame.
func (l *leader) rename(decision Decision) {
	if decision == move {
		l.Name, l.Also = l.stepsAt, nil
	} else {
		l.Name = l.engine.onwardFrom(l.Name)
	}
	l.Former = Name{}
	*l = leader{arrival: l.arrival}
}

// onwardFrom returns the name of the submission that follows a redirect of the one with that name.
func (e *Engine) onwardFrom(name Name) Name {
	return e.Name(NameParts{Kind: kindOnward, Sender: name.Secret[:]})
}
