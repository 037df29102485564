package faults

import (
	"math/rand/v2"
	"time"

	"github.com/justonce/justonce/internal/testkit/testserver"
)

func redisSentinel(c *cluster) string {
	group := testserver.RedisSentinel(c.t)
	c.pair = &group.Pair
	return group.URL
}

// redisCluster has three masters, of which one fails over.
func redisCluster(c *cluster) string {
	quick := []string{"--cluster-node-timeout", "3000"}
	nodes := testserver.RedisCluster(c.t, quick...)
	c.pair = nodes.Replicate(nodes.Nodes[0], quick...)
	return nodes.URL
}

var failovers = []fault{
	{name: "planned failover", inject: func(c *cluster, _ *rand.Rand) func() {
		c.pair.FailOver()
		return c.pair.AwaitReplica
	}},
	{name: "primary killed", inject: func(c *cluster, _ *rand.Rand) func() { return killPrimary(c.pair, func() {}) }},
	{name: "replication cut, then primary killed", inject: func(c *cluster, random *rand.Rand) func() {
		mend := testserver.CutReplication(c.pair.Replica)
		time.Sleep(between(random, 200*time.Millisecond, 2*time.Second))
		return killPrimary(c.pair, mend)
	}},
}

// killPrimary returns what waits for the failover, mends the new primary, and brings the old one back as its replica.
func killPrimary(pair *testserver.Pair, mend func()) (heal func()) {
	pair.Master.Kill()
	return func() {
		pair.AwaitPromotion()
		mend()
		pair.Replica.Start()
		pair.AwaitReplica()
	}
}
