package faults

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// A row is a figure of the table, or a part of one.
type row struct{ figure, of string }

func (r row) part(name string) row { return row{r.figure, name} }

var (
	requestsRow    = row{figure: "Requests"}
	answersRow     = row{figure: "Answered by the app or a replay"}
	submissionsRow = row{figure: "Submissions"}
	faultsRow      = row{figure: "Faults"}
	violationRows  = map[violation]row{doubleRun: {figure: "Double runs"}, lostAnswer: {figure: "Lost answers"}, wrongCaller: {figure: "Wrong callers"}}
	unseenRow      = row{figure: "Unknown, though the app never saw it"}
	unknownRow     = row{figure: "Unknown, and the app saw it"}
	resumedRow     = row{figure: "Run again, as the route allows"}

	figures = []row{
		requestsRow, answersRow, submissionsRow, faultsRow,
		violationRows[doubleRun], violationRows[lostAnswer], violationRows[wrongCaller], unseenRow, unknownRow, resumedRow,
	}
	unknownParts = [endings]string{
		unknownByApp: "the app failed", unknownByCrash: "a crash or a lost save", unknownAfterAnswer: "answered, then crashed unsaved",
	}
)

// A tally is the result of one run, or of several.
type tally struct {
	name string
	took time.Duration

	mu         sync.Mutex
	counts     map[row]int
	violations map[violation][]string
}

func newTally(name string) *tally {
	return &tally{name: name, counts: map[row]int{}, violations: map[violation][]string{}}
}

// add counts a part towards its figure too.
func (t *tally) add(r row, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts[r] += n; r.of != "" {
		t.counts[r.part("")] += n
	}
}

func (t *tally) enter(s *submission, e ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.add(submissionsRow.part(s.kind.name), 1)
	if part := unknownParts[e]; part != "" {
		t.add(unknownRow.part(part), 1)
	}
	if len(s.violations) == 0 && (!s.kind.steps && len(s.effects) > 1 || len(s.effects) > stepCount) {
		t.add(resumedRow.part(s.kind.name), 1)
	}
	for kind, text := range s.violations {
		t.add(violationRows[kind].part(s.kind.name), 1)
		t.mu.Lock()
		t.violations[kind] = append(t.violations[kind], text)
		t.mu.Unlock()
	}
}

// table has a column for each run, and one for their total.
func table(tallies ...*tally) string {
	all := newTally("Total")
	for _, t := range tallies {
		all.took = max(all.took, t.took)
		for r, n := range t.counts {
			all.counts[r] += n
		}
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(label string, cell func(*tally) any) {
		fmt.Fprint(w, label)
		for _, t := range tallies {
			fmt.Fprint(w, "\t", cell(t))
		}
		fmt.Fprint(w, "\t", cell(all), "\n")
	}
	line("", func(t *tally) any { return t.name })
	rows := slices.SortedFunc(maps.Keys(all.counts), func(a, b row) int { return cmp.Compare(a.of, b.of) })
	for _, figure := range figures {
		line(figure.figure, func(t *tally) any { return t.counts[figure] })
		for _, r := range rows {
			if r.figure == figure.figure && r.of != "" {
				line("  "+r.of, func(t *tally) any { return t.counts[r] })
			}
		}
	}
	line("Took", func(t *tally) any { return t.took.Round(time.Second) })
	_ = w.Flush() // a Builder takes everything
	return text.String()
}
