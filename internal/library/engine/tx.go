package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

// A transaction is one that a run's record is settled in.
type transaction struct {
	store.Tx
	// seat is set if the run took one before its claim, and until it has left it.
	seat store.Seat
	// atomic means that the work has no effect outside it.
	atomic bool
}

// openTx gives a run that has no seat a transaction under rules, or releases the run and says why not.
func (r *Run) openTx(rules *Rules) *refusal.Refusal {
	ctx, cancel := context.WithDeadline(r.work.innermost(), r.queueLimit(rules, time.Now()))
	defer cancel()
	tx, err := rules.Transactor.Begin(ctx)
	if err != nil {
		code := refusal.StoreUnavailable
		if ctx.Err() != nil {
			code = refusal.Overloaded
		}
		return r.cancel(refusal.Failure(code, fmt.Errorf("opening a transaction: %w", err)))
	}
	r.tx = transaction{Tx: tx, atomic: rules.Atomic}
	return nil
}

// abortTransactions stops the work whose rollback lets a retry run at once.
func (e *Engine) abortTransactions() {
	for _, r := range e.flights.owners() {
		if r.record().Atomic && !r.finished.Load() {
			r.stop("justonce: rolling back a transaction that Shutdown cannot wait for")
		}
	}
}

// Tx returns the handle of the run's transaction, or nil. An enclosing run's is not
// lent: this run's record would say done even after that one had been rolled back.
func (r *Run) Tx() any {
	if r == nil || !r.HasTx() {
		return nil
	}
	return r.tx.Handle()
}

// HasTx reports whether the run's own record is settled in a transaction.
func (r *Run) HasTx() bool { return r.tx.Tx != nil }

// finishTx commits a done outcome together with its record and rolls back any other.
// It returns the outcome that stands.
func (r *Run) finishTx(o Outcome) (Outcome, *refusal.Refusal) {
	defer r.leaveSeat()
	if o.State != Done || r.RollsBack() {
		return r.rollBack(o), nil
	}
	s := r.settlement(o, time.Now())
	failed := Outcome{State: Unknown, Why: "the transaction did not commit"}
	switch status, err := r.commit(&s); {
	case errors.Is(err, store.ErrTxEnded):
		refused := refusal.Unknown(r.ID.String())
		refused.Err = err
		return r.rollBack(failed), refused
	case errors.Is(err, store.ErrNotCommitted):
		return r.rollBack(failed), refusal.Failure(refusal.StoreUnavailable, err)
	case err != nil:
		// The record decides: this write waits for the transaction, and fails if that committed.
		failed = r.withoutEffects(failed)
		if status, saveErr := r.settle(failed); saveErr != nil || status != wasDone {
			return failed, refusal.Failure(refusal.StoreUnavailable, fmt.Errorf("committing: %w", err))
		}
	case status != written:
		r.lose()
		return r.rollBack(failed), refusal.Failure(refusal.InProgress, errLeaseLost)
	}
	r.leaveSeat()
	r.conclude(r.engine.storeContext(time.Now()), &s, written)
	r.awaitAlias(o.Alias, s.write.TTL)
	return o, nil
}

// commit writes s in the transaction and commits it. Its errors are those of [store.SeatTx.Settle].
func (r *Run) commit(s *settlement) (writeStatus, error) {
	ctx, in := r.engine.storeContext(time.Now()), swapper(r.tx.Tx)
	if r.tx.seat != nil {
		in = settler{r.engine.store, r.tx.Tx.(store.SeatTx)}
	}
	status, err := r.orWithoutResponse(s, func() (writeStatus, error) { return r.replace(ctx, in, s.next) })
	switch {
	case r.tx.seat != nil:
	case err != nil:
		err = fmt.Errorf("%w: %w", store.ErrNotCommitted, err)
	case status == written:
		err = r.tx.Commit(r.engine.storeContext(time.Now()))
	}
	return status, err
}

func (r *Run) rollBack(o Outcome) Outcome {
	// After any other failure, the database rolls back when the connection closes.
	if err := r.tx.Rollback(r.engine.storeContext(time.Now())); errors.Is(err, store.ErrTxEnded) {
		r.tx.atomic, o.Why = false, store.ErrTxEnded.Error()
	}
	o = r.withoutEffects(o)
	_, _ = r.settle(o) // retried in the background
	return o
}

// withoutEffects returns what o means when its transaction has not committed.
func (r *Run) withoutEffects(o Outcome) Outcome {
	if r.tx.atomic && o.State != Done {
		return Outcome{State: Absent}
	}
	return o
}
