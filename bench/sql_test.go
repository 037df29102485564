package bench

import (
	"testing"

	"github.com/justonce/justonce/bench/app"
	"github.com/justonce/justonce/internal/testkit/testserver"
)

// The aim is 1×. These are the levels reached: a claim that outlasts a crash takes a commit
// of its own, and database/sql sends each statement of the guard's apart.
func BenchmarkTargetDoTx(b *testing.B) {
	mariaDB := testserver.MySQL(b).URL + "?pool_max_conns=16"
	for _, target := range []struct {
		name  string
		store emptyStore
		ratio float64
	}{
		{"SQLite", sqlite, 0.5},
		{"MariaDB", func(testing.TB) string { return mariaDB }, 0.35},
	} {
		heading("DoTx with one insert on %s", target.name)
		scores := contest(b, library("by hand", app.Spec{Guard: app.SQLInsertByHand}, target.store), library("justonce", app.Spec{Guard: app.SQLInsert}, target.store))
		atLeast("DoTx against a hand-written transaction on "+target.name, scores[1].against(scores[0]), target.ratio)
	}
}

func BenchmarkTargetMariaDBRecords(b *testing.B) {
	heading("New requests on a MariaDB with 1 GB of buffer pool and of log, which holds records while they expire")
	// The default pool of 128 MB holds too few of them, and each claim then reads a page from disk.
	mariaDB := func(tb testing.TB) string {
		return testserver.MySQL(tb, "--innodb-buffer-pool-size=1G", "--innodb-log-file-size=1G").URL
	}
	scores := contest(b, library("empty", onNetHTTP, mariaDB), library("1,000,000 records", app.Spec{Guard: app.Justonce, Holding: 1_000_000}, mariaDB))
	atLeast("MariaDB with 1,000,000 records against empty", scores[1].against(scores[0]), 0.9)
}
