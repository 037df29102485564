package engine

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

func TestWorkDoesNotStartOnceItsTimeoutHasPassed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rules := newStore(), newRules()
		e := newEngine(t, s)
		s.addTakes, rules.Timeout = time.Second, time.Second/2
		wantRefusal(t, e, name, rules, refusal.Overloaded)
		s.addTakes = 0
		mustRun(t, e, name, rules).Abandon(Outcome{})
	})
}

func TestAnOutageIsAStoreFailureHoweverManyClaimsFail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		e := newEngine(t, s)
		s.down.Store(true)
		for i := range byte(10) {
			wantRefusal(t, e, Name{ID: store.ID{i}}, newRules(), refusal.StoreUnavailable)
		}
		s.down.Store(false)
		time.Sleep(maxRetry)
		mustRun(t, e, name, newRules()).Abandon(Outcome{})
	})
}

func TestAnAliasHoldsOnOtherInstancesThoughItsRecordCouldNotBeSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		r := mustRun(t, newEngine(t, s), name, newRules())
		s.swapsDown.Store(true)
		r.Abandon(Outcome{State: Done, Alias: otherName})
		wantRefusal(t, newEngine(t, s), otherName, newRules(), refusal.InProgress)
	})
}

func TestARunWaitsForItsAliasOnlyWhileItsRecordCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rules := newStore(), newRules()
		r, began := mustRun(t, newEngine(t, s), name, rules), time.Now()
		s.down.Store(true)
		r.Abandon(Outcome{State: Done, Alias: otherName})
		s.down.Store(false)
		if waited := time.Since(began); waited < rules.Retention || waited > rules.Retention+time.Second {
			t.Errorf("it waited %v for a record that counts for %v", waited, rules.Retention)
		}
	})
}

func TestAnAliasOfAnUnreadableRecordNamesThatRecord(t *testing.T) {
	s := newStore()
	put(t, s, name, []byte{99})
	put(t, s, otherName, (&Record{State: alias, Response: otherName.pointer(name)}).Encode())
	if got := wantRefusal(t, newEngine(t, s), otherName, newRules(), refusal.OutcomeUnknown); got != name.ID.String() {
		t.Errorf("the refusal names %s", got)
	}
}

// recovering returns an engine with an unknown record, and rules whose hook finds it done.
func recovering(t *testing.T, s store.Store, response []byte) (*Engine, *Rules) {
	e, rules := newEngine(t, s), newRules()
	rules.Recover = func(context.Context, Entry) ([]byte, error) { return response, nil }
	mustRun(t, e, name, rules).Abandon(Outcome{State: Unknown})
	return e, rules
}

func TestARecoveredResultThatIsTooLargeIsStillRecordedAsDone(t *testing.T) {
	s := newStore()
	e, rules := recovering(t, s, make([]byte, s.maxSize))
	wantRefusal(t, e, name, rules, refusal.NotReplayable)
}

func TestRecoverIsAskedThoughTheDriverSentItsMarkTwice(t *testing.T) {
	s := newStore()
	s.swapsTwice = true
	e, rules := recovering(t, s, []byte("paid"))
	if got := begin(e, name, rules); got.replayed != "paid" {
		t.Errorf("got %v", got.Refusal)
	}
}

func TestARerunKnowsItsSenderByTheCookiesItSentAndThoseItIsGiven(t *testing.T) {
	e, rules := newEngine(t, newStore()), newRules()
	rules.Rerun = true
	begin(e, name, rules, 1).Abandon(Outcome{State: Unknown, Successor: []byte{2}})
	begin(e, name, rules, 2).Abandon(Outcome{State: Done, Successor: []byte{3}, Head: []byte("paid")})
	for cookie, want := range map[byte]Decision{1: Replay, 2: Replay, 3: Replay, 4: Refuse} {
		if got := begin(e, name, rules, cookie); got.decision != want {
			t.Errorf("cookie %d got %v, %v", cookie, got.decision, got.Refusal)
		}
	}
}

func TestRenewingAndSettlingKeepWhatTheRunHasAddedToItsRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEngine(t, newStore())
		wantSteps := func(state State) {
			t.Helper()
			if entry, err := e.Inspect(t.Context(), name.ID); err != nil || entry.State != state || len(entry.FinishedSteps()) != 1 {
				t.Errorf("got %+v, %v", entry, err)
			}
		}
		r := mustRun(t, e, name, newRules())
		r.amend(func(rec *Record) { rec.Steps = checkpoint{name: []byte("reserve")}.after(nil) })
		time.Sleep(20 * time.Second)
		wantSteps(Running)
		r.Abandon(Outcome{State: Unknown})
		wantSteps(Unknown)
	})
}

func TestAReleaseThatOvertakesTheClaimOfALostRecordStillFreesTheName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		e := newEngine(t, s)
		s.addTakes = time.Second
		r := mustRun(t, e, name, newRules())
		found, _ := s.Get(t.Context(), name.ID)
		if lost, _ := s.Delete(t.Context(), name.ID, found.Version); !lost {
			t.Fatal("there was no record to lose")
		}
		for len(r.recordLock()) == 0 {
			time.Sleep(maxTick / 3)
		}
		time.Sleep(time.Millisecond)
		r.Abandon(Outcome{State: Absent})
		time.Sleep(2 * time.Second)
		mustRun(t, e, name, newRules()).Abandon(Outcome{})
	})
}

// pausedBeside returns an engine on the same records as s, which is paused for a minute after each claim that it sends.
func pausedBeside(t *testing.T, s *faultyStore) *Engine {
	return newEngine(t, &faultyStore{Store: s.Store, replyTakes: time.Minute})
}

func TestAPausedDuplicateDoesNotTakeAFinishedRunForACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		run := mustRun(t, newEngine(t, s), name, newRules())
		time.AfterFunc(time.Second, func() { run.Abandon(Outcome{State: Done, Head: []byte("answer")}) })
		wantRefusal(t, pausedBeside(t, s), name, newRules(), refusal.InProgress)
	})
}

func TestADuplicateIsNotRefusedByWhatWasReadBeforeItCame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStore()
		run, paused := mustRun(t, newEngine(t, s), name, newRules()), pausedBeside(t, s)
		time.Sleep(2 * time.Minute)
		go begin(paused, name, newRules()) // it reads that the run is past its timeout
		time.Sleep(time.Second)
		run.Abandon(Outcome{State: Done, Head: []byte("answer")})
		if got := begin(paused, name, newRules()); got.replayed != "answer" {
			t.Errorf("got %v; want the late answer", got.Refusal)
		}
	})
}

func TestARerunThatLosesToTheLateOwnerGetsItsResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, rules := newStore(), newRules()
		rules.Rerun = true
		run := mustRun(t, newEngine(t, s), name, rules)
		time.Sleep(2 * time.Minute)
		time.AfterFunc(time.Second/2, func() { run.Abandon(Outcome{State: Done, Head: []byte("answer")}) })
		if got := begin(newEngine(t, &faultyStore{Store: s.Store, replyTakes: time.Second, maxSize: s.maxSize}), name, rules); got.replayed != "answer" {
			t.Errorf("got %v, %v; want the late answer", got.decision, got.Refusal)
		}
	})
}
