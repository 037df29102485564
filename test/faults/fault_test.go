package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// A fault breaks something, and returns what mends it.
type fault struct {
	name   string
	inject func(*cluster, *rand.Rand) (heal func())
	// leads means that it needs work to be running, so it goes before a fault of the store. One that comes alone never meets one.
	leads, alone bool
}

// pastStoreTimeout is longer than a proxy waits for the store.
const pastStoreTimeout = 2200 * time.Millisecond

var linkFaults = []fault{
	{name: "store cut off", inject: onLinks(0, func(l link, _ *rand.Rand) func() { return l.cut() })},
	{name: "store's replies lost", inject: onLinks(pastStoreTimeout, func(l link, _ *rand.Rand) func() {
		return l.poison("timeout", "downstream", object{"timeout": 0})
	})},
	{name: "store slowed", inject: onLinks(0, func(l link, random *rand.Rand) func() {
		return l.poison("latency", []string{"upstream", "downstream"}[random.IntN(2)], object{"latency": 150, "jitter": 140})
	})},
	{name: "writes arrive after their timeout", inject: onLinks(pastStoreTimeout, func(l link, _ *rand.Rand) func() {
		return l.poison("latency", "upstream", object{"latency": pastStoreTimeout.Milliseconds()})
	})},
}

// onLinks breaks one proxy's link, or all, for at least d.
func onLinks(d time.Duration, inject func(link, *rand.Rand) func()) func(*cluster, *rand.Rand) func() {
	return func(c *cluster, random *rand.Rand) func() {
		links := c.links
		if random.IntN(2) == 0 {
			links = links[random.IntN(proxyCount):][:1]
		}
		var heals []func()
		for _, l := range links {
			heals = append(heals, inject(l, random))
		}
		time.Sleep(d)
		return func() {
			for _, heal := range heals {
				heal()
			}
		}
	}
}

var serverFaults = []fault{
	{name: "store killed", inject: func(c *cluster, _ *rand.Rand) func() {
		c.server.Kill()
		return c.server.Start
	}},
	// Each of these servers gives up when it cannot write its log, so it is restarted.
	{name: "disk full", inject: func(c *cluster, _ *rand.Rand) func() {
		c.server.LimitFileSize(0)
		return func() { c.server.Kill(); c.server.Start() }
	}},
}

var fileFaults = []fault{
	// The limit falls within the write-ahead log, so a write may be torn.
	{name: "disk full", inject: func(c *cluster, random *rand.Rand) func() {
		limitAll := func(size int) {
			for _, in := range slices.Concat(c.proxies, c.shops) {
				if !in.down {
					in.LimitFileSize(size)
				}
			}
		}
		c.logGaps.Add(1)
		limitAll(random.IntN(64 << 10))
		return func() { limitAll(-1); c.logGaps.Add(1) }
	}},
}

// A deck deals faults in random order, each once before any comes again.
type deck struct{ all, left []fault }

func (d *deck) deal(random *rand.Rand) fault {
	if len(d.left) == 0 {
		for _, i := range random.Perm(len(d.all)) {
			d.left = append(d.left, d.all[i])
		}
	}
	next := d.left[0]
	d.left = d.left[1:]
	return next
}

// An episode is one fault, or two that overlap.
type episode struct {
	name  string
	ended time.Time
}

// endure injects the faults one upon another. It heals that of the store first, since an instance cannot start without it.
func (c *cluster) endure(random *rand.Rand, ofStore, ofProcess *fault) episode {
	var healStore, healProcess func()
	inject := func(f *fault, heal *func()) {
		if *heal = func() {}; f != nil {
			*heal = f.inject(c, random)
			time.Sleep(between(random, 50*time.Millisecond, 400*time.Millisecond))
		}
	}
	if ofProcess != nil && ofProcess.leads {
		inject(ofProcess, &healProcess)
		inject(ofStore, &healStore)
	} else {
		inject(ofStore, &healStore)
		inject(ofProcess, &healProcess)
	}
	healStore()
	healProcess()
	e := episode{cmp.Or(ofProcess, ofStore).name, time.Now()}
	if ofStore != nil && ofProcess != nil {
		e.name += ", with a fault of the store"
	}
	c.awaitRecovery()
	return e
}
