package engine

import (
	"time"

	"github.com/justonce/justonce/refusal"
)

// Earlier is what a person can be told of the record that their submission was judged by.
type Earlier struct {
	// At is when its run ended, or began if it never did.
	At time.Time
	// Own means that it is shown to be this sender's, with this content.
	Own bool
	// HasResult means that it is done, and holds a response.
	HasResult bool
	// Final means that an inner guard rejects its duplicates, whatever the person chooses.
	Final bool
}

func earlierOf(rec *Record, differs Difference) Earlier {
	return Earlier{
		At:        max(rec.Ended, rec.Started).Time(),
		Own:       !differs.Sender && !differs.Guest && !differs.Content,
		HasResult: rec.State == Done && len(rec.Response) > 0,
		Final:     rec.Rejects,
	}
}

// Show is Decide for a sender who asks only to see the earlier result. It never runs the work.
func (c *Call) Show(inquiry *Inquiry) Decision {
	c.Rules = &Rules{Keyless: c.Rules.Keyless}
	l := leader{arrival: arrival{Run: &c.Run, Inquiry: inquiry}}
	switch l.show(append([]Name{c.Name}, inquiry.Also...)) {
	case Replay:
		return c.replay(&l.arrival)
	case wait:
		return c.Refuse(refusal.New(refusal.InProgress))
	default:
		return c.Refuse(l.refusal)
	}
}

func (l *leader) show(names []Name) Decision {
	for _, name := range names {
		s, err := l.get(name)
		if err == nil {
			s, err = l.resolve(s)
		}
		if err != nil {
			return l.storeFailed(err)
		}
		var rec Record
		if rec.Decode(s.name.ID, s.Data) != nil || !rec.StateAt(stamp(s.read)).isSubmission() {
			continue
		}
		rec.Reruns = false
		switch decision := l.judge(s.name, &rec, stamp(s.read)); decision {
		case onward:
			return l.show([]Name{l.engine.onwardFrom(name)})
		case Replay, Refuse, wait:
			return decision
		}
	}
	return l.refuse(refusal.Because(refusal.NotReplayable, "the result is no longer kept"))
}
