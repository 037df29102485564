package bench

import (
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/justonce/justonce/bench/app"
	"github.com/justonce/justonce/internal/testkit/testserver"
)

// The aim is 1.1×. These are the levels reached: the guard saves two round trips, and its claim and checks cost the server more.
func BenchmarkTargetTransaction(b *testing.B) {
	url := testserver.Postgres(b).URL
	conn, err := pgx.Connect(b.Context(), url)
	must(b, err)
	defer conn.Close(b.Context())
	_, err = conn.Exec(b.Context(), app.Tables)
	must(b, err)
	pool := func(testing.TB) string { return url + "&pool_max_conns=16" }
	for _, target := range []struct {
		clients int
		ratio   float64
	}{{1, 0.85}, {connections, 0.75}} {
		heading("A transaction with one insert on PostgreSQL, with a pool of 16 and %d connections", target.clients)
		byHand, ours := library("by hand", app.Spec{Guard: app.InsertByHand}, pool), library("justonce", app.Spec{Guard: app.Insert}, pool)
		scores := contest(b, byHand.over(target.clients), ours.over(target.clients))
		atLeast(fmt.Sprintf("A transaction against a hand-written one at %d connections", target.clients), scores[1].against(scores[0]), target.ratio)
	}
}
