package faults

import (
	"cmp"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/justonce/justonce/internal/testkit/testproxy"
)

var (
	seed    = flag.Uint64("seed", 1, "seed of the faults and the clients")
	answers = flag.Int("answers", 100, "requests that the proxies answer between two faults")
	faults  = flag.Int("faults", 0, "least number of faults on each store; 0 is enough for each kind of the store's")
	limit   = flag.Duration("limit", 0, "stop after this long, even with fewer faults, and check what was sent")
	workers = flag.Int("workers", 0, "keys in use at once on each store; 0 is a light load")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // the ledger only grows
	m.Run()
}

func lightPlan(seed uint64) plan {
	return plan{seed: seed, workers: lightLoad, keys: 1, pause: 300 * time.Millisecond}
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	upgrades, opening := testproxy.HasReleased(), slices.Clip(processFaults)
	if upgrades {
		opening = append(opening, upgrade)
		go func() { _, _ = testproxy.ReleasedBinary() }() // while the stores start; the upgrade reports a failure
	} else {
		t.Log("No upgrades: this clone lacks the commit of the last release.")
	}
	tallies, turns := make([]*tally, len(backends)), make(chan struct{}, max(runtime.NumCPU()/2, 1))
	// All at once, whatever -parallel says, since a run spends much of its time waiting for a fault to end.
	var group sync.WaitGroup
	for i, b := range backends {
		p := lightPlan(*seed*uint64(len(backends)) + uint64(i))
		p.answers, p.faults, p.limit = *answers, cmp.Or(*faults, 2*max(len(b.faults), 3)), *limit
		p.upgrades, p.madeByReleased = upgrades, *seed%2 == 0
		// Each store starts at another kind, so that even the shortest run has them all.
		p.firstFaults = slices.Concat(opening, opening)[3*i%len(opening):][:len(opening)]
		if *workers > 0 {
			p.workers, p.pause, p.turns, p.answers = max(*workers, lightLoad), 3*time.Second, turns, p.answers*b.pace
		}
		group.Go(func() {
			t.Run(b.name, func(t *testing.T) {
				tallies[i] = run(t, b, p)
				for kind, texts := range tallies[i].violations {
					t.Errorf("-seed %d: %s, %d times:\n%s", *seed, kind, len(texts), strings.Join(texts[:min(len(texts), 10)], "\n"))
				}
			})
		})
	}
	group.Wait()
	fmt.Print(table(slices.DeleteFunc(tallies, func(t *tally) bool { return t == nil })...))
}

func TestTheCheckCatchesEachBrokenPromise(t *testing.T) {
	t.Parallel()
	apart := backend{name: "memory", start: func(*cluster) string { return "memory:" }}
	const caller = `caller: "header:X-User-Id"`
	for name, c := range map[string]struct {
		backend  backend
		sabotage []string
		want     violation
		in       []*kind
	}{
		"instances that share no store": {apart, nil, doubleRun, kinds},
		"callers not told apart":        {backends[0], []string{caller, "credentials: []"}, wrongCaller, kinds[:1]},
		"credentials not compared":      {backends[0], []string{caller, caller + ", credentials: []"}, wrongCaller, kinds[:1]},
		"responses too large to store":  {backends[0], []string{"routes:", "defaults: {max_response: 8}\nroutes:"}, lostAnswer, kinds[:1]},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := lightPlan(*seed)
			p.sabotage, p.workers, p.keys, p.pause = c.sabotage, len(c.in), 20, time.Millisecond
			result := run(t, c.backend, p)
			for _, k := range c.in {
				if result.counts[violationRows[c.want].part(k.name)] == 0 {
					t.Errorf("no %s was found with %s:\n%s", c.want, k.name, table(result))
				}
			}
		})
	}
}
