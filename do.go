package justonce

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/justonce/justonce/internal/library/engine"
	"github.com/justonce/justonce/internal/library/fingerprint"
	"github.com/justonce/justonce/internal/library/response"
	"github.com/justonce/justonce/refusal"
)

// Do calls fn at most once for key, and gives later calls the same result or a [Refusal].
// The same key with another input is [ErrKeyReused]. Input and result are encoded as JSON, so
// only their exported fields count. Use [Guard.With] to choose a [Policy]; each [Policy.Route] has its own keys.
//
// An error from fn is returned as it is and leaves the outcome unknown, unless it comes from [NotDone] or [Final].
// If it holds the refusal of a nested Do, it comes back as a [WorkError], so that it is not taken for this call's.
// fn's context has ctx's values and deadline, but is not canceled with it.
func Do[In, Out any](ctx context.Context, g *Guard, key string, input In, fn func(context.Context, In) (Out, error)) (Out, error) {
	if g.shadow != nil {
		return observeJob(ctx, g, key, input, fn)
	}
	return do(ctx, g, &g.jobs.rules, key, input, fn)
}

// DoTx is [Do] with a transaction in the store's database, which commits together with the record:
// fn's writes to it happen exactly once. An error, a panic or a crash rolls it back, and the next call runs.
// T is *sql.Tx for sqlstore and pgx.Tx for pgxstore.
func DoTx[T, In, Out any](ctx context.Context, g *Guard, key string, input In, fn func(context.Context, T, In) (Out, error)) (Out, error) {
	var none Out
	switch {
	case g.transactor == nil:
		return none, errNoTransactions
	case g.shadow != nil:
		return none, errObservedTx
	}
	return do(ctx, g, &g.jobs.txRules, key, input, func(ctx context.Context, input In) (Out, error) {
		tx, err := transaction[T](ctx)
		if err != nil {
			return none, NotDone(err)
		}
		return fn(ctx, tx, input)
	})
}

// jobs is a policy as it applies to Do and DoTx.
type jobs struct {
	route             string
	byContent, shared bool
	ignore            *fingerprint.Ignore
	maxResult         int64
	rules, txRules    engine.Rules
}

// A job is one call of a function. It implements [engine.Protocol].
type job[Out any] struct {
	engine.Call
	out Out
	// final is the error that is replayed, if any.
	final error
}

func do[In, Out any](ctx context.Context, g *Guard, rules *engine.Rules, key string, input In, fn func(context.Context, In) (Out, error)) (none Out, err error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	j := new(job[Out])
	j.Open(ctx, g.engine)
	j.Rules, j.Protocol = rules, j
	j.NotAfter, _ = ctx.Deadline()
	var inquiry engine.Inquiry
	if err := g.nameJob(&j.Submission, &inquiry, key, input); err != nil {
		return none, err
	}
	defer j.Close("the function panicked")
	switch j.Decide(&inquiry) {
	case engine.Replay:
		err = j.final
	case engine.Pass:
		if j.out, err = fn(j.Context(), input); j.Outer == nil {
			err = fromWork(err)
		}
	case engine.Execute:
		j.out, err = asStored(fn(j.Context(), input))
		j.finish(err, g.jobs.maxResult)
		err = fromWork(err)
	}
	if j.Refusal != nil {
		return none, j.Refusal
	}
	return j.out, err
}

var hashers = sync.Pool{New: func() any { return new(fingerprint.Hasher) }}

func (g *Guard) nameJob(sub *engine.Submission, inquiry *engine.Inquiry, key string, input any) error {
	jobs := &g.jobs
	if key == "" && !jobs.byContent {
		return refusal.Because(refusal.KeyMissing, "the key is empty")
	}
	if !jobs.shared || jobs.byContent {
		encoded, err := json.Marshal(input, jobJSON)
		if err == nil {
			hasher := hashers.Get().(*fingerprint.Hasher)
			sub.Fingerprint, err = hasher.SumJSON(encoded, jobs.ignore)
			hashers.Put(hasher)
		}
		if err != nil {
			return fmt.Errorf("justonce: the input cannot be fingerprinted: %w", err)
		}
	}
	parts := engine.NameParts{Kind: engine.KindDo, Key: key}
	if jobs.byContent {
		parts.Fingerprint = sub.Fingerprint[:]
	}
	sub.Name, sub.About = g.engine.Name(parts), engine.About{Route: jobs.route, Key: key}
	if parts.Scope = jobs.route; jobs.route != "" {
		sub.Name, inquiry.Former = g.engine.Name(parts), sub.Name // record format 1 left the route out
	}
	return nil
}

func (j *job[Out]) finish(err error, maxResult int64) {
	if _, refused := j.Settles().Finish(outcomeOf(j.Settles(), &j.out, err, maxResult)); refused != nil {
		j.Fail(refused)
	}
}

func (j *job[Out]) Load(stored engine.Stored) (noAlias engine.Name, _ *Refusal) {
	if stored.Unknown {
		return noAlias, refusal.New(refusal.OutcomeUnknown)
	}
	decoded, err := response.Decode(stored.Response)
	if err == nil && len(decoded.Body) > 0 {
		j.final, err = decodeResult(engine.StepResult{Data: decoded.Body, Failed: decoded.Status == finalStatus}, &j.out)
	}
	if err != nil {
		return noAlias, refusal.Failure(refusal.NotReplayable, err)
	}
	return noAlias, nil
}

func (j *job[Out]) Compare(name engine.Name, rec *engine.Record) engine.Difference {
	return engine.Difference{Content: !rec.Says(name, j.Fingerprint)}
}

func (*job[Out]) Sender(engine.Name) []byte { return nil }
func (*job[Out]) Confirm() *Refusal         { return nil }
func (*job[Out]) Gone() bool                { return false }
