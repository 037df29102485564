package recipes

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/justonce/justonce"
)

var order = post("/orders", `{"item":"tea","count":1}`).with("Authorization", "Bearer first")

func lock(t *testing.T, r recipe) {
	s := r.start(t)
	first := s.during(order, func() {
		s.want("duplicate", order.saying(`{"count": 1, "item": "tea"}`))
		s.want(ran, order.saying(`{"item":"tea","count":2}`))
		s.want(ran, order.with("Authorization", "Bearer second"))
	})
	same(t, first.Outcome(), ran)
	s.want(ran, order)
	s.want("upstream_failed", order.with("Drop", "1"))
	s.want("outcome_unknown", order)

	same(t, r.policy(t).Window, justonce.Zero)
	r.onFakeTime(t, func(t *testing.T, send func(request) reply) {
		go send(order.with("Takes", "4m"))
		time.Sleep(3 * time.Minute) // six leases
		same(t, send(order).Outcome(), "duplicate")
		time.Sleep(time.Minute + time.Millisecond)
		same(t, send(order).Outcome(), ran)
	})
}

func fiveSecondWindow(t *testing.T, r recipe) {
	s := r.start(t)
	s.want(ran, order.with("Status", "422"))
	s.during(order, func() {
		same(t, strings.Contains(s.want("duplicate", order).Body, "Your order is already on its way."), true)
	})

	r.onFakeTime(t, func(t *testing.T, send func(request) reply) {
		go send(order.with("Takes", "10s"))
		time.Sleep(9 * time.Second)
		same(t, send(order).Outcome(), "duplicate")
		time.Sleep(3 * time.Second)
		same(t, send(order.saying(`{"item":"milk"}`)).Outcome(), ran)
		time.Sleep(2900 * time.Millisecond)
		same(t, send(order).Outcome(), "duplicate")
		time.Sleep(200 * time.Millisecond)
		same(t, send(order).Outcome(), ran)
	})
}

func globalLock(t *testing.T, r recipe) {
	visitor := post("/cart", "item=tea")
	add := visitor.with("Cookie", "JSESSIONID=first")
	s := r.start(t)
	s.during(add, func() {
		s.want("duplicate", add.saying("item=milk").at("/cart?from=home"))
		s.want("duplicate", add.with("Cookie", "JSESSIONID=first; theme=dark").with("X-Forwarded-For", "192.0.2.7"))
		s.want(ran, add.at("/wishes"))
		s.want(ran, add.with("Cookie", "JSESSIONID=second"))
	})
	s.want(ran, add)
	s.during(visitor, func() {
		s.want("duplicate", visitor)
		s.want(ran, visitor.with("X-Forwarded-For", "192.0.2.7"))
		s.want(ran, visitor.with("User-Agent", "another browser"))
	})
	rebuild := add.at("/reports/rebuild")
	s.during(rebuild, func() { s.want("duplicate", rebuild.saying("year=2026").with("Cookie", "JSESSIONID=second")) })
	s.want(ran, rebuild)

	s = r.changed(t, "ignore: [query, body], ", "").start(t)
	s.during(add, func() {
		s.want("duplicate", add)
		s.want(ran, add.saying("item=milk"))
	})
}

func last100(t *testing.T, r recipe) {
	add := func(id int) request { return get("/add?userId=" + strconv.Itoa(id)) }
	fill := func(s *site, from, to int) {
		for id := from; id <= to; id++ {
			s.want(ran, add(id))
		}
	}
	for _, store := range []struct {
		evict           string
		kept, pushedOut int
	}{{"oldest", 2, 1}, {"lru", 1, 2}} {
		s := r.changed(t, "evict=oldest", "evict="+store.evict).start(t)
		fill(s, 1, 100)
		s.want("duplicate", add(1).with("Authorization", "Bearer second"))
		s.want(ran, add(101))
		s.want("duplicate", add(store.kept))
		s.want(ran, add(store.pushedOut))

		s.during(add(0), func() {
			fill(s, 200, 300)
			s.want("duplicate", add(0))
		})
	}
}
