package engine

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/store"
)

const (
	maxSteps    = 100
	maxStepName = 100
)

// A Step is a part of a run's work that later attempts skip once it has finished.
// Call [Step.Save] or [Step.Fail], and always [Step.Close].
type Step struct {
	run  *Run
	name string
	tx   store.Tx
	// discarded means that its transaction is to be rolled back, whatever its result.
	discarded atomic.Bool
}

// A StepResult is what a finished step gave: its value, or an error that is final.
type StepResult struct {
	Data   []byte
	Failed bool
}

// progress is how this attempt's steps stand.
type progress struct {
	mu    sync.Mutex
	steps map[string]stepState
}

type stepState byte

const (
	inDoubt stepState = iota + 1 // it runs, or failed in a way that may have had an effect
	halted                       // it failed, and the next try can go on from there
	passed
)

type stepKey struct{}

// CurrentStep returns the step of the innermost run that ctx belongs to, or nil.
func CurrentStep(ctx context.Context) *Step {
	if s, _ := ctx.Value(stepKey{}).(*Step); s != nil && s.run == Current(ctx) {
		return s
	}
	return nil
}

// BeginStep returns either the result that an earlier attempt saved, or the step to run.
func (r *Run) BeginStep(ctx context.Context, name string, withTx bool) (*Step, *StepResult, error) {
	transactor, _ := r.engine.options.Store.(store.Transactor)
	switch err := r.mayCheckpoint(); {
	case err != nil:
		return nil, nil, err
	case name == "" || len(name) > maxStepName:
		return nil, nil, fmt.Errorf("its name must have 1 to %d bytes", maxStepName)
	case CurrentStep(ctx) != nil:
		return nil, nil, fmt.Errorf("it is inside step %q, and steps do not nest", CurrentStep(ctx).name)
	case withTx && transactor == nil:
		return nil, nil, errors.New("StepTx needs a SQL store")
	}
	if err := r.progress.begin(name); err != nil {
		return nil, nil, err
	}
	s, rec := &Step{run: r, name: name}, r.record()
	if c, ok := rec.findCheckpoint(func(c checkpoint) bool { return string(c.name) == name && c.kind != savedInput }); ok {
		s.mark(passed)
		result, err := s.open(c)
		return nil, result, err
	}
	err := cmp.Or(ctx.Err(), r.work.innermost().Err())
	if err == nil && withTx {
		queue, cancel := context.WithDeadline(ctx, r.queueLimit(r.rules.Load(), time.Now()))
		defer cancel()
		s.tx, err = transactor.Begin(queue)
	}
	if err != nil {
		s.mark(halted)
		return nil, nil, fmt.Errorf("it could not start: %w", err)
	}
	return s, nil, nil
}

func (r *Run) mayCheckpoint() error {
	switch {
	case r.finished.Load():
		return errors.New("the work has already ended")
	case r.HasTx():
		return errors.New("the whole work is one transaction, which no checkpoint could outlast; use StepTx in the place of Policy.Transaction or DoTx")
	case r.Rules.Shared:
		return errors.New("the policy is Shared, so the next attempt could be another's")
	default:
		return nil
	}
}

func (p *progress) begin(name string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch state, met := p.steps[name]; {
	case met && state != halted:
		return errors.New("this work already has a step of that name; in a loop, put the item's id in the name")
	case !met && len(p.steps) == maxSteps:
		return fmt.Errorf("a submission may have %d steps", maxSteps)
	case p.steps == nil:
		p.steps = map[string]stepState{}
	}
	p.steps[name] = inDoubt
	return nil
}

func (s *Step) mark(state stepState) {
	p := &s.run.progress
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps[s.name] = state
}

// correct returns o in the light of the steps. A step in doubt keeps the run from being released.
// With none in doubt, a failure that follows a halted step is not done, so that the next try resumes.
func (p *progress) correct(o Outcome) Outcome {
	p.mu.Lock()
	defer p.mu.Unlock()
	if o.State == Done {
		return o
	}
	corrected := o
	for name, state := range p.steps {
		switch state {
		case inDoubt:
			o.State, o.Why = Unknown, fmt.Sprintf("step %q did not finish, and may have taken effect", name)
			return o
		case halted:
			corrected = Outcome{State: Absent}
		}
	}
	return corrected
}

