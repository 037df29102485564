package faults

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/justonce/justonce/internal/testkit/testserver"
)

// A plan says how much one run does, at least.
type plan struct {
	seed             uint64
	requests, faults int
	// limit, if set, ends the faults and the requests early. The audit follows.
	limit time.Duration
	// workers is the number of keys in use at once, and pause is what each takes between two.
	workers int
	pause   time.Duration
	// keys is the least that each worker uses.
	keys int
	// firstFaults are those of processes that come before the random ones.
	firstFaults []fault
	// upgrades adds that fault. madeByReleased also has 0.1.0 set the store up.
	upgrades, madeByReleased bool
	// sabotage holds pairs of a text in the config and what replaces it.
	sabotage []string
}

// run keeps clients busy on a cluster while it is broken and mended, and then checks every submission.
func run(t *testing.T, b backend, p plan) *tally {
	c := startCluster(t, b, p)
	result, started := newTally(b.name), time.Now()

	var group sync.WaitGroup
	var enough atomic.Bool
	stop := func() { enough.Store(true); group.Wait() }
	t.Cleanup(stop)
	for i := range p.workers {
		group.Go(func() {
			w := worker{cluster: c, kind: kindOf(i), random: rand.New(rand.NewPCG(p.seed, uint64(i)+1))}
			for n := 0; n < p.keys || !enough.Load(); n++ {
				w.useKey(fmt.Sprintf("key-%d-%d", i, n))
				time.Sleep(p.pause)
			}
		})
	}
	episodes := c.torment(b, p, result)
	stop()

	c.restartInOrder()
	c.audit(p, episodes, result)
	result.add(requestsRow, int(c.requests.Load()))
	result.add(answersRow, int(c.answers.Load()))
	result.took = time.Since(started)
	return result
}

// torment spreads the plan's faults over its requests. Half of the time a fault of
// the store and one of a process come together, which is what it takes to lose a result.
func (c *cluster) torment(b backend, p plan, result *tally) (episodes []episode) {
	random, started := rand.New(rand.NewPCG(p.seed, 0)), time.Now()
	storeDeck, processDeck := deck{all: b.faults}, deck{all: processFaults, left: p.firstFaults}
	if p.upgrades {
		processDeck.all = append(slices.Clip(processFaults), upgrade)
	}
	c.awaitRecovery()
	for injected := 0; ; injected += 2 {
		// Only answers count towards the plan, so that a run of refusals proves nothing.
		share := float64(injected+1) / float64(p.faults+1)
		c.awaitAnswers(func(answers int64) bool {
			return float64(answers) >= share*float64(p.requests) || p.limit > 0 && time.Since(started).Seconds() >= share*p.limit.Seconds()
		})
		if injected >= p.faults || p.limit > 0 && time.Since(started) >= p.limit {
			return episodes
		}
		ofStore, ofProcess := storeDeck.deal(random), processDeck.deal(random)
		if random.IntN(2) == 0 && !ofProcess.alone {
			episodes = append(episodes, c.endure(random, &ofStore, &ofProcess))
		} else {
			episodes = append(episodes, c.endure(random, &ofStore, nil), c.endure(random, nil, &ofProcess))
		}
		result.add(faultsRow.part(ofStore.name), 1)
		result.add(faultsRow.part(ofProcess.name), 1)
	}
}

// awaitRecovery waits for enough answers to show that the proxies serve again.
func (c *cluster) awaitRecovery() {
	want := c.proxied.Load() + 50
	c.awaitAnswers(func(answers int64) bool { return answers >= want })
}

// awaitAnswers fails the test if the proxies stop answering before there have been enough.
func (c *cluster) awaitAnswers(enough func(answers int64) bool) {
	for had := c.proxied.Load(); !enough(had); had = c.proxied.Load() {
		testserver.Eventually(c.t, "the cluster to answer", func() error {
			if c.proxied.Load() == had {
				return fmt.Errorf("it has stopped at %d answers", had)
			}
			return nil
		})
	}
}
