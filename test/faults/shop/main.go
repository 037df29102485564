// Shop is the fault run's program that uses the library. Each step of its checkout is a request to the app, which may tell it to crash.
//
//	shop ADDRESS STORE APP
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/justonce/justonce"
	"github.com/justonce/justonce/internal/command/storeurl"
	"github.com/justonce/justonce/store"
)

func main() {
	if err := serve(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func serve(addr, storeURL, app string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	opened, err := storeurl.Open(ctx, storeURL)
	if err != nil {
		return err
	}
	defer opened.Close()
	guard, err := justonce.New(justonce.Config{
		Store: opened.Store, Namespace: "proxy", Lease: time.Second, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil)),
		Caller: func(r *http.Request) string { return r.Header.Get("X-User-Id") },
	})
	if err != nil {
		return err
	}
	mux, handler := http.NewServeMux(), checkout{app}
	mux.Handle("/checkout", guard.Protect(handler))
	mux.Handle("/resuming", guard.With(justonce.Policy{OnUnknown: justonce.Rerun}).Protect(handler))
	if _, ok := opened.Store.(store.Transactor); ok {
		mux.Handle("/sale", guard.With(justonce.Policy{Transaction: true}).Protect(http.HandlerFunc(handler.sell)))
	}
	failed := make(chan error, 1)
	go func() { failed <- http.ListenAndServe(addr, mux) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return guard.Shutdown(context.Background())
	}
}

type checkout struct{ app string }

// ServeHTTP gives each step the result of the one before, and answers with the last one's.
func (c checkout) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var result string
	for step := range 3 {
		var order string
		next, err := justonce.Step(r.Context(), "step "+strconv.Itoa(step), func(ctx context.Context) (next string, err error) {
			next, order, err = c.call(ctx, http.Header{
				"X-Request-Id": r.Header["X-Request-Id"], "Step": {strconv.Itoa(step)}, "After": {result},
				"Justonce-Work-Id": {justonce.WorkID(ctx)}, "Justonce-Attempt": {strconv.Itoa(justonce.Attempt(ctx))},
			})
			crashIf(order == "in the step")
			return next, err
		})
		crashIf(order == "after the step")
		if result = next; err != nil {
			respond(w, "", err)
			return
		}
	}
	respond(w, result, nil)
}

// sell commits the app's answer together with the record.
func (c checkout) sell(w http.ResponseWriter, r *http.Request) {
	ctx := r.Context()
	answer, _, err := c.call(ctx, http.Header{"X-Request-Id": r.Header["X-Request-Id"]})
	if err == nil {
		switch tx := justonce.Tx[any](ctx).(type) {
		case pgx.Tx:
			_, err = tx.Exec(ctx, "INSERT INTO sales VALUES ($1)", answer)
		case *sql.Tx:
			_, err = tx.ExecContext(ctx, "INSERT INTO sales VALUES (?)", answer)
		}
	}
	respond(w, answer, err)
}

func respond(w http.ResponseWriter, answer string, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, answer)
}

func (c checkout) call(ctx context.Context, header http.Header) (result, order string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.app, nil)
	if err != nil {
		return "", "", err
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return "", "", justonce.NotDone(err)
	} else if err != nil {
		return "", "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests:
		err = justonce.NotDone(errors.New("the app declined"))
	case status != http.StatusCreated:
		err = fmt.Errorf("the app answered %d", status)
	}
	return string(text), response.Header.Get("Crash"), err
}

func crashIf(ordered bool) {
	if ordered {
		os.Exit(1)
	}
}
