package app

import (
	"context"
	"database/sql"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/bench/load"
	"github.com/justonce/justonce/store"
	"github.com/justonce/justonce/store/sqlstore"
)

// withTables returns the database of a store on SQLite or MariaDB, so that both contenders connect alike.
func withTables(s store.Store) (*sql.DB, error) {
	db := s.(*sqlstore.Store).DB()
	_, ordersErr := db.Exec(`CREATE TABLE IF NOT EXISTS orders (body text NOT NULL)`)
	_, keysErr := db.Exec(`CREATE TABLE IF NOT EXISTS idempotency_keys (id varchar(64) PRIMARY KEY, response blob)`)
	return db, errors.Join(ordersErr, keysErr)
}

// An insertion adds an order's row in a transaction.
type insertion func(ctx context.Context, tx *sql.Tx, order string) (reply string, err error)

func (a *app) withKeyAndOrder(once func(ctx context.Context, key, order string, insert insertion) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		order, err := io.ReadAll(r.Body)
		if err == nil {
			err = once(r.Context(), r.Header.Get("X-Idempotency-Key"), string(order), func(ctx context.Context, tx *sql.Tx, order string) (string, error) {
				a.work(r.Header.Get(load.NumberHeader))
				_, err := tx.ExecContext(ctx, `INSERT INTO orders (body) VALUES (?)`, order)
				return Order, err
			})
		}
		answerOrFail(w, err)
	})
}

func (a *app) insertWithDoTx(ctx context.Context, key, order string, insert insertion) error {
	_, err := justonce.DoTx(ctx, a.guard, key, order, insert)
	return err
}

// sqlInsertByHand is [app.insertByHand] for these databases.
func (a *app) sqlInsertByHand() http.Handler {
	addKey := `INSERT IGNORE INTO idempotency_keys (id) VALUES (?)`
	if strings.HasPrefix(a.Store, "sqlite:") {
		addKey = `INSERT OR IGNORE INTO idempotency_keys (id) VALUES (?)`
		a.db.SetMaxOpenConns(1) // writers then queue, where they would poll for the lock
	}
	return a.withKeyAndOrder(func(ctx context.Context, key, order string, insert insertion) error {
		tx, err := a.db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		added, err := tx.ExecContext(ctx, addKey, key)
		if err != nil {
			return err
		}
		if rows, err := added.RowsAffected(); err != nil || rows == 0 {
			return err
		}
		reply, err := insert(ctx, tx, order)
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE idempotency_keys SET response = ? WHERE id = ?`, reply, key); err != nil {
			return err
		}
		return tx.Commit()
	})
}
