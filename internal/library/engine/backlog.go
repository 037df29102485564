package engine

import (
	"errors"
	"time"

	"github.com/justonce/justonce/refusal"
)

// Writes that failed are retried at intervals that grow from firstRetry to maxRetry.
const (
	firstRetry = 20 * time.Millisecond
	maxRetry   = 500 * time.Millisecond
)

var errClaimsFailing = errors.New("too many claims have failed and are waiting to be withdrawn")

// backlogged refuses new work whose claim or result might have nowhere to wait.
func (e *Engine) backlogged() *refusal.Refusal {
	switch {
	case e.pendingSaves.Load() < int64(e.options.MaxPendingSaves) && e.pendingBytes.Load() < e.options.MaxPendingBytes:
		return nil
	case e.withdrawals.Load() > 0:
		// It is still the outage, however long, and a route that runs on a store error must go on running.
		return refusal.Failure(refusal.StoreUnavailable, errClaimsFailing)
	default:
		return refusal.Because(refusal.Overloaded, "too many results are waiting to be saved")
	}
}

// retry calls try until it reports success, limit has passed or the engine has stopped.
func (e *Engine) retry(limit time.Duration, try func() bool) bool {
	start := time.Now()
	for pause := firstRetry; time.Since(start) < limit && sleep(e.stopped, pause); pause = min(2*pause, maxRetry) {
		if try() {
			return true
		}
	}
	return false
}

// saveLater keeps trying to write s. Until then, duplicates in this process are answered from it.
func (r *Run) saveLater(s settlement, cause error) {
	e, size := r.engine, int64(len(s.write.Data))
	e.options.Logger.Error("justonce: could not save a result, and will keep trying", "record", r.ID.String(), "error", cause)
	pending := sighting{name: r.Name, record: s.write.Data, own: true}
	if s.state == Absent || size == 0 {
		pending = sighting{last: true}
	}
	e.flights.publish(r.flight, pending)
	s.isLatest = false // by the time it is saved, it may not be
	e.pendingSaves.Add(1)
	e.pendingBytes.Add(size)
	go func() {
		defer e.pendingSaves.Add(-1)
		defer e.pendingBytes.Add(-size)
		defer e.flights.publish(r.flight, sighting{last: true})
		saved := e.retry(r.unansweredTTL(), func() bool {
			ctx := e.storeContext(time.Now())
			status, err := r.save(ctx, &s)
			if err == nil {
				r.conclude(ctx, &s, status)
			}
			return err == nil
		})
		if !saved {
			e.options.Logger.Error("justonce: gave up saving a result", "record", r.ID.String())
		}
	}()
}

// withdrawLater releases a claim whose reply was lost, so that its name is not stuck.
func (r *Run) withdrawLater() {
	e := r.engine
	s := r.settlement(Outcome{State: Absent}, time.Now())
	try := func() bool {
		_, err := r.save(e.storeContext(time.Now()), &s)
		return err == nil
	}
	e.withdrawals.Add(1)
	e.pendingSaves.Add(1)
	go func() {
		e.retry(r.unansweredTTL(), try)
		e.pendingSaves.Add(-1)
		e.withdrawals.Add(-1)

		// The claim is not there now. It may yet arrive from a stalled connection, or again from a driver that has reconnected.
		defer e.lateWatches.Add(-1)
		if e.lateWatches.Add(1) <= int64(e.options.MaxPendingSaves) {
			e.retry(e.options.Lease, func() bool { try(); return false })
		}
	}()
}
