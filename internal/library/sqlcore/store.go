package sqlcore

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/internal/library/batch"
	"github.com/justonce/justonce/store"
)

const (
	// MaxRecord is the most data that a SQL store keeps under one id.
	MaxRecord = 64 << 20

	pageRows = 128

	// A sweep takes turns with batches of writes, so it keeps up by being larger.
	sweepRows     = 2 * batchOps
	sweepInterval = 2 * time.Second

	// stallTimeout gives up on a silent connection when no caller's deadline does.
	stallTimeout = 30 * time.Second

	// longAgo is the TTL of a deleted record: expired even if the clock is set back.
	longAgo = -20 * 365 * 24 * time.Hour
)

// Config describes a database whose table exists.
type Config struct {
	Dialect Dialect
	// Reader serves lookups.
	Reader Querier
	// Reconnect is that of the [Pool]. A database that is never demoted needs none.
	Reconnect func(context.Context)
	// Lanes and Crowd are those of [batch.Limits].
	Lanes, Crowd int
	// Gather is how long a batch waits while many transactions queue. Their claims then share the
	// next one, where each would take a turn from them for a commit of its own.
	Gather time.Duration
	// MaxRecord is the most data that one record may hold.
	MaxRecord int
	// PoolSize is the number of connections that the store shares with the
	// transactions it hands out, or 0 if there is no limit.
	PoolSize int
}

// A Store implements store.Store, store.Lister, store.Transactor and store.Seater.
type Store struct {
	cfg     Config
	writes  *batch.Group[Op]
	txSlots chan struct{} // nil if there is no limit
	queued  atomic.Int32  // how many wait for a slot

	reconnecting sync.Mutex
	reconnected  time.Time

	open    context.Context // ends at Close
	close   context.CancelFunc
	sweeper sync.WaitGroup
}

// Start returns a store, which sweeps expired rows until Close.
func Start(ctx context.Context, cfg Config) (*Store, error) {
	s := &Store{cfg: cfg}
	if _, err := s.get(ctx, cfg.Reader, store.ID{}); err != nil {
		return nil, fmt.Errorf("cannot read the table justonce_records: %w", err)
	}
	s.writes = batch.New(batch.Limits{Size: batchOps, Lanes: cfg.Lanes, Crowd: cfg.Crowd}, s.commit)
	if cfg.PoolSize > 0 {
		s.txSlots = make(chan struct{}, cfg.PoolSize-1)
	}
	s.open, s.close = context.WithCancel(context.Background())
	s.sweeper.Go(s.keepSweeping)
	return s, nil
}

// CannotCreate explains a failure to apply the named schema file.
func CannotCreate(file string, err error) error {
	return fmt.Errorf("cannot create the table justonce_records (grant CREATE, or apply store/sqlstore/schema/%s): %w", file, err)
}

// Close stops the store. Writes under way fail, and may or may not happen.
func (s *Store) Close() error {
	s.close()
	s.writes.Close()
	s.sweeper.Wait()
	return nil
}

// Add implements [store.Store].
func (s *Store) Add(ctx context.Context, id store.ID, w store.Write) (store.Record, error) {
	op, err := s.write(ctx, Op{ID: id, Write: w})
	return op.found, err
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, id store.ID) (store.Record, error) {
	if s.open.Err() != nil {
		return store.Record{}, batch.ErrClosed
	}
	return s.get(ctx, s.cfg.Reader, id)
}

func (s *Store) get(ctx context.Context, q Querier, id store.ID) (store.Record, error) {
	var r store.Record
	if err := ScanRow(ctx, q, s.cfg.Dialect.Statements().Get, []any{id[:]}, (*int64)(&r.Version), &r.Data); err != nil {
		return store.Record{}, err
	}
	return r, nil
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, id store.ID, old store.Version, w store.Write) (bool, error) {
	if old == 0 { // no record has this version, and to an Op it means "add"
		return false, nil
	}
	op, err := s.write(ctx, Op{ID: id, Old: old, Write: w})
	return op.state == written, err
}

// Delete implements [store.Store].
func (s *Store) Delete(ctx context.Context, id store.ID, old store.Version) (bool, error) {
	return s.Swap(ctx, id, old, store.Write{Version: old, TTL: longAgo})
}

func (s *Store) checkSize(w store.Write) error {
	if len(w.Data) > s.cfg.MaxRecord {
		return fmt.Errorf("%w: %d bytes, and the limit is %d", store.ErrTooLarge, len(w.Data), s.cfg.MaxRecord)
	}
	return nil
}

// List implements [store.Lister]. It holds no connection while it yields.
func (s *Store) List(ctx context.Context, pinnedOnly bool) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for after := []byte{}; ; {
			page, err := s.page(ctx, after, pinnedOnly)
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if len(page) < pageRows {
				return
			}
			after = page[pageRows-1].ID[:]
		}
	}
}

func (s *Store) page(ctx context.Context, after []byte, pinnedOnly bool) (page []store.Entry, err error) {
	err = s.cfg.Reader.Query(ctx, func(row Row) error {
		entry, err := ScanEntry(row)
		page = append(page, entry)
		return err
	}, s.cfg.Dialect.Statements().Page, after, !pinnedOnly, pageRows)
	return page, err
}

// ScanEntry reads a row of id, version and data.
func ScanEntry(row Row) (store.Entry, error) {
	var entry store.Entry
	var id []byte
	err := row.Scan(&id, (*int64)(&entry.Version), &entry.Data)
	copy(entry.ID[:], id)
	return entry, err
}

func (s *Store) keepSweeping() {
	var failing bool
	for Sleep(s.open, sweepInterval) == nil {
		err := s.sweep()
		if err != nil && !failing && s.open.Err() == nil {
			slog.Warn("justonce cannot remove expired records, and keeps trying", "error", err)
		}
		failing = err != nil
	}
}

// sweep removes expired rows, a few at a time, until none are left.
func (s *Store) sweep() error {
	for {
		ctx, cancel := context.WithTimeout(s.open, stallTimeout)
		removed, err := s.cfg.Dialect.Sweep(ctx, sweepRows)
		cancel()
		if err != nil && s.react(err) != Contended {
			return err
		}
		if err != nil || removed < sweepRows {
			return nil
		}
	}
}
