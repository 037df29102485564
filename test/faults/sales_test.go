package faults

import (
	"database/sql"
	"strings"

	"github.com/justonce/justonce/internal/testkit/testserver"
)

// A transaction's effect is its row in the table sales, in the store's own database. What the app saw of it may have been rolled back.

// openDatabase returns nil unless the store is a SQL one.
func (c *cluster) openDatabase() *sql.DB {
	var driver, source string
	switch scheme, path, _ := strings.Cut(c.storeURL, ":"); scheme {
	case "sqlite":
		driver, source = "sqlite", path+"?_pragma=busy_timeout(60000)"
	case "postgres":
		driver, source = "pgx", c.storeURL
	case "mysql":
		driver, source = "mysql", testserver.MySQLDSN(c.server)
	default:
		return nil
	}
	db, err := sql.Open(driver, source)
	c.must(err)
	return db
}

func (c *cluster) createSales() (created bool) {
	db := c.openDatabase()
	if db == nil {
		return false
	}
	defer db.Close()
	_, err := db.ExecContext(c.t.Context(), "CREATE TABLE sales (answer VARCHAR(100))")
	c.must(err)
	return true
}

// sales returns the answers that were committed, by submission.
func (c *cluster) sales() map[int][]string {
	db := c.openDatabase()
	if db == nil {
		return nil
	}
	defer db.Close()
	rows, err := db.QueryContext(c.t.Context(), "SELECT answer FROM sales")
	c.must(err)
	defer rows.Close()
	sales := map[int][]string{}
	for rows.Next() {
		var answer string
		c.must(rows.Scan(&answer))
		sales[addressee(answer)] = append(sales[addressee(answer)], answer)
	}
	c.must(rows.Err())
	return sales
}

// checkSales follows the audit, by when each transaction has been answered.
func (s *submission) checkSales(committed []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(committed) > 1:
		s.violate(doubleRun, "it committed %q", committed)
	case len(committed) == 0 || committed[0] != s.answer:
		s.violate(lostAnswer, "it was answered %q, and committed %q", s.answer, committed)
	}
}
