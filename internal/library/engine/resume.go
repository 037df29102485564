package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/justonce/justonce/refusal"
)

// A worker finishes work whose client has not come back. It is a retry that has no request,
// so it is judged like one, and has only what the work saved for it with [Run.SaveInput].

const (
	// maxResumed is how many records one worker resumes at once.
	maxResumed = 8
	// The pause before another attempt starts at a lease, and doubles up to both of these.
	maxDoublings = 7
	maxPause     = time.Hour
)

// SaveInput leaves input in the record for a worker, with the key of the step results and the response. Only the first call counts.
func (r *Run) SaveInput(input []byte) error {
	route, rec := r.rules.Load().Route, r.record()
	if err := r.mayCheckpoint(); err != nil {
		return err
	}
	if route == "" {
		return errors.New("the policy has no Route, by which a worker would find the work")
	}
	if rec.holdsKey() {
		return nil
	}
	noRoom, err := r.addCheckpoint(checkpoint{savedInput, []byte(route), slices.Concat(r.key.secret(), input)})
	return errors.Join(noRoom, err)
}

func isInput(c checkpoint) bool { return c.kind == savedInput }

// holdsKey reports whether an input has been saved. A response beside it could be read, so none is kept.
func (e *Evidence) holdsKey() bool {
	_, saved := e.findCheckpoint(isInput)
	return saved
}

// leastLife keeps unfinished work that has a worker from expiring during that one's pause, however short its retention.
func (r *Record) leastLife() time.Duration {
	if len(r.Steps) > 0 && r.hasEvidence() && r.holdsKey() {
		return 3 * maxPause
	}
	return 0
}

// A resumption is a worker's attempt at one record. It implements [Protocol].
type resumption struct {
	Call
	entry Entry
	input []byte
}

// A Worker resumes the abandoned records of one route.
type Worker struct {
	Engine *Engine
	Rules  *Rules
	// Work goes on from the checkpoints, and says how that ended.
	Work func(ctx context.Context, input []byte) (Outcome, error)
}

// Run looks for abandoned records once a lease, until ctx ends or the engine stops.
func (w *Worker) Run(ctx context.Context) error {
	e, slots, failing := w.Engine, make(chan struct{}, maxResumed), false
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(e.stopped, cancel)()
	for {
		err := w.sweep(ctx, slots)
		switch {
		case errors.Is(err, ErrCannotList):
			return err
		case err != nil && !failing && ctx.Err() == nil:
			e.options.Logger.Warn("justonce: could not look for abandoned work, and will keep trying", "route", w.Rules.Route, "error", err)
		}
		if failing = err != nil; !sleep(ctx, e.options.Lease) {
			return nil
		}
	}
}

func (w *Worker) sweep(ctx context.Context, slots chan struct{}) error {
	for entry, err := range w.Engine.List(ctx, true) {
		if err != nil {
			return err
		}
		saved, ok := entry.findCheckpoint(isInput)
		if !ok || string(saved.name) != w.Rules.Route || !w.isAbandoned(&entry) {
			continue
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return nil
		}
		w.Engine.running.Add(1) // so that Shutdown waits even for one that has yet to claim
		go func() {
			defer func() { <-slots }()
			defer w.Engine.running.Add(-1)
			w.resume(ctx, entry, saved.data)
		}()
	}
	return nil
}

// isAbandoned reports whether a retry could go on with the record, and its client has had the time to send one.
func (w *Worker) isAbandoned(entry *Entry) bool {
	lease := millis(w.Engine.options.Lease)
	lastAlive := max(entry.Started, entry.Ended, entry.LeaseUntil-lease)
	pause := min(lease<<min(max(entry.Attempt-1, 0), maxDoublings), millis(maxPause))
	if entry.Namespace != w.Engine.namespaceTag || entry.At < lastAlive+pause {
		return false
	}
	state := entry.StateAt(entry.At)
	return state == Paused || state == Unknown && (entry.isRerunBy(w.Rules) || w.Rules.Recover != nil)
}

func (w *Worker) resume(ctx context.Context, entry Entry, saved []byte) {
	r := &resumption{entry: entry}
	copy(r.key.check(), entry.Content)
	r.input = saved[copy(r.key.secret(), saved):]
	rules := *w.Rules
	rules.Wait, rules.Retention, rules.Reject, rules.NeverEvict = 0, entry.Retention.Duration(), entry.Rejects, entry.NeverEvict
	rules.Repeats = true // which marks the answer as undelivered, for a retry that has no key
	r.Open(ctx, w.Engine)
	r.ID, r.resumed, r.Rules, r.Protocol = entry.ID, true, &rules, r
	r.About, _ = entry.About()

	if l := (leader{arrival: arrival{Run: &r.Run, Inquiry: new(Inquiry)}}); l.arrive() != Execute {
		return // somebody else has seen to it, or the next sweep will
	}
	log := w.Engine.options.Logger.With("record", r.ID.String(), "route", rules.Route, "attempt", r.Attempt())
	defer r.Abandon(Outcome{State: Unknown, Why: "the worker's function panicked"})
	defer func() {
		// Otherwise one bad record would bring down each instance in turn.
		if cause := recover(); cause != nil {
			log.Error("justonce: abandoned work panicked", "error", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()
	outcome, err := w.Work(&r.work, r.input)
	if state, _ := r.Finish(outcome); state == Done {
		log.Info("justonce: finished abandoned work")
	} else {
		log.Warn("justonce: could not finish abandoned work", "error", err)
	}
}

// Compare turns the worker away from any record but the one that it listed.
func (r *resumption) Compare(_ Name, rec *Record) Difference {
	return Difference{Content: rec.Owner != r.entry.Owner || rec.Attempt != r.entry.Attempt}
}

// Confirm takes back a claim that found the record gone, and its checkpoints with it.
func (r *resumption) Confirm() *refusal.Refusal {
	if r.Attempt() == 1 {
		return refusal.New(refusal.Duplicate)
	}
	return nil
}

func (r *resumption) Sender(Name) []byte                 { return r.entry.Sender }
func (*resumption) Load(Stored) (Name, *refusal.Refusal) { return Name{}, nil }
func (*resumption) Gone() bool                           { return true }
