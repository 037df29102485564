package sqlcore

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync/atomic"
	"time"

	"github.com/justonce/justonce/store"
)

// pgSync makes the current transaction's commit wait for the disk.
const pgSync = `CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`

// pgApply is a whole batch in one statement, so one round trip and one commit,
// with no lock held while the server waits for this process.
//
// It skips a row that it finds locked. Only a row with an xmax can be, so the others are spared a lock
// of their own. It waits briefly for a row that is locked or inserted after it has looked, and that
// operation is asked again. The clock is clock_timestamp(), because now() stands still during a wait.
// It returns the operations that were not written. If $7 names the table, it adds its size under an empty id.
//
// The commit is synced even where the server's default is not to wait for the disk.
//
// The subquery around $2 hides the batch's size. Knowing that a batch is small, the
// server would plan it afresh each time, which takes longer than running it.
const pgApply = `
WITH op AS MATERIALIZED (
  SELECT op.*, r.tid, r.version AS stored, CASE WHEN r.version <> op.old THEN r.data END AS stored_data, coalesce(r.live, 0) AS live,
         CASE WHEN r.live = op.old THEN r.xmax = 0 OR EXISTS (
           SELECT FROM justonce_records WHERE ctid = r.tid AND version = r.version FOR UPDATE SKIP LOCKED
         ) END AS replaceable
  FROM (
    SELECT unnest($1::bytea[]), unnest((SELECT $2::int8[])), unnest($3::int8[]), unnest($4::int8[]), unnest($5::bool[]), unnest($6::bytea[])
  ) op (id, old, version, ttl, evictable, data)
  LEFT JOIN LATERAL (
    SELECT ctid AS tid, xmax, version, data, CASE WHEN expires > clock_timestamp() THEN version ELSE 0 END AS live
    FROM justonce_records WHERE id = op.id OFFSET 0
  ) r ON true
  WHERE (SELECT concat(set_config('lock_timeout', '250ms', true), ` + pgSync + `)) IS NOT NULL
), updated AS (
  UPDATE justonce_records r
  SET version = op.version, evictable = op.evictable, data = op.data,
      expires = clock_timestamp() + op.ttl * interval '1 microsecond'
  FROM op WHERE op.replaceable AND r.ctid = op.tid AND r.id = op.id AND r.version = op.stored
  RETURNING r.id
), inserted AS (
  INSERT INTO justonce_records (id, version, evictable, data, expires)
  SELECT id, version, evictable, data, clock_timestamp() + ttl * interval '1 microsecond'
  FROM op WHERE tid IS NULL AND old = 0
  ON CONFLICT (id) DO NOTHING
  RETURNING id
)
SELECT id, live, CASE WHEN live <> 0 THEN stored_data END
FROM op WHERE id NOT IN (SELECT id FROM updated UNION ALL SELECT id FROM inserted)
UNION ALL SELECT '', pg_relation_size($7::text::regclass), NULL WHERE $7::text <> ''`

// pgSwapAlone is the usual end of a batch of one swap, in a statement that takes the server far less to start.
const pgSwapAlone = `
UPDATE justonce_records
SET version = $1::int8, data = $2::bytea, expires = clock_timestamp() + $3::int8 * interval '1 microsecond', evictable = $4::bool
WHERE id = $5::bytea AND version = $6::int8 AND EXISTS (
  SELECT FROM justonce_records WHERE id = $5::bytea AND version = $6::int8 AND expires > clock_timestamp() FOR UPDATE SKIP LOCKED
) AND (SELECT concat(` + pgSync + `)) IS NOT NULL`

// pgSweep repeats its condition outside, to spare a row that was claimed again.
const pgSweep = `
DELETE FROM justonce_records
WHERE ctid = ANY (ARRAY (
  SELECT ctid FROM justonce_records WHERE expires <= now() ORDER BY expires LIMIT $1::int8 FOR UPDATE SKIP LOCKED
)) AND expires <= now()`

// measureEvery spares most batches of a busy store the look at the table's size, which takes several system calls.
const measureEvery = 10 * time.Millisecond

type postgres struct {
	pool Pool
	// table has its schema, since a handler may change the search path.
	table   string
	texts   atomic.Pointer[pgTexts]
	started time.Time
	// measureAt is when to look at the table's size again, as time since started.
	measureAt atomic.Int64
	pgTxTexts
}

// onTable returns text with the table's full name.
func (pg *postgres) onTable(text string) string {
	return strings.ReplaceAll(text, "justonce_records", pg.table)
}

// pgTexts are the statements for one size of table. The server keeps a prepared
// statement's plan, and one made for a small table scans all of it for as long as
// it is kept. So whenever the size changes fourfold, the texts change too.
type pgTexts struct {
	Statements
	apply, swapAlone, sweep string
	sizeClass, edition      int
}

