package bench

import "testing"

func proxyContenders(tb testing.TB) []contender {
	return []contender{
		inFront("httputil.ReverseProxy, unguarded", false, quickUpstream, reverseProxy),
		proxy("justonce proxy on memory", memory, ""),
		proxy("justonce proxy on Redis", redis(tb), ""),
		proxy("justonce proxy on SQLite", sqlite, ""),
		inFront("nginx, unguarded", false, quickUpstream, nginx),
	}
}

func BenchmarkTargetProxy(b *testing.B) {
	heading("New requests through a proxy")
	all := contest(b, proxyContenders(b)...)
	atLeast("proxy on memory against ReverseProxy", all[1].against(all[0]), 0.85)
	atLeast("proxy on Redis against ReverseProxy", all[2].against(all[0]), 0.65)
	atLeast("proxy on SQLite against ReverseProxy", all[3].against(all[0]), 0.4)
}
