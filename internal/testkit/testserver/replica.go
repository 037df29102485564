package testserver

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// SentinelMaster is the name under which [RedisSentinel] watches its master.
const SentinelMaster = "main"

// A Pair is a Redis master and its replica.
type Pair struct {
	Master, Replica *Server

	// failOver asks for a planned failover.
	failOver func()
	// elected, if set, reports whether those who carry out a failover have taken the replica for the master.
	elected func() bool
	// awaitKnown waits until those who would carry out a failover know the pair as it is.
	awaitKnown func()
}

// RedisReplica starts a replica of master, with any further arguments, and waits until it follows.
func RedisReplica(master *Server, args ...string) *Server {
	master.tb.Helper()
	replica := Redis(master.tb, args...)
	RedisDo(master.tb, replica.Addr, "REPLICAOF", "127.0.0.1", Port(master.Addr))
	awaitReplication(master, replica)
	return replica
}

// A Sentinel is a [Pair] and the sentinel that watches it.
type Sentinel struct {
	URL      string
	Sentinel *Server
	Pair
}

// RedisSentinel starts a group that fails over a few seconds after its master dies.
func RedisSentinel(tb testing.TB) *Sentinel {
	tb.Helper()
	master := Redis(tb)
	replica := RedisReplica(master)
	sentinel := newRedis(tb, fmt.Sprintf(`sentinel monitor %[1]s 127.0.0.1 %[2]s 1
sentinel down-after-milliseconds %[1]s 3000
sentinel failover-timeout %[1]s 10000
`, SentinelMaster, Port(master.Addr)), "--sentinel")
	sentinel.Start()
	// Otherwise an old master goes undemoted for up to 20 s.
	RedisDo(tb, sentinel.Addr, "SENTINEL", "DEBUG", "info-period", "1000", "publish-period", "500")

	s := &Sentinel{sentinel.URL + "?master_set=" + SentinelMaster, sentinel, Pair{Master: master, Replica: replica}}
	s.failOver = func() {
		Eventually(tb, "the Sentinel to agree", func() error { return expectLine(sentinel.Addr, "SENTINEL FAILOVER "+SentinelMaster, "+OK") })
	}
	s.elected = func() bool {
		return strings.Contains(RedisDo(tb, sentinel.Addr, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", SentinelMaster), " "+Port(s.Replica.Addr)+"]")
	}
	s.awaitKnown = func() {
		for _, want := range []string{"name:" + s.Replica.Addr, "master-link-status:ok", "flags:slave "} {
			awaitReply(tb, sentinel.Addr, want, "SENTINEL", "REPLICAS", SentinelMaster)
		}
	}
	s.AwaitReplica()
	return s
}

// Replicate gives one of the Cluster's masters a replica, with any further arguments.
func (c *Cluster) Replicate(master *Server, args ...string) *Pair {
	tb := master.tb
	tb.Helper()
	p := &Pair{Master: master, Replica: clusterNode(tb, c.Nodes, args...)}
	awaitReply(tb, p.Replica.Addr, "cluster_state:ok", "CLUSTER", "INFO")
	Eventually(tb, "the replica to know its master", func() error {
		return expectLine(p.Replica.Addr, "CLUSTER REPLICATE "+RedisDo(tb, master.Addr, "CLUSTER", "MYID"), "+OK")
	})
	c.Nodes = append(c.Nodes, p.Replica)
	p.failOver = func() { RedisDo(tb, p.Replica.Addr, "CLUSTER", "FAILOVER") }
	p.awaitKnown = func() {
		id := RedisDo(tb, p.Master.Addr, "CLUSTER", "MYID")
		for _, node := range c.Nodes {
			awaitReply(tb, node.Addr, "slave "+id, "CLUSTER", "NODES")
			awaitReply(tb, node.Addr, "cluster_state:ok", "CLUSTER", "INFO")
		}
	}
	p.AwaitReplica()
	return p
}

// AwaitReplica waits until the replica has every write that the master has taken, and could take its place.
func (p *Pair) AwaitReplica() {
	p.Master.tb.Helper()
	awaitReplication(p.Master, p.Replica)
	p.awaitKnown()
}

// FailOver makes a planned failover, and returns once the replica is the master.
func (p *Pair) FailOver() {
	p.Master.tb.Helper()
	Eventually(p.Master.tb, "a planned failover", func() error {
		p.failOver()
		// A Cluster gives up on one after 5 s, and a Sentinel may undo one that it has begun.
		for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
			if reply, _ := askRedis(p.Master.tb, p.Replica.Addr, "INFO", "replication"); strings.Contains(reply, "role:master") && (p.elected == nil || p.elected()) {
				return nil
			}
		}
		return fmt.Errorf("%s is still the replica", p.Replica.Addr)
	})
	p.AwaitPromotion()
}

// AwaitPromotion waits until the replica is the master, and swaps their names.
func (p *Pair) AwaitPromotion() {
	p.Master.tb.Helper()
	awaitReply(p.Master.tb, p.Replica.Addr, "role:master", "INFO", "replication")
	p.Master, p.Replica = p.Replica, p.Master
}

// CutReplication hangs up on a replica, and keeps it from connecting again until mend is called.
func CutReplication(replica *Server) (mend func()) {
	tb := replica.tb
	tb.Helper()
	RedisDo(tb, replica.Addr, "CONFIG", "SET", "masteruser", "nobody", "masterauth", "wrong")
	RedisDo(tb, replica.Addr, "CLIENT", "KILL", "TYPE", "master")
	return func() {
		awaitReply(tb, replica.Addr, "OK", "CONFIG", "SET", "masteruser", "", "masterauth", "")
		awaitReply(tb, replica.Addr, "OK", "CONFIG", "REWRITE") // a Sentinel may have saved the wrong ones
	}
}

// awaitReplication waits until replica has every write that master has taken.
func awaitReplication(master, replica *Server) {
	tb := master.tb
	tb.Helper()
	offset := func(s *Server) (n int) {
		_, rest, _ := strings.Cut(awaitReply(tb, s.Addr, "role:", "INFO", "replication"), "master_repl_offset:")
		_, _ = fmt.Sscan(rest, &n) // without one it has nothing
		return n
	}
	awaitReply(tb, replica.Addr, "master_link_status:up", "INFO", "replication")
	awaitReply(tb, master.Addr, "port="+Port(replica.Addr)+",state=online", "INFO", "replication")
	want := offset(master)
	Eventually(tb, "the replica to catch up", func() error {
		if got := offset(replica); got < want {
			return fmt.Errorf("it is at %d of %d", got, want)
		}
		return nil
	})
}
