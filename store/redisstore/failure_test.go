package redisstore_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/rueidis"

	"github.com/justonce/justonce/internal/testkit/testserver"
	"github.com/justonce/justonce/internal/testkit/testserver/storefault"
	"github.com/justonce/justonce/store"
	"github.com/justonce/justonce/store/redisstore"
	"github.com/justonce/justonce/store/storetest"
)

func TestCallersLeaveASilentServer(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	storefault.CallersLeave(t, open(t, at(server.Addr)), server)
}

func TestCallersLeaveASilentCluster(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisCluster(t, "--cluster-node-timeout", "600000")
	storefault.CallersLeave(t, open(t, at(cluster.Nodes[0].Addr)), cluster.Nodes...)
}

func TestRecordsSurviveACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := testserver.Redis(t)
	s := open(t, at(server.Addr))
	id, claim := storetest.Put(t, s, "claim")
	server.Kill()
	if _, err := s.Get(t.Context(), id); err == nil { // a read that rueidis retried would never return
		t.Error("Get succeeded without a server")
	}
	server.Start()
	settleEventually(t, s, id, claim)
}

// settleEventually waits for s to work again, and checks that it has kept a claim.
func settleEventually(t *testing.T, s store.Store, id store.ID, claim store.Write) {
	t.Helper()
	testserver.Eventually(t, "the store to take writes", func() (err error) {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		for i := 0; i < 100 && err == nil; i++ { // enough to try each of the client's connections
			_, err = s.Add(ctx, storetest.NewID(), claim)
		}
		return err
	})
	result := storetest.NewWrite("result")
	if swapped, err := s.Swap(t.Context(), id, claim.Version, result); !swapped || err != nil {
		t.Fatalf("Swap = %v, %v", swapped, err)
	}
	storetest.Holds(t, s, id, result)
}

func TestRecordsSurviveASentinelFailover(t *testing.T) {
	for name, fail := range map[string]func(*testserver.Server){
		"crashed master": (*testserver.Server).Kill,
		"silent master":  (*testserver.Server).Freeze,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group := testserver.RedisSentinel(t)
			s := open(t, throughSentinel(group))
			id, claim := storetest.Put(t, s, "claim")
			fail(group.Master)
			settleEventually(t, s, id, claim)
		})
	}
}

func TestRecordsSurviveAClusterFailover(t *testing.T) {
	t.Parallel()
	quick := []string{"--cluster-node-timeout", "3000"}
	cluster := testserver.RedisCluster(t, quick...)
	cluster.Replicate(cluster.Nodes[0], quick...)
	option := rueidis.ClientOption{InitAddress: []string{cluster.Nodes[0].Addr, cluster.Nodes[1].Addr}}
	before := open(t, option)
	written := map[store.ID]store.Write{}
	for range 100 {
		id, w := storetest.Put(t, before, "claim")
		written[id] = w
	}
	listsAll := func(s store.Lister) error {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		count := 0
		for entry, err := range s.List(ctx, false) {
			if count++; err != nil || entry.Version != written[entry.ID].Version {
				return fmt.Errorf("List yielded %v, %w", entry, err)
			}
		}
		if count != len(written) {
			return fmt.Errorf("List yielded %d of %d records", count, len(written))
		}
		return nil
	}
	if err := listsAll(before); err != nil {
		t.Fatal(err)
	}
	cluster.Nodes[0].Kill()

	// Redis 8 lists a replica that has just joined as loading, so the client has not heard of the new master.
	testserver.Eventually(t, "the failover", func() error {
		for id := range written {
			if _, err := before.Get(t.Context(), id); err != nil {
				return err
			}
		}
		return listsAll(before)
	})
	testserver.Eventually(t, "an instance to start without the dead node", func() error {
		after, err := redisstore.New(t.Context(), connect(t, option), redisstore.Options{})
		if err != nil {
			return err
		}
		return listsAll(after)
	})
}

