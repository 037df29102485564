package engine

import (
	"slices"
	"time"

	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

// An arrival is a submission until it has its decision.
type arrival struct {
	*Run
	*Inquiry
	arrived time.Time
	waiting bool
	// asked means that the Recover hook has had its say.
	asked bool

	// These name records by their owners: one that this arrival has waited for, one that
	// no other answer has followed, and the done and the unknown ones that it may run in spite of.
	waitedOn, unfollowed uint64
	meant, takenOver     []uint64

	// These go with the decision. judged is the name of the record that it was made on, and
	// undelivered is that record's owner, if this answer would be the first that its sender hears.
	judged      Name
	undelivered uint64
	refusal     *refusal.Refusal
	stored      Stored
	outer       *Run
	stepsAt     Name
}

// judge is the transition table: what an arrival does about rec, which is stored under name.
func (a *arrival) judge(name Name, rec *Record, now Millis) Decision {
	a.judged = name
	state, waited := rec.StateAt(now), rec.Owner == a.waitedOn
	if waited && rec.State != Running {
		state = rec.State // a record outlives its waiters
	}
	if rec.State == Running {
		if a.outer = a.work.enclosing(rec.Owner); a.outer != nil {
			return reenter
		}
	}
	if rec.wasRolledBack(now) && !a.Rules.Recurring {
		// Its WorkID may have been given out, and other content would have another.
		if a.Protocol.Compare(name, rec).Content {
			return a.refuse(refusal.New(refusal.KeyReused))
		}
		a.bound.Store(true)
		return claim
	}
	if state == Absent || state == fence || state == Done && slices.Contains(a.meant, rec.Owner) {
		return claim
	}

	differs := a.Protocol.Compare(name, rec)
	if a.Rules.Asks {
		a.Earlier = earlierOf(rec, differs)
	}
	switch {
	case differs.Onward:
		return onward
	case state == Running && a.Rules.Asks && !a.rejects(rec):
		a.waitedOn = rec.Owner // there may be nothing to ask once it has ended
		return wait
	case differs.Sender && !a.Rules.Keyless:
		return a.refuse(refusal.Because(refusal.CredentialsChanged, differs.Cause))
	case differs.Content && !a.Rules.Keyless:
		return a.refuse(refusal.Because(refusal.KeyReused, differs.Cause))
	case state == Unknown || state == Paused:
		// Whoever waited on a run that failed gets its failure, so that a crowd does not rerun it in turn.
		return a.judgeUnknown(name, rec, now, waited && !rec.MayBeWorking(now), differs)
	case state == Done && !differs.Stranger && a.mayBeMeant(rec):
		return checkLatest
	case a.rejects(rec) || differs.Sender || differs.Guest || state == Done && a.inDoubt(rec):
		if a.Rules.Asks && differs.Guest && !differs.Sender && state == Done && rec.Undelivered {
			a.undelivered = rec.Owner // a guest is never shown the result, so the question is all the answer that there will be
		}
		return a.refuse(refusal.Because(refusal.Duplicate, differs.Cause))
	case state == Running:
		a.waitedOn = rec.Owner
		return wait
	case a.tooLateToReplay(rec, now):
		return a.refuse(refusal.StaleForm())
	default:
		return a.replay(name, rec, now, refusal.New(refusal.NotReplayable))
	}
}

func (a *arrival) judgeUnknown(name Name, rec *Record, now Millis, sawItFail bool, differs Difference) Decision {
	recovering := now < rec.RecoverUntil
	switch {
	case differs.Sender: // another sender must not take on this one's work id
	case differs.Guest && len(rec.Steps) > 0: // or the results of its steps
	case len(rec.Steps) > 0 && name.ID != a.ID:
		a.stepsAt = name
		return move
	case rec.State == Paused:
		return takeOver
	case recovering && a.Rules.Wait > 0:
		a.asked = true
		return wait
	case a.Rules.OneAtATime && now < rec.Deadline+millis(a.engine.options.Lease):
		return wait
	case recovering || sawItFail && !a.Rules.OneAtATime:
	case a.Rules.Recover != nil && !a.asked:
		return ask
	case rec.isRerunBy(a.Rules):
		return takeOver
	}
	unknown := refusal.Unknown(name.ID.String())
	if unknown.Detail = differs.Cause; a.rejects(rec) || differs.Sender || differs.Guest || a.inDoubt(rec) || a.tooLateToReplay(rec, now) {
		return a.refuse(unknown)
	}
	return a.replay(name, rec, now, unknown)
}

func (a *arrival) rejects(rec *Record) bool { return a.Rules.Reject || rec.Rejects }

func (a *arrival) tooLateToReplay(rec *Record, now Millis) bool {
	return a.Rules.ReplayFor > 0 && now-rec.Ended > millis(a.Rules.ReplayFor)
}

// replay decides on rec's response, or on otherwise if it has none that this arrival can read.
func (a *arrival) replay(name Name, rec *Record, now Millis, otherwise *refusal.Refusal) Decision {
	response, err := rec.open(a.keyUnder(name))
	if otherwise.Err = err; len(response) == 0 {
		return a.refuse(otherwise)
	}
	a.stored = Stored{Response: response, Age: (now - rec.Ended).Duration(), Unknown: rec.State == Unknown}
	if rec.Undelivered && rec.State == Done && a.Rules.Repeats {
		a.undelivered = rec.Owner
	}
	return Replay
}

func (a *arrival) refuse(refused *refusal.Refusal) Decision {
	a.refusal = refused
	return Refuse
}

func (a *arrival) storeFailed(err error) Decision {
	return a.refuse(refusal.Failure(refusal.StoreUnavailable, err))
}

// unreadable refuses a record that this build cannot read: it may stand for work that was done.
func (a *arrival) unreadable(id store.ID, err error) Decision {
	refused := refusal.Unknown(id.String())
	refused.Err = err
	return a.refuse(refused)
}
