package engine

import (
	"context"
	"errors"
	"time"

	"github.com/justonce/justonce/refusal"
	"github.com/justonce/justonce/store"
)

// A Submission is one arrival of a piece of work.
type Submission struct {
	Name
	// Latest, under Rules.Repeats, is the id under which the sender's last answered write on the route is noted.
	// Without one, no repeat is taken to be meant.
	Latest store.ID

	Fingerprint [32]byte
	Rules       *Rules
	Protocol    Protocol
	// NotAfter, unless zero, is a server-side deadline for the work.
	NotAfter time.Time
	About    About
}

// An Inquiry is the part of a submission that matters only until its decision. It is apart
// because a [Submission] is allocated anew each time, and lasts as long as the work's context.
type Inquiry struct {
	// Also are other names that it goes by. A record under any of them makes it a duplicate.
	Also []Name
	// AlsoFor, unless zero, is how long those lead to its record.
	AlsoFor time.Duration
	// Consulted are names that it only reads. A done record under any of them makes it a duplicate.
	Consulted []Name
	// Former, if it exists, is the name that a build of format 1 gives it in the place of its own.
	Former Name
	// Plain and Callerless, where they exist, are the names that its key has without
	// the settings that Naming stands for, and without only its caller: see roster.go.
	Plain, Callerless Name
	Naming            Naming
	// Began, under Rules.Asks, is when it began to arrive.
	Began time.Time

	// Earlier is set by the decision. It describes the record that the submission was judged by, if any.
	Earlier Earlier
}

// A Protocol is what the engine asks of the layer that took a submission in.
type Protocol interface {
	// Sender returns what a record under that name keeps of who sent the submission. The engine copies it.
	Sender(Name) []byte
	// Compare says how the submission differs from the one whose record is under that name.
	Compare(Name, *Record) Difference
	// Confirm is the last check before the work starts, once the claim has won.
	Confirm() *refusal.Refusal
	// Load takes the answer that is to be replayed, or says why it cannot.
	// alias is the name that the submission will have once its sender has taken the replay, if that is another.
	Load(Stored) (alias Name, _ *refusal.Refusal)
	// Gone reports whether the sender has stopped waiting for its answer.
	Gone() bool
}

// A Difference is how a submission differs from an earlier one of the same name.
type Difference struct {
	// Cause says how, to the client's developer.
	Cause string
	// Sender means that it may come from another sender.
	Sender bool
	// Guest means that it shows no credential, so that it may be another's although nothing differs.
	Guest bool
	// Stranger means that it differs in Sender, and that no known credential ties the two together.
	Stranger bool
	// Content means that it says something else.
	Content bool
	// Onward means that it is the earlier one, sent on to where that was redirected.
	Onward bool
}

// Stored is an answer from a record.
type Stored struct {
	// Response must not be changed.
	Response []byte
	// Age is how long ago its run ended.
	Age time.Duration
	// Unknown marks a failure that may have taken effect.
	Unknown bool
}

// Rules say how the submissions of one route or job are treated.
type Rules struct {
	// Route is the policy's name, if it has one.
	Route string
	// Retention is how long a record counts after its run has ended.
	Retention time.Duration
	// Wait is how long a duplicate waits for the run.
	Wait time.Duration
	// Timeout ends the work's context and the lease.
	Timeout time.Duration
	// DefaultRetention and DefaultTimeout mean that nobody chose those, so an enclosing guard's hold.
	DefaultRetention, DefaultTimeout bool
	// ReplayFor, unless zero, is how long after the run duplicates are replayed rather than refused.
	ReplayFor time.Duration
	// Reject refuses duplicates at once, and stores no response.
	Reject bool
	// Rerun lets a duplicate take over a record whose outcome is unknown.
	Rerun bool
	// NeverRerun means that Rerun is off by choice, so that an enclosing guard's does not hold.
	NeverRerun bool
	// OneAtATime holds that duplicate back until the work's Timeout is a lease past, since the work may still be going on.
	OneAtATime bool
	// RunOnStoreError lets the work run unguarded while the store fails.
	RunOnStoreError bool
	// Recover asks the application what became of an unknown record. It returns
	// the response if the work was done, ErrNotDone, or another error if it cannot tell.
	Recover func(context.Context, Entry) ([]byte, error)
	// Transactor, if set, gives the work a transaction that the record is settled in.
	Transactor store.Transactor
	// Atomic promises that the work has no effect outside that transaction.
	Atomic bool
	// AtomicOnlyAlone takes that promise back inside a run of the same name, whose own work may have had effects.
	AtomicOnlyAlone bool
	// NeverEvict keeps even done records from eviction.
	NeverEvict bool
	// Recurring means that one name stands for new work each time its record has gone.
	Recurring bool
	// Shared means that all senders have the one name.
	Shared bool

	// Keyless means that the name is our guess. Another sender may have it too, and is told only that it is a duplicate.
	Keyless bool
	// Repeats tells a repeat that is an accident from one that is meant, as repeat.go describes.
	Repeats bool
	// ReplayInDoubt replays a repeat that is neither, rather than refusing it.
	ReplayInDoubt bool
	// Reusable lets a repeat that is meant run under the same name, although that is not Keyless.
	Reusable bool
	// Asks means that the sender is a person, who is asked about a repeat that is in doubt.
	Asks bool
}

// ErrNotDone says that the work certainly had no effect.
var ErrNotDone = errors.New("not done")

// An Outcome is how a run ended.
type Outcome struct {
	// State is Done, Unknown, or Absent for "not done".
	State State
	// Why says, for a person, what made the outcome unknown.
	Why string
	// Answered means that the client got a whole response, whether or not it can be replayed.
	Answered bool
	// Head then Body make up the response to replay, and Status is its status. Finish copies them.
	Head, Body []byte
	Status     int
	// Successor is added to what the record keeps of the sender, and Alias to the record's
	// names. They are set if the response changes what the sender will be known by.
	Successor []byte
	Alias     Name
	// Redirect is set if the response sends the submission elsewhere. Protocol.Compare finds it in the record.
	Redirect []byte
}
