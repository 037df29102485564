package redisstore

import (
	"fmt"
	"strings"
	"testing"
)

func FuzzInfoClaimsNoMoreThanTheServerSaid(f *testing.F) {
	f.Add("# Replication\r\nrole:master\r\nconnected_slaves:2\r\nslave0:ip=::1,state=online\r\nslave1:state=wait_bgsave\r\n", uint8(8), uint8(10))
	f.Add("connected_slaves:9223372036854775807\nslave0:state=online\nvalkey_version:8.1", uint8(7), uint8(0))
	f.Fuzz(func(t *testing.T, text string, major, minor uint8) {
		server := parseInfo(fmt.Sprintf("%s\r\nredis_version:%d.%d.1\r\n", text, major, minor))
		if online := server.replicas(); online > strings.Count(text, "state=online") {
			t.Errorf("%d replicas are online", online)
		}
		isNew := major > 8 || major == 8 && minor >= 4
		if !strings.Contains(text, "_version") && (server.hasIfEq() != isNew || server.isRedis7() != (major >= 7)) {
			t.Errorf("%d.%d has IFEQ: %t; is 7: %t", major, minor, server.hasIfEq(), server.isRedis7())
		}
	})
}
