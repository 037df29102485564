package sqlcore

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/justonce/justonce/store"
)

const (
	batchOps   = 256
	batchBytes = 4 << 20

	// longQueue is how many transactions must wait for [Config.Gather] to apply.
	longQueue = 8

	maxConflicts  = 2
	maxRetryPause = 32 * time.Millisecond

	// reconnectInterval spares a pool that the application shares, and a server that stays read-only.
	reconnectInterval = time.Second
)

// write returns op once it is decided. One whose row is locked waits here, on
// its caller's time, so that it holds up no batch.
func (s *Store) write(ctx context.Context, op Op) (Op, error) {
	if err := s.checkSize(op.Write); err != nil {
		return Op{}, err
	}
	for pause := time.Duration(0); ; pause = min(2*pause+time.Millisecond, maxRetryPause) {
		var err error
		if op, err = s.try(ctx, op); err != nil {
			return Op{}, err
		}
		if !op.Pending() {
			return op, op.err
		}
		if pause == 0 {
			continue
		}
		if err := Sleep(ctx, rand.N(pause)); err != nil {
			return Op{}, fmt.Errorf("another transaction holds the record's lock: %w", err)
		}
	}
}

// try sends op once. After repeated conflicts it goes alone, in case it is what
// keeps undoing the batches it joins.
func (s *Store) try(ctx context.Context, op Op) (Op, error) {
	if op.conflicts < maxConflicts || s.open.Err() != nil {
		return s.writes.Do(ctx, op)
	}
	alone := op
	s.apply(ctx, []*Op{&alone})
	return alone, nil
}

// commit sends one batch. Of several operations on one id, only the first goes
// to the database; its outcome decides most of the others.
func (s *Store) commit(ctx context.Context, ops []*Op) {
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	if s.queued.Load() >= longQueue {
		time.Sleep(s.cfg.Gather)
	}

	// Batches that take their locks in different orders deadlock.
	slices.SortFunc(ops, func(a, b *Op) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	firsts := slices.CompactFunc(slices.Clone(ops), func(a, b *Op) bool { return a.ID == b.ID })
	for len(firsts) > 0 {
		n := fitting(firsts, min(batchBytes, s.cfg.MaxRecord))
		s.apply(ctx, firsts[:n])
		firsts = firsts[n:]
	}
	first := ops[0]
	for _, op := range ops[1:] {
		if op.ID == first.ID {
			op.follow(first)
		} else {
			first = op
		}
	}
}

// fitting returns how many of ops, and at least one, fit in room bytes.
func fitting(ops []*Op, room int) int {
	for i, op := range ops {
		if room -= len(op.Data); room < 0 {
			return max(i, 1)
		}
	}
	return len(ops)
}

// follow decides op, if it can, as though it ran right after first.
func (op *Op) follow(first *Op) {
	switch {
	case first.state == refused:
		op.Saw(first.found)
	case first.state == written && first.TTL == longAgo:
		op.Saw(store.Record{})
	case first.state == written:
		op.Saw(store.Record{Version: first.Version, Data: first.Data})
	}
}

func (s *Store) apply(ctx context.Context, ops []*Op) {
	err := s.cfg.Dialect.Apply(ctx, ops)
	if err == nil {
		return
	}
	fault := s.react(err)
	for i, op := range ops {
		switch {
		case !op.Pending():
		case fault == Contended:
			op.conflicts++
		case fault == Full && len(ops) > 1:
			s.apply(ctx, ops[i:i+1]) // alone it may fit, or need no room
		case fault == Demoted && !op.redirected:
			op.redirected = true
		default:
			op.state, op.err = failed, s.explain(err)
		}
	}
}

// react returns what err means. If the server has been demoted, it sends the driver to look for the new primary.
func (s *Store) react(err error) Fault {
	fault := s.cfg.Dialect.Classify(err)
	if fault != Demoted {
		return fault
	}
	s.reconnecting.Lock()
	defer s.reconnecting.Unlock()
	if time.Since(s.reconnected) >= reconnectInterval {
		ctx, cancel := context.WithTimeout(s.open, reconnectInterval)
		defer cancel()
		s.cfg.Reconnect(ctx)
		s.reconnected = time.Now()
	}
	return fault
}

func (s *Store) explain(err error) error {
	switch s.react(err) {
	case Full:
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	case Demoted:
		return fmt.Errorf("the database is read-only, and no new primary has been found at its address: %w", err)
	default:
		return err
	}
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
