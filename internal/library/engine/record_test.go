package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/justonce/justonce/refusal"
)

func sampleRecords() []Record {
	const now = 946_684_800_000 // when fake time begins
	evidence := Evidence{
		Attempt: 2, WorkID: [16]byte{1}, Started: now - 5, LeaseUntil: now + 6, Deadline: now + 7, RecoverUntil: now - 8, Expires: now + 9,
		Retention: 10, Why: []byte("why"), Steps: checkpoint{stepFailure, []byte("step"), []byte("data")}.after(nil), about: (&About{"route", "POST", "/path", "key", "caller"}).appendTo(nil, "shop"),
	}
	return []Record{
		{State: Absent, Owner: 1},
		{State: Running, Atomic: true, Held: true, Reruns: true, Owner: 2, Evidence: evidence},
		{State: Unknown, Format1: true, Rejects: true, Owner: 3, Ended: now, Evidence: evidence, Response: []byte("failed")},
		{
			State: Done, NeverEvict: true, Repeats: true, Undelivered: true, Resolved: true, Sealed: true, Owner: 1<<64 - 1, Namespace: 7,
			Content: []byte{4}, Sender: []byte{5}, Redirect: []byte{6}, Ended: now, Forget: now + 1, Window: 2, Response: []byte("paid"), Status: 201,
		},
		{State: alias, Response: name.pointer(otherName)},
		{State: fence, Response: name.pointer(otherName)},
		{State: latest, Owner: 4, Ended: now},
		{State: secret, Response: make([]byte, secretSize)},
	}
}

// same takes an empty slice for a nil one.
func same(a, b Record) bool { return fmt.Sprintf("%+v", a) == fmt.Sprintf("%+v", b) }

func addSamples(f *testing.F) {
	for _, rec := range sampleRecords() {
		data := rec.Encode()
		f.Add(data)
		f.Add(data[:len(data)-1])
		f.Add(append([]byte{format + 1}, data[1:]...))
	}
	f.Add([]byte{})
	f.Add(encodeSecret(make([]byte, secretSize)))
}

func TestEveryFieldOfARecordIsStored(t *testing.T) {
	for _, want := range sampleRecords() {
		var got Record
		if err := got.Decode(name.ID, want.Encode()); err != nil || !same(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func TestARecordThatIsCutShortOfItsResponseIsUnreadable(t *testing.T) {
	for _, rec := range sampleRecords() {
		data := rec.Encode()
		for size := range len(data) - len(rec.Response) {
			if new(Record).Decode(name.ID, data[:size]) == nil {
				t.Errorf("%d bytes of %+v were read", size, rec)
			}
		}
	}
}

func FuzzARecordThatIsReadIsWrittenAlike(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Record
		if first.Decode(name.ID, data) != nil {
			return
		}
		first.About()
		if err := second.Decode(name.ID, first.Encode()); err != nil || !same(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

// Whatever a store holds, the engine answers, and it writes over nothing that it cannot read.
func FuzzAnUnreadableRecordIsRefusedAndLeftAlone(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		synctest.Test(t, func(t *testing.T) {
			s, rules := newStore(), newRules()
			put(t, s, name, bytes.Clone(data))
			e := newEngine(t, s)
			rules.Rerun = true
			rules.Recover = func(context.Context, Entry) ([]byte, error) { return nil, errors.New("cannot tell") }

			c := begin(e, name, rules)
			if c.decision == Execute {
				c.Abandon(Outcome{State: Absent})
			}
			mustRun(t, e, otherName, rules).Abandon(Outcome{State: Done, Alias: name})
			e.secretID = name.ID
			_, secretErr := e.SigningSecret(true)
			releaseErr, resolveErr := e.Release(t.Context(), name.ID, 1, false), e.Resolve(t.Context(), name.ID, 1, nil)
			if new(Record).Decode(name.ID, data) == nil {
				return
			}

			if got := c.Refusal; got == nil || got.Code != refusal.OutcomeUnknown || got.Record != name.ID.String() {
				t.Errorf("got %v", got)
			}
			if secretErr == nil || !errors.Is(releaseErr, ErrNeedsForce) || resolveErr == nil {
				t.Errorf("as a secret: %v; released: %v; resolved: %v", secretErr, releaseErr, resolveErr)
			}
			if found, _ := s.Get(t.Context(), name.ID); found.Version != 1 || !bytes.Equal(found.Data, data) {
				t.Errorf("the record is now %+v", found)
			}
			if err := e.Release(t.Context(), name.ID, 1, true); err != nil {
				t.Errorf("there is no way out: %v", err)
			}
		})
	})
}
