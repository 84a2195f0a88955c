package view

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A Bug is the incidents that have one signature, shown by the last of them.
type Bug struct {
	Incident
	Count int
	// Tests are in order of name.
	Tests []string
}

// Bugs groups the incidents of some reports by signature, most frequent first. One with no signature stands alone.
func Bugs(reports []*report.Report) (bugs []*Bug) {
	bySignature := map[string]*Bug{}
	for _, incident := range Incidents(reports) {
		bug := bySignature[incident.Signature]
		if bug == nil || incident.Signature == "" {
			bug = &Bug{}
			bySignature[incident.Signature] = bug
			bugs = append(bugs, bug)
		}
		bug.Incident = incident
		bug.Count++
		if incident.Test != "" {
			bug.Tests = append(bug.Tests, incident.Test)
		}
	}
	for _, bug := range bugs {
		slices.Sort(bug.Tests)
		bug.Tests = slices.Compact(bug.Tests)
	}
	slices.SortStableFunc(bugs, func(a, b *Bug) int { return b.Count - a.Count })
	return bugs
}

// HasIndex is false if there are only plain dumps, which are no bugs.
func HasIndex(bugs []*Bug) bool {
	return slices.ContainsFunc(bugs, func(b *Bug) bool { return b.Failed() })
}

const testsInIndex = 2

// FirstTests returns the few tests that the index names.
func (b *Bug) FirstTests() []string { return b.Tests[:min(len(b.Tests), testsInIndex)] }

// MoreTests follows [Bug.FirstTests]. It is such as "and 7 more", or empty.
func (b *Bug) MoreTests() string { return b.testsBeyond(testsInIndex) }

func (b *Bug) testsBeyond(named int) string {
	if len(b.Tests) <= named {
		return ""
	}
	return "and " + words.Commas(len(b.Tests)-named) + " more"
}

// AllFacts adds how often a bug was seen, and where, if that was more than once.
func (b *Bug) AllFacts() []Fact {
	const mostTests = 50
	if b.Count == 1 {
		return b.Facts
	}
	facts := slices.Clone(b.Facts)
	facts = append(facts, Fact{"seen", words.Count(b.Count, "time") + "; this is the last"})
	if len(b.Tests) > 1 {
		named := strings.Join(b.Tests[:min(len(b.Tests), mostTests)], ", ")
		facts = append(facts, Fact{"tests", words.Join(" ", named, b.testsBeyond(mostTests))})
	}
	return facts
}
