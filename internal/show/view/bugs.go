package view

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// A Bug is the incidents that have one signature, shown by the last of them.
type Bug struct {
	Incident
	Count int
	// Tests are in order of name.
	Tests []string
}

// Bugs groups reports by signature, most frequent first. One that has none stands alone.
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

// HasIndex is false of plain dumps, which are no bugs.
func HasIndex(bugs []*Bug) bool {
	return slices.ContainsFunc(bugs, func(b *Bug) bool { return b.Failed() })
}

// FirstTests returns a few of a bug's tests.
func (b *Bug) FirstTests() []string { return b.Tests[:min(len(b.Tests), testsInIndex)] }

// MoreTests is such as "and 7 more", or empty.
func (b *Bug) MoreTests() string {
	if len(b.Tests) <= testsInIndex {
		return ""
	}
	return "and " + Commas(len(b.Tests)-testsInIndex) + " more"
}

const testsInIndex = 2

// AllFacts adds how often a bug was seen, and where, if that was more than once.
func (b *Bug) AllFacts() []Fact {
	const mostTests = 50
	if b.Count == 1 {
		return b.Facts
	}
	facts := append(slices.Clone(b.Facts), Fact{"seen", Commas(b.Count) + " times; this is the last"})
	if len(b.Tests) > 1 {
		tests := strings.Join(b.Tests[:min(len(b.Tests), mostTests)], ", ")
		if len(b.Tests) > mostTests {
			tests += " and " + Commas(len(b.Tests)-mostTests) + " more"
		}
		facts = append(facts, Fact{"tests", tests})
	}
	return facts
}
