package engine

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/justonce/justonce/internal/library/wire"
	"github.com/justonce/justonce/store"
)

// A checkpoint is one entry of [Evidence.Steps], which only ever grows. It is stored as its kind, name and data.
type checkpoint struct {
	kind       checkpointKind
	name, data []byte
}

// The numbers are stored.
type checkpointKind int64

const (
	stepResult  checkpointKind = 0 // data is sealed as a response is
	stepFailure checkpointKind = 1 // likewise, an error that is final
	stepLost    checkpointKind = 2 // the step finished, but its result could not be kept
	savedInput  checkpointKind = 3 // name is the route, and data is the key of the seal and then the input
	unknownKind checkpointKind = 4
)

// maxCheckpoints bounds the bytes of a record's checkpoints, since each step writes them all.
const maxCheckpoints = 256 << 10

var errCheckpointsTooLarge = fmt.Errorf("a submission's step results and input may take %d KiB together", maxCheckpoints>>10)

func (c checkpoint) after(steps []byte) []byte {
	return wire.AppendText(wire.AppendText(wire.AppendInt(slices.Clip(steps), c.kind), c.name), c.data)
}

// checkpoints yields them in order. If the list is damaged, its last one has a kind that is not known.
func (e *Evidence) checkpoints() iter.Seq[checkpoint] {
	return func(yield func(checkpoint) bool) {
		for in := wire.NewReader(e.Steps); len(in.Rest()) > 0; {
			c := checkpoint{checkpointKind(in.Int()), in.Text(), in.Text()}
			if in.Failed() {
				c.kind = unknownKind
			}
			if !yield(c) {
				return
			}
		}
	}
}

// checkpointsAreWhole is false for a list in which a finished step could be missed.
func (e *Evidence) checkpointsAreWhole() bool {
	_, damaged := e.findCheckpoint(func(c checkpoint) bool { return c.kind >= unknownKind })
	return !damaged
}

func (e *Evidence) findCheckpoint(match func(checkpoint) bool) (checkpoint, bool) {
	for c := range e.checkpoints() {
		if match(c) {
			return c, true
		}
	}
	return checkpoint{}, false
}

// FinishedSteps returns their names, in the order in which they finished.
func (e *Evidence) FinishedSteps() (names []string) {
	for c := range e.checkpoints() {
		if c.kind != savedInput {
			names = append(names, string(c.name))
		}
	}
	return names
}

// FinishedSteps returns those of the run's record.
func (r *Run) FinishedSteps() []string {
	rec := r.record()
	return rec.FinishedSteps()
}

// addCheckpoint writes c with the run's record. If there is no room for c, it reports why, and changes nothing.
// After any other failure c stays in the current record, so that the run's last write can still take it to the store.
func (r *Run) addCheckpoint(c checkpoint) (noRoom, err error) {
	var status writeStatus
	save := func() {
		now := time.Now()
		status, err = r.saveCurrent(r.storeContext(now), now)
	}
	r.lockRecord()
	before := r.record().Steps
	if steps := c.after(before); len(steps) > maxCheckpoints && c.kind != stepLost {
		noRoom = errCheckpointsTooLarge
	} else {
		r.amend(func(rec *Record) { rec.Steps = steps })
		if save(); wroteNothing(err) && len(r.stored()) > store.SmallRecord && c.kind != stepLost {
			r.amend(func(rec *Record) { rec.Steps = before })
			noRoom, err = err, nil
		}
	}
	r.unlockRecord()
	if err != nil {
		r.engine.retry(r.engine.options.Lease, func() bool {
			r.lockRecord()
			defer r.unlockRecord()
			save()
			return err == nil || r.isOver()
		})
	}
	if noRoom == nil && err == nil && status != written {
		r.lose()
		err = errLeaseLost
	}
	return noRoom, err
}

// commitCheckpoint writes c with the run's record in the step's transaction, and commits that.
// certain is false if the error leaves it open whether it committed.
func (s *Step) commitCheckpoint(c checkpoint) (certain bool, _ error) {
	r := s.run
	r.lockRecord()
	defer r.unlockRecord()
	now, rec := time.Now(), r.record()
	if rec.Steps = c.after(rec.Steps); len(rec.Steps) > maxCheckpoints {
		return true, errCheckpointsTooLarge
	}
	w := r.renewal(rec, now)
	switch status, err := r.replace(r.storeContext(now), s.tx, constant(w)); {
	case err != nil:
		return true, err
	case status != written:
		return true, errLeaseLost
	}
	if err := s.tx.Commit(r.storeContext(time.Now())); err != nil {
		// The record decides: this write waits for the transaction, and finds the record taken if that committed.
		ctx := r.storeContext(time.Now())
		if status, saveErr := r.saveCurrent(ctx, now); saveErr == nil && status == written {
			return true, err
		}
		if !r.isAt(ctx, w) {
			return false, err
		}
	}
	r.amend(func(current *Record) { current.Steps = rec.Steps })
	r.noteRenewal(w.Version, now)
	return true, nil
}

func constant(w store.Write) func() store.Write { return func() store.Write { return w } }

func (r *Run) isAt(ctx context.Context, w store.Write) bool {
	found, err := r.engine.store.Get(ctx, r.ID)
	return err == nil && found.Version == w.Version
}

// knowsCheckpoints is false once a commit whose reply was lost has added one. The run must then leave the record alone.
func (r *Run) knowsCheckpoints(stored *Record) bool {
	return bytes.HasPrefix(r.record().Steps, stored.Steps)
}
