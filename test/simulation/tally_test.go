package simulation

import (
	"fmt"
	"strings"
)

// A count is one of the figures of a run of histories.
type count int

const (
	histories count = iota
	requests
	runs
	faults
	operatorActions
	answersKept
	stepsRun
	salesFinished

	doubleRuns
	lostAnswers
	wrongCallers
	stuck

	endedUnknown
	unknownByFailure
	unknownByCrash

	afterExpiry
	meantAgain
	afterForce
	underRerun
	afterLateEffect
	resolvedWrongly
	counts
)

var countNames = [counts]string{
	histories:       "histories",
	requests:        "requests",
	runs:            "runs",
	faults:          "faults",
	operatorActions: "operator actions",
	answersKept:     "results found again after the faults",
	stepsRun:        "steps run",
	salesFinished:   "checkouts finished",

	doubleRuns:   "double runs",
	lostAnswers:  "lost or untrue answers",
	wrongCallers: "responses to the wrong caller",
	stuck:        "stuck",

	endedUnknown:     "records that ended unknown",
	unknownByFailure: "  of them, after a run that failed",
	unknownByCrash:   "  of the rest, in a history with a crash",

	afterExpiry:     "allowed repeats: the window or keep had passed",
	meantAgain:      "allowed repeats: without a key or by cookie, after the answer to another write",
	afterForce:      "allowed repeats: an operator forced a release",
	underRerun:      "allowed repeats: rerun, after a failure or a fault",
	afterLateEffect: "allowed repeats: found not done, then took effect past the timeout, as some clock had it",
	resolvedWrongly: "allowed: resolved with another user's response, after a wrong release of the key that both sent",
}

type tally [counts]int

func (t *tally) add(other *tally) {
	for c, n := range other {
		t[c] += n
	}
}

func (t *tally) String() string {
	var text strings.Builder
	for c, n := range t {
		fmt.Fprintf(&text, "\n%11d  %s", n, countNames[c])
	}
	return text.String()
}
