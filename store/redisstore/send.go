package redisstore

import (
	"context"
	"crypto/sha1"
	_ "embed" // for write.lua
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/rueidis"
)

// scriptBytes keeps one script from holding the server for long.
const scriptBytes = 1 << 20

//go:embed write.lua
var writeLua string

// A script is the two ways to call write.lua.
type script struct{ byHash, whole [2]string }

func newScript(redis7 bool) script {
	source := writeLua
	if redis7 {
		// There new records do not come this way, so a full server grows only by the results of running work.
		source = "#!lua flags=allow-oom\n" + source
	}
	hash := sha1.Sum([]byte(source))
	return script{[2]string{"EVALSHA", hex.EncodeToString(hash[:])}, [2]string{"EVAL", source}}
}

// send makes one round trip for ops: a command for each that needs no script,
// and one script for the rest.
//
// Commands are built with Arbitrary, which rueidis takes for writes. So it never
// retries one, and a client that sends reads to replicas gets no stale answer.
func (s *Store) send(ctx context.Context, ops []*op) {
	commands := make([]rueidis.Completed, 0, len(ops))
	for i, o := range ops {
		switch {
		case o.kind == get:
			commands = append(commands, s.route(s.client.B().Arbitrary("GET", o.key).Build(), o))
		case o.kind == add && s.redis7:
			commands = append(commands, s.route(s.client.B().Arbitrary("SET", o.key, o.value, "NX", "GET", "PX", o.ttl).Build(), o))
		default:
			continue
		}
		ops[i], ops[len(commands)-1] = ops[len(commands)-1], o
	}
	plain, scripted := ops[:len(commands)], ops[len(commands):]
	var groups [][]*op
	for len(scripted) > 0 {
		n := s.fitInScript(scripted)
		groups, commands = append(groups, scripted[:n]), append(commands, s.call(s.script.byHash, scripted[:n]))
		scripted = scripted[n:]
	}

	results := s.client.DoMulti(ctx, commands...)
	for i, o := range plain {
		if o.err = results[i].NonRedisError(); o.err == nil {
			reply, _ := results[i].ToMessage() // read reports an error reply
			o.read(&reply)
		}
	}
	for i, group := range groups {
		s.readScript(ctx, group, results[len(plain)+i])
	}
	if slices.ContainsFunc(ops, func(o *op) bool { return refusedWith(o.err, "READONLY ") }) {
		// A hosted failover moves the name to the new master, and may leave this connection
		// open to the old one. Hanging up makes the client dial the name again.
		_ = s.client.Do(ctx, s.route(s.client.B().Arbitrary("QUIT").Build(), ops[0]))
	}
}

// route sends a command to the node that has o's key. Outside a Cluster it leaves out
// the slot, which keeps all commands to one of the client's connections.
func (s *Store) route(command rueidis.Completed, o *op) rueidis.Completed {
	if s.cluster {
		return command.SetSlot(o.key)
	}
	return command
}

// fitInScript returns how many of the first ops one script can take.
func (s *Store) fitInScript(ops []*op) int {
	if s.sharded.Load() {
		return 1
	}
	size := 0
	for i, o := range ops {
		if size += len(o.value); size > scriptBytes {
			return max(i, 1)
		}
	}
	return len(ops)
}

func (s *Store) call(how [2]string, ops []*op) rueidis.Completed {
	command := s.client.B().Arbitrary(how[0], how[1], strconv.Itoa(len(ops)))
	for _, o := range ops {
		command = command.Args(o.key)
	}
	for _, o := range ops {
		command = command.Args(o.old, o.value, o.ttl)
	}
	return s.route(command.Build(), ops[0])
}

// readScript gives each op its part of result. It sends them again only after a refusal that proves nothing ran.
func (s *Store) readScript(ctx context.Context, ops []*op, result rueidis.RedisResult) {
	if refusedWith(result.Error(), "NOSCRIPT ") { // after a restart, a failover or SCRIPT FLUSH
		result = s.client.Do(ctx, s.call(s.script.whole, ops))
	}
	if len(ops) > 1 && refusedWith(result.Error(), "CROSSSLOT ") { // a hosted cluster that poses as one server
		s.sharded.Store(true)
		for i := range ops {
			s.readScript(ctx, ops[i:i+1], s.client.Do(ctx, s.call(s.script.byHash, ops[i:i+1])))
		}
		return
	}
	replies, err := result.ToArray()
	if err == nil && len(replies) != len(ops) {
		err = fmt.Errorf("the server gave %d replies to %d writes", len(replies), len(ops))
	}
	for i, o := range ops {
		if o.err = err; err == nil {
			o.read(&replies[i])
		}
	}
}
