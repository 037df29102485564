package engine

import (
	"crypto/sha256"
	"errors"
	"time"

	"github.com/justonce/justonce/internal/library/wire"
	"github.com/justonce/justonce/store"
)

// A run in another process is polled at intervals that grow from firstPoll to maxPoll.
const (
	firstPoll = 2 * time.Millisecond
	maxPoll   = 50 * time.Millisecond
)

// stored is what the store had under a name.
type stored struct {
	name Name
	store.Record
	// read is when it was asked for. It is judged as of then, or a pause in this process would make its lease look lapsed.
	read time.Time
}

func (r *Run) get(name Name) (s stored, err error) {
	s.name, s.read = name, time.Now()
	s.Record, err = r.engine.store.Get(r.storeContext(s.read), name.ID)
	return s, err
}

// A leader is the arrival that deals with the store for its flight.
type leader struct {
	arrival
	now  time.Time
	poll time.Duration
	// queued means that it has had to wait for a seat.
	queued bool
	// ownVersion is that of what was last seen under the submission's own id, or zero.
	ownVersion store.Version
	// seen is the record to judge: the one under its own id, one that an alias there leads to, or a rival under another of its names.
	seen        stored
	seenIsRival bool
	// lookedPast means that the other names have been searched, on account of a claim that had lapsed.
	lookedPast bool
	// last is the sighting that the flight ends with, unless the leader gets to run.
	last sighting
}

func (l *leader) lead(now time.Time) (decision Decision) {
	l.now, l.poll = now, firstPoll
	defer func() {
		if decision != Execute {
			l.last.last = true
			l.engine.flights.publish(l.flight, l.last)
		}
	}()
	for {
		decision, err := l.advance()
		if err != nil {
			l.last = sighting{err: err}
			return l.storeFailed(err)
		}
		if decision != wait {
			return decision
		}
		l.now = time.Now()
	}
}

// advance takes one step from what the store last said. It returns wait if there are more to take.
func (l *leader) advance() (Decision, error) {
	if !l.seen.Exists() {
		return l.claim(nil)
	}
	var rec Record
	switch err := rec.Decode(l.seen.name.ID, l.seen.Data); {
	case err != nil:
		return l.unreadable(l.seen.name.ID, err), nil
	case rec.State == alias:
		return l.claim(nil) // the record has gone, and its name now leads elsewhere
	case rec.State == roster && l.seen.name.ID == l.ID:
		return l.claimOver(&rec)
	case rec.State == roster:
		l.seen = stored{} // it has replaced a rival
		return wait, nil
	case rec.State == Running && rec.Owner == l.owner:
		// The driver sent the claim twice, and the second copy found the first.
		l.version.Store(int64(l.seen.Version))
		return l.begin()
	}
	if changed, err := l.endIfDead(&rec); changed || err != nil {
		return wait, err
	}
	if found, err := l.lookPastLapsedClaim(&rec); found || err != nil {
		return wait, err
	}

	switch decision := l.decide(l.seen.name, &rec, stamp(l.seen.read)); decision {
	case claim:
		if rec.State == Running && l.seen.name.ID != l.ID {
			// It is a transaction that has lapsed, and a claim under another name would not keep it from committing.
			now := stamp(l.seen.read)
			_, err := l.swap(rec.paused(max((rec.Expires-now).Duration(), storeTimeout), now))
			return wait, err
		}
		return l.claim(nil)
	case takeOver:
		return l.claim(&rec)
	case ask:
		return l.recover(&rec)
	case wait:
		s := l.sighting()
		s.polled = true
		l.engine.flights.publish(l.flight, s)
		if refused := l.await(nil, l.poll, false); refused != nil {
			return l.refuse(refused), nil
		}
		l.poll = min(2*l.poll, maxPoll)
		return wait, l.see(l.get(l.seen.name))
	default:
		l.last = l.sighting()
		return decision, nil
	}
}

// sighting returns l.seen for followers, who need not share the name that a rival is under.
func (l *leader) sighting() sighting {
	if l.seenIsRival {
		return sighting{}
	}
	return sighting{name: l.seen.name, record: l.seen.Data, read: l.seen.read}
}

// see makes s the record to judge, unless the store failed to give it.
func (l *leader) see(s stored, err error) error {
	if err == nil && s.name.ID == l.ID {
		l.ownVersion, l.seenIsRival = s.Version, false
		s, err = l.resolve(s)
	}
	l.seen = s
	return err
}