// byName connects to whichever server is in named, as to a hosted primary's name.
func byName(first *testserver.Server) (option rueidis.ClientOption, named *atomic.Pointer[testserver.Server]) {
	option, named = at(first.Addr), new(atomic.Pointer[testserver.Server])
	named.Store(first)
	option.DialCtxFn = func(ctx context.Context, _ string, dialer *net.Dialer, _ *tls.Config) (net.Conn, error) {
		return dialer.DialContext(ctx, "tcp", named.Load().Addr)
	}
	return option, named
}

func TestTheStoreLeavesADemotedMasterWhoseNameHasMoved(t *testing.T) {
	t.Parallel()
	first, second := testserver.Redis(t), testserver.Redis(t)
	option, named := byName(first)
	s := open(t, option)
	id, claim := storetest.Put(t, open(t, at(second.Addr)), "claim")
	named.Store(second)
	testserver.RedisDo(t, first.Addr, "REPLICAOF", "127.0.0.1", testserver.Port(second.Addr))
	settleEventually(t, s, id, claim)
}

func TestAClientThatReadsFromReplicasGetsNoStaleRecord(t *testing.T) {
	t.Parallel()
	master, stale := testserver.Redis(t), testserver.Redis(t)
	option := at(master.Addr)
	option.Standalone.ReplicaAddress = []string{stale.Addr}
	option.SendToReplicas = func(command rueidis.Completed) bool { return command.IsReadOnly() }
	s := open(t, option)
	id, w := storetest.Put(t, s, "fresh")
	storetest.Holds(t, s, id, w)
}

func TestASilentNodeHoldsUpOnlyItsOwnRecords(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisCluster(t, "--cluster-node-timeout", "600000")
	s := open(t, at(cluster.Nodes[0].Addr))
	written := map[store.ID]store.Write{}
	for range 100 {
		id, w := storetest.Put(t, s, "data")
		written[id] = w
	}
	silentKeys := testserver.RedisDo(t, cluster.Nodes[1].Addr, "KEYS", "*")
	cluster.Nodes[1].Freeze()
	defer cluster.Nodes[1].Thaw()

	ended := make(chan error, len(written))
	for id := range written {
		if strings.Contains(silentKeys, id.String()) {
			delete(written, id)
			go func() {
				_, err := s.Get(t.Context(), id)
				ended <- err
			}()
		}
	}
	for id, w := range written {
		storetest.Holds(t, s, id, w)
	}
	if len(ended) > 0 {
		t.Errorf("the other nodes answered only once a call to the silent one had ended with %v", <-ended)
	}
}

func TestRecordsFollowASlotToAnotherNode(t *testing.T) {
	t.Parallel()
	cluster := testserver.RedisClusterOf(t, 2)
	s := open(t, at(cluster.Nodes[0].Addr))
	id, w := storetest.Put(t, s, "claim")
	key := "justonce:" + id.String()
	from, to := cluster.Nodes[0].Addr, cluster.Nodes[1].Addr
	if n, _ := strconv.Atoi(testserver.RedisDo(t, from, "DBSIZE")); n == 0 {
		from, to = to, from
	}
	slot := testserver.RedisDo(t, from, "CLUSTER", "KEYSLOT", key)
	fromID, toID := testserver.RedisDo(t, from, "CLUSTER", "MYID"), testserver.RedisDo(t, to, "CLUSTER", "MYID")

	for _, step := range [][]string{
		{to, "CLUSTER", "SETSLOT", slot, "IMPORTING", fromID},
		{from, "CLUSTER", "SETSLOT", slot, "MIGRATING", toID},
		{from, "MIGRATE", "127.0.0.1", testserver.Port(to), key, "0", "60000"},
		{to, "CLUSTER", "SETSLOT", slot, "NODE", toID},
		{from, "CLUSTER", "SETSLOT", slot, "NODE", toID},
	} {
		testserver.RedisDo(t, step[0], step[1:]...)
		next := storetest.NewWrite("next")
		existing, addErr := s.Add(t.Context(), id, next)
		swapped, swapErr := s.Swap(t.Context(), id, w.Version, next)
		if err := errors.Join(addErr, swapErr); err != nil || existing.Version != w.Version || !swapped {
			t.Fatalf("after %v, Add found %v and Swap gave %v, %v", step[1:], existing, swapped, err)
		}
		w = next
	}
}
