package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/justonce/justonce/internal/library/sqlcore"
)

// Begin takes the write lock at once. A transaction that read first would fail
// at its first write if anybody had written in between.
func (l *sqlite) Begin(ctx context.Context) (sqlcore.Tx, error) {
	var conn *sql.Conn
	err := whileBusy(ctx, func() (err error) {
		conn, err = l.app.Conn(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	var tx *sql.Tx
	err = l.turn.take(ctx, func() error {
		tx, err = beginLocked(context.WithoutCancel(ctx), conn)
		return err
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &transaction{querier: querier{tx}, conn: conn, tx: tx, abort: func() {}, ended: l.turn.release}, nil
}

// beginLocked makes one try at a synced transaction that holds the write lock.
func beginLocked(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	const full = 2
	var timeout, synchronous int
	// One SELECT from both pragmas' tables would take several times as long.
	err := errors.Join(conn.QueryRowContext(ctx, `PRAGMA busy_timeout`).Scan(&timeout), conn.QueryRowContext(ctx, `PRAGMA synchronous`).Scan(&synchronous))
	if err != nil {
		return nil, err
	}
	defer func() { _, _ = conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA busy_timeout = %d`, timeout)) }()
	if _, err := conn.ExecContext(ctx, fmt.Sprintf(`PRAGMA busy_timeout = 0; PRAGMA synchronous = %d`, max(synchronous, full))); err != nil {
		return nil, err
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	// database/sql cannot ask for BEGIN IMMEDIATE, but any write takes the lock.
	if _, err := tx.ExecContext(ctx, `DELETE FROM justonce_records WHERE 0; `+setMark); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

func (*sqlite) Marked(ctx context.Context, tx sqlcore.Querier) (bool, error) {
	_, err := tx.Exec(ctx, dropMark)
	if err != nil && strings.Contains(err.Error(), "no such savepoint") { // it has no code of its own
		return false, nil
	}
	return err == nil, err
}