// claim tries to put this run's record under its id. earlier is l.seen, if this attempt follows that one.
func (l *leader) claim(earlier *Record) (Decision, error) {
	e := l.engine
	if refused := e.backlogged(); refused != nil {
		return l.refuse(refused), nil
	}
	if !l.NotAfter.IsZero() && !l.now.Before(l.NotAfter) {
		return l.refuse(tooLateToStart()), nil
	}
	if decision, err := l.takeSeat(); decision != claim {
		return decision, err
	}
	l.prior = nil
	if earlier != nil {
		l.takenOver = append(l.takenOver, earlier.Owner)
		if l.seen.name.ID == l.ID && earlier.State != Absent && earlier.State != Paused {
			l.prior = l.seen.Data
		}
	}
	w := l.newClaim(earlier)
	e.watch.checkSoon()

	var won bool
	var found store.Record
	var err error
	ctx := l.storeContext(l.now)
	switch {
	case l.tx.seat != nil:
		won, found, err = l.claimSeated(ctx, w)
	case l.ownVersion != 0:
		won, err = e.store.Swap(ctx, l.ID, l.ownVersion, w)
	default:
		found, err = e.store.Add(ctx, l.ID, w)
		won = !found.Exists()
	}
	switch {
	case err != nil:
		if !wroteNothing(err) {
			l.withdrawLater()
		}
		return Refuse, err
	case won:
		return l.begin()
	case found.Exists():
		return wait, l.see(stored{l.Name, found, l.now}, nil)
	}
	s, err := l.get(l.Name)
	if err != nil {
		l.withdrawLater() // the driver may have sent the claim twice, and reported only the second
	}
	return wait, l.see(s, err)
}

// begin starts the run whose claim has won, unless another of its names shows it to be a duplicate.
func (l *leader) begin() (Decision, error) {
	ok, err := l.takeOtherNames()
	if ok {
		if l.refusal = l.start(); l.refusal != nil {
			return Refuse, nil
		}
		return Execute, nil
	}
	if err == nil {
		s := l.settlement(Outcome{State: Absent}, time.Now())
		_, err = l.save(l.storeContext(time.Now()), &s)
	}
	l.leaveSeat()
	if l.ownVersion, l.tx = 0, (transaction{}); err != nil {
		l.withdrawLater()
	}
	return wait, err
}

// maxSenders bounds what a record keeps of a sender whose cookies change with each of many attempts.
const maxSenders = 4 << 10

// newClaim makes the run's record, under a new owner id.
func (l *leader) newClaim(earlier *Record) store.Write {
	var scratch [256]byte
	lease, now, rules := l.engine.options.Lease, stamp(l.now), l.Rules
	l.owner, l.started, l.key = uint64(random()), l.now, l.keyUnder(l.Name)
	l.rules.Store(rules)
	rec := Record{
		State: Running, NeverEvict: rules.NeverEvict, Atomic: rules.Atomic && l.prior == nil, Rejects: rules.Reject, Keyless: rules.Keyless,
		Held: l.tx.seat != nil, Owner: l.owner, Namespace: l.engine.namespaceTag, Content: l.key.check(), Sender: l.Protocol.Sender(l.Name),
		Evidence: Evidence{
			Attempt: 1, Started: now, LeaseUntil: now + millis(lease),
			about: l.About.appendTo(scratch[:0], l.engine.options.Namespace),
		},
	}
	rec.schedule(rules, lease)
	switch {
	case earlier != nil:
		rec.Attempt, rec.WorkID, rec.Steps = earlier.Attempt+1, earlier.WorkID, earlier.Steps
		rec.Expires = max(rec.Expires, now+millis(earlier.leastLife()))
		if l.seen.name.ID == l.ID && !rules.Keyless && !earlier.Format1 && len(earlier.Sender) < maxSenders {
			rec.Sender = earlier.Sender // it stays known by all the cookies that it has been given
		}
	case rules.Recurring || len(l.meant) > 0:
		rec.WorkID = workID(l.ID, l.Fingerprint[:], int64(l.owner))
	default:
		rec.WorkID = workID(l.ID, l.Fingerprint[:], 0)
	}
	w := rec.write((rec.Expires - now).Duration())
	l.current = w.Data
	l.version.Store(int64(w.Version))
	return w
}

// workID is the same for work that is claimed afresh after a rollback, unless origin tells the two apart.
func workID(id store.ID, fingerprint []byte, origin int64) [16]byte {
	var scratch [64]byte
	sum := sha256.Sum256(wire.AppendInt(append(append(scratch[:0], id[:]...), fingerprint...), origin))
	return [16]byte(sum[:])
}

func wroteNothing(err error) bool {
	return errors.Is(err, store.ErrFull) || errors.Is(err, store.ErrTooLarge) || errors.Is(err, store.ErrEvicting)
}
