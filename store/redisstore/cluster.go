package redisstore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/rueidis"

	"github.com/justonce/justonce/store"
)

const (
	slotCount    = 16384
	maxRedirects = 5
	// mapEvery is the least time between two readings of the slots' owners.
	mapEvery = 200 * time.Millisecond
)

// A cluster sends each op to the node that owns its key. rueidis would too, but
// when it follows a redirect it leaves behind the WAIT that belongs to the write.
type cluster struct {
	store   *Store
	owners  [slotCount]atomic.Pointer[node]
	mapping atomic.Bool

	mu    sync.Mutex // guards nodes
	nodes map[string]*node
}

func slotOf(key string) uint16 {
	command := rueidis.Completed{}.SetSlot(key)
	return command.Slot()
}

func (c *cluster) do(ctx context.Context, sent op) (op, error) {
	owner := &c.owners[slotOf(sent.key)]
	n := owner.Load()
	for range maxRedirects {
		if n == nil {
			c.remapSoon()
			return op{}, rueidis.ErrNoSlot
		}
		o, err := n.ops.Do(ctx, sent)
		if err != nil || o.err != nil && !o.full() {
			c.remapSoon()
		}
		refusal, refused := rueidis.IsRedisErr(o.err)
		if !refused {
			return o, err
		}
		addr, moved := refusal.IsMoved()
		if sent.asking = false; !moved {
			if addr, sent.asking = refusal.IsAsk(); !sent.asking {
				return o, err
			}
		}
		if n = c.find(ctx, addr, sent.key); moved && n != nil {
			owner.Store(n)
		}
	}
	return op{}, fmt.Errorf("the nodes of the Cluster disagree on who has the key %s", sent.key)
}

// find returns the node at addr, which a redirect for key has named, or nil.
func (c *cluster) find(ctx context.Context, addr, key string) *node {
	if c.store.client.Nodes()[addr] == nil {
		c.probe(ctx, key)
	}
	return c.node(addr, c.store.client.Nodes()[addr])
}

// probe has rueidis route a read itself. It learns of a node only when such a command fails or is redirected.
func (c *cluster) probe(ctx context.Context, key string) {
	client := c.store.client
	_ = client.Do(ctx, client.B().Arbitrary("GETRANGE").Keys(key).Args("0", "0").Build())
}

// node returns the node at addr, which now goes through client, or nil without one.
func (c *cluster) node(addr string, client rueidis.Client) *node {
	if client == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.nodes[addr] == nil {
		c.nodes[addr] = c.store.newNode(addr, client)
	}
	c.nodes[addr].reconnect(client)
	return c.nodes[addr]
}

// remapSoon reads the slots' owners again in the background, since a dead node sends no redirect.
func (c *cluster) remapSoon() {
	if c.mapping.Swap(true) {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), lookTimeout)
		defer cancel()
		_ = c.remap(ctx) // the next op to fail tries again
		time.AfterFunc(mapEvery, func() { c.mapping.Store(false) })
	}()
}

// remap takes the slots' owners from the first node that answers.
func (c *cluster) remap(ctx context.Context) error {
	type answer struct {
		from   string
		ranges []rueidis.RedisMessage
		err    error
	}
	clients := c.store.client.Nodes()
	answers := make(chan answer, len(clients))
	for addr, client := range clients {
		go func() {
			ranges, err := client.Do(ctx, client.B().Arbitrary("CLUSTER", "SLOTS").Build()).ToArray()
			answers <- answer{addr, ranges, err}
		}()
	}
	err := rueidis.ErrNoSlot
	for range clients {
		a := <-answers
		if len(a.ranges) > 0 {
			return c.assign(a.ranges, a.from, clients)
		}
		err = cmp.Or(a.err, err)
	}
	return err
}

// assign takes a node's answer to CLUSTER SLOTS. It fails if that names an owner for which there is no client yet.
func (c *cluster) assign(ranges []rueidis.RedisMessage, from string, clients map[string]rueidis.Client) (err error) {
	for _, r := range ranges {
		first, last, addr := parseRange(r, from)
		n := c.node(addr, clients[addr])
		for slot := first; slot <= last; slot++ {
			c.owners[slot].Store(n)
		}
		if n == nil {
			err = fmt.Errorf("there is no connection yet to %q, which owns some of the Cluster's slots", addr)
		}
	}
	if err != nil {
		id, _ := c.randomID(nil)
		go c.probe(context.Background(), keyOf(id)) // rueidis learns nothing from a command that its caller gave up on
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.nodes, func(addr string, _ *node) bool { return clients[addr] == nil })
	return err
}

// parseRange reads [FIRST, LAST, [HOST, PORT, …], …]. No host means that of the node that sent it.
func parseRange(r rueidis.RedisMessage, from string) (first, last int64, addr string) {
	parts, _ := r.ToArray()
	if len(parts) < 3 {
		return 0, -1, ""
	}
	first, _ = parts[0].AsInt64()
	last, _ = parts[1].AsInt64()
	if owner, _ := parts[2].ToArray(); len(owner) >= 2 {
		host, _ := owner[0].ToString()
		port, _ := owner[1].AsInt64()
		fromHost, _, _ := net.SplitHostPort(from)
		addr = net.JoinHostPort(cmp.Or(host, fromHost), strconv.FormatInt(port, 10))
	}
	return max(first, 0), min(last, slotCount-1), addr
}

// primaries returns the nodes that own a slot.
func (c *cluster) primaries() []*node {
	var nodes []*node
	for slot := range c.owners {
		if n := c.owners[slot].Load(); n != nil && (slot == 0 || n != c.owners[slot-1].Load()) && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// seek calls key until it returns one that n owns. It gives up in the end, since n may own none.
func (c *cluster) seek(n *node, key func() string) (found bool) {
	for range 8 * slotCount {
		if c.owners[slotOf(key())].Load() == n {
			return true
		}
	}
	return false
}

// randomID returns one that n owns, or with no node one that has no owner.
func (c *cluster) randomID(n *node) (id store.ID, found bool) {
	found = c.seek(n, func() string { id = store.RandomID(); return keyOf(id) })
	return id, found
}

// shards returns a random ID on each primary.
func (c *cluster) shards() map[string]store.ID {
	ids := map[string]store.ID{}
	for _, n := range c.primaries() {
		if id, found := c.randomID(n); found {
			ids[n.name] = id
		}
	}
	return ids
}