func (pg *postgres) newTexts(sizeClass, edition int) *pgTexts {
	tagged := func(text string) string { return fmt.Sprintf("/* justonce %d */ %s", edition, pg.onTable(text)) }
	return &pgTexts{
		sizeClass: sizeClass, edition: edition,
		apply: tagged(pgApply), swapAlone: tagged(pgSwapAlone), sweep: tagged(pgSweep),
		Statements: Statements{
			Get:  tagged(`SELECT version, data FROM justonce_records WHERE id = $1::bytea AND expires > clock_timestamp()`),
			Swap: pg.onTable(pgSwap),
			Page: tagged(`SELECT id, version, data FROM justonce_records
				WHERE id > $1::bytea AND ($2::bool OR NOT evictable) AND expires > clock_timestamp() ORDER BY id LIMIT $3::int8`),
		},
	}
}

// NewPostgres returns a store on a PostgreSQL pool of poolSize connections.
func NewPostgres(ctx context.Context, pool Pool, poolSize int) (_ *Store, err error) {
	pg := &postgres{pool: pool, started: time.Now()}
	if pg.table, err = ensurePGTable(ctx, pool); err != nil {
		return nil, err
	}
	var role string
	if err := ScanRow(ctx, pool, `SELECT quote_literal(current_setting('role'))`, nil, &role); err != nil {
		return nil, err
	}
	pg.pgTxTexts = pgTxTexts{claim: pg.onTable(pgClaim), settling: pg.onTable(pgSettle), takeBack: fmt.Sprintf(pgTakeBack, role)}
	pg.texts.Store(pg.newTexts(0, 0))
	return Start(ctx, Config{
		Dialect: pg, Reader: pool, Reconnect: pool.Reconnect, Lanes: 2, Crowd: 32, MaxRecord: MaxRecord, PoolSize: poolSize,
	})
}

func (pg *postgres) Statements() *Statements { return &pg.texts.Load().Statements }

func (pg *postgres) Apply(ctx context.Context, ops []*Op) error {
	texts := pg.texts.Load()
	if op := ops[0]; len(ops) == 1 && op.Old != 0 {
		if swapped, err := pg.pool.Exec(ctx, texts.swapAlone, op.swapArgs()...); err != nil {
			return err
		} else if swapped == 1 {
			op.Written()
			return nil
		}
	}
	var measured string
	if now := time.Since(pg.started); now >= time.Duration(pg.measureAt.Load()) {
		measured = pg.table
		pg.measureAt.Store(int64(now + measureEvery))
	}
	unwritten := map[string]store.Record{}
	err := pg.pool.Query(ctx, func(row Row) error {
		var id []byte
		var r store.Record
		err := row.Scan(&id, (*int64)(&r.Version), &r.Data)
		unwritten[string(id)] = r
		return err
	}, texts.apply, append(pgColumns(ops), measured)...)
	if err != nil {
		return err
	}
	for _, op := range ops {
		if current, ok := unwritten[string(op.ID[:])]; ok {
			op.Saw(current)
		} else {
			op.Written()
		}
	}
	tableBytes := uint64(unwritten[""].Version)
	if class := bits.Len64(tableBytes>>15) / 2; measured != "" && class != texts.sizeClass {
		pg.texts.CompareAndSwap(texts, pg.newTexts(class, texts.edition+1))
	}
	return nil
}

func pgColumns(ops []*Op) []any {
	n := len(ops)
	ids, data, evictable := make([][]byte, n), make([][]byte, n), make([]bool, n)
	olds, versions, ttls := make([]int64, n), make([]int64, n), make([]int64, n)
	for i, op := range ops {
		ids[i], data[i], evictable[i] = op.ID[:], op.Bytes(), op.Evictable
		olds[i], versions[i], ttls[i] = int64(op.Old), int64(op.Version), op.Micros()
	}
	return []any{ids, olds, versions, ttls, evictable, data}
}

func (pg *postgres) Sweep(ctx context.Context, limit int) (int64, error) {
	return pg.pool.Exec(ctx, pg.texts.Load().sweep, limit)
}

func (*postgres) Classify(err error) Fault {
	switch sqlState(err) {
	case "40001", "40P01", "55P03": // serialization failure, deadlock, lock timeout
		return Contended
	case "25006":
		return Demoted
	case "53100":
		// With no room for its log the server panics instead, perhaps in mid-commit.
		if strings.HasPrefix(err.Error(), "ERROR") {
			return Full
		}
	}
	return Uncertain
}

// sqlState returns the code of an error from a PostgreSQL server, or "".
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if err != nil && errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}
