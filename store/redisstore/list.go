package redisstore

import (
	"context"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/rueidis"

	"github.com/justonce/justonce/store"
)

const (
	scanKeys  = 1000
	fetchKeys = 128 // bounds the data held at once
)

// List implements [store.Lister]. It scans every key in the database, so its
// time grows with those of other applications too.
func (s *Store) List(ctx context.Context, pinnedOnly bool) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		listed := map[store.ID]bool{} // SCAN may repeat a key, and a slot may move
		for keys, err := range s.scan(ctx) {
			var entries []store.Entry
			if err == nil {
				entries, err = s.fetch(ctx, keys, pinnedOnly)
			}
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, entry := range entries {
				if !listed[entry.ID] && !yield(entry, nil) {
					return
				}
				listed[entry.ID] = true
			}
		}
	}
}

// scan yields the keys under the prefix, a few at a time.
func (s *Store) scan(ctx context.Context) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		nodes, err := s.primaries(ctx)
		if err != nil {
			yield(nil, err)
		}
		for cursor := uint64(0); len(nodes) > 0; {
			client := nodes[0].connection()
			command := client.B().Arbitrary("SCAN", strconv.FormatUint(cursor, 10), "MATCH", prefix+"*", "COUNT", strconv.Itoa(scanKeys))
			page, err := client.Do(ctx, command.Build()).AsScanEntry()
			if err != nil {
				yield(nil, err)
				return
			}
			for keys := range slices.Chunk(page.Elements, fetchKeys) {
				if !yield(keys, nil) {
					return
				}
			}
			if cursor = page.Cursor; cursor == 0 {
				nodes = nodes[1:]
			}
		}
	}
}

// fetch returns the records under keys. With pinnedOnly it first reads their
// marks alone, which leaves the stored responses on the server.
func (s *Store) fetch(ctx context.Context, keys []string, pinnedOnly bool) (entries []store.Entry, err error) {
	if pinnedOnly {
		var pinnedKeys []string
		at := strconv.Itoa(versionSize)
		err := s.readEach(ctx, keys, func(key string, mark []byte) {
			if string(mark) == string(pinned) {
				pinnedKeys = append(pinnedKeys, key)
			}
		}, "GETRANGE", at, at)
		if err != nil {
			return nil, err
		}
		keys = pinnedKeys
	}
	err = s.readEach(ctx, keys, func(key string, value []byte) {
		id, err := store.ParseID(strings.TrimPrefix(key, prefix))
		if record := decode(value); err == nil && record.Exists() && (!pinnedOnly || value[versionSize] == pinned) {
			entries = append(entries, store.Entry{ID: id, Record: record})
		}
	}, "GET")
	return entries, err
}

// readEach runs a command on each key, and calls use for those that hold a string.
func (s *Store) readEach(ctx context.Context, keys []string, use func(key string, reply []byte), command string, args ...string) error {
	commands := make([]rueidis.Completed, len(keys))
	for i, key := range keys {
		commands[i] = s.client.B().Arbitrary(command).Keys(key).Args(args...).Build()
	}
	for i, result := range s.client.DoMulti(ctx, commands...) {
		switch reply, err := result.AsBytes(); {
		case err == nil:
			use(keys[i], reply)
		case !rueidis.IsRedisNil(err) && !refusedWith(err, "WRONGTYPE "):
			return err
		}
	}
	return nil
}