// In returns the context for the step's function.
func (s *Step) In(ctx context.Context) context.Context { return context.WithValue(ctx, stepKey{}, s) }

// WorkID returns an id that is the same for every attempt at this step.
func (s *Step) WorkID() string { return StepWorkID(s.run.WorkID(), s.name) }

// StepWorkID returns the WorkID of the step with that name, in the work with that id.
func StepWorkID(workID, name string) string {
	sum := sha256.Sum256([]byte(workID + name))
	return store.ID(sum[:16]).String()
}

// Tx returns the handle of the step's transaction, or nil.
func (s *Step) Tx() any {
	if s.tx == nil {
		return nil
	}
	return s.tx.Handle()
}

// MarkRollback makes the step's transaction roll back, although its result is saved.
func (s *Step) MarkRollback() { s.discarded.Store(true) }

// Fail ends a step that returned an error. notDone says that it had no effect, as a rollback does.
func (s *Step) Fail(notDone bool) {
	if s.tx != nil {
		notDone = s.rollBack() == nil
	}
	if notDone {
		s.mark(halted)
	}
}

// Save ends a step that has finished. unsavable, unless nil, is why there is no result to keep.
func (s *Step) Save(result StepResult, unsavable error) error {
	name := []byte(s.name)
	c := checkpoint{stepResult, name, s.run.key.appendSealed(nil, name, nil, result.Data)}
	if result.Failed {
		c.kind = stepFailure
	}
	switch {
	case s.tx == nil:
	case unsavable != nil:
		s.Fail(true)
		return unsavable
	case result.Failed || s.discarded.Load():
		if err := s.rollBack(); err != nil {
			return err
		}
	default:
		return s.commit(c)
	}

	var noRoom, err error
	if unsavable == nil {
		noRoom, err = s.run.addCheckpoint(c)
	}
	if unsavable != nil || noRoom != nil {
		// Recording that it ran matters more than its result.
		_, err = s.run.addCheckpoint(checkpoint{kind: stepLost, name: name})
	}
	if err != nil {
		s.mark(halted)
		return fmt.Errorf("it finished, but its checkpoint is not saved yet: %w", err)
	}
	s.mark(passed)
	if wroteNothing(noRoom) {
		return nil // the store is short of room, and this attempt has the result
	}
	return cmp.Or(unsavable, noRoom)
}

func (s *Step) commit(c checkpoint) error {
	switch certain, err := s.commitCheckpoint(c); {
	case err == nil:
		s.mark(passed)
		return nil
	case certain:
		s.Fail(true)
		return fmt.Errorf("it did not commit: %w", err)
	default:
		return fmt.Errorf("it may or may not have committed: %w", err)
	}
}

// rollBack fails only if the step's rows may have been kept. After any other failure, the database rolls back when the connection closes.
func (s *Step) rollBack() error {
	if err := s.tx.Rollback(s.run.storeContext(time.Now())); errors.Is(err, store.ErrTxEnded) {
		return err
	}
	return nil
}

// Close rolls back a transaction that is still open, as after a panic.
func (s *Step) Close() {
	if s.tx != nil {
		_ = s.rollBack() // the step is in doubt either way
	}
}

func (s *Step) open(c checkpoint) (*StepResult, error) {
	if c.kind == stepLost {
		return nil, errors.New("an earlier attempt finished it, but its result could not be kept")
	}
	data, err := s.run.key.open(c.data, []byte(s.name))
	if err != nil {
		return nil, fmt.Errorf("an earlier attempt finished it, but its result cannot be read: %w", err)
	}
	return &StepResult{data, c.kind == stepFailure}, nil
}

// leavesTrace reports whether a release must keep rec: for its checkpoints, or to keep its key bound to its content.
// An input that a first attempt saved, and did nothing about, is no reason.
func (r *Run) leavesTrace(rec *Record) bool {
	return r.bound.Load() || len(rec.Steps) > 0 && (rec.Attempt > 1 || len(rec.FinishedSteps()) > 0)
}

// paused returns the write that keeps r for ttl, for the next try to go on from.
func (r Record) paused(ttl time.Duration, now Millis) store.Write {
	r.State, r.Ended, r.RecoverUntil, r.Why = Paused, now, 0, nil
	r.Response, r.Status, r.Sealed = nil, 0, false
	return r.write(r.countFor(ttl, 0, now))
}
