package hang

import (
	"slices"

	"github.com/pystackx/pystackx/internal/party"
	"github.com/pystackx/pystackx/report"
)

// The threads of a running process are read at different moments, so their waits may never have held all at once.
// A finding counts only if its threads then sleep on, to the end of a second reading that agrees.

// A confirmation is what a rule asks of a second reading.
type confirmation struct {
	when      occasion
	agreement agreement
	sleepers  sleepers
	// fleeting is set if threads that are only passing a lock around can look like the finding for a moment.
	// Where no second reading can be had, such a finding needs threads that had settled.
	fleeting bool
	// retract, if set, takes back the facts on which a refuted finding rested.
	retract func(r *report.Report, refuted *report.Finding)
}

// An occasion says when a finding needs a second reading.
type occasion int

const (
	always occasion = iota
	// ifInferred spares a finding that rests on a whole watch.
	ifInferred
	// never is for a finding that says only who has waited for how long.
	never
)

// An agreement is what the two readings must have in common. The first step must always be of the same thread or task.
type agreement int

const (
	// sameMembers also wants the first step on the same line.
	sameMembers agreement = iota //nolint:unused // a rule that says nothing has this
	// sameMembersOnAnyLine allows for a thread that computes.
	sameMembersOnAnyLine
	// sameFirstStep allows for a busy service, which keeps adding waiters.
	sameFirstStep
)

// sleepers says which of a finding's threads must not run between the two readings.
type sleepers int

const (
	// untimedWaiters are the threads whose waits give them no reason to wake.
	untimedWaiters sleepers = iota //nolint:unused // a rule that says nothing has this
	// untimedWaitersUnlessTimedOut excuses all threads of a tree that has had its time.
	untimedWaitersUnlessTimedOut
	// allUntilReread is every thread, but only until the second reading begins. The finding rests on no lock, so a
	// thread that runs during that reading cannot tear it.
	allUntilReread
	noSleepers
)

// NeedsSecondReading reports whether a finding about running processes counts only once it is confirmed.
func NeedsSecondReading(f *report.Finding) bool {
	when := ruleOf(f.Kind).confirm.when
	return when == always || when == ifInferred && f.Inferred
}

// Sleepers returns the ids of the threads that must stay asleep if some findings of a report are true.
func Sleepers(r *report.Report, findings []*report.Finding) []int {
	wakes := map[int]bool{}
	for _, member := range party.Threads(r.All()...) {
		wakes[member.TID()] = wakesByItself(member.Thread)
	}
	var tids []int
	for _, f := range findings {
		sleepers := ruleOf(f.Kind).confirm.sleepers
		excused := sleepers == noSleepers || sleepers == untimedWaitersUnlessTimedOut && r.Hang != nil
		if excused {
			continue
		}
		for _, tid := range f.TIDs {
			if sleepers == allUntilReread || !wakes[tid] {
				tids = append(tids, tid)
			}
		}
	}
	return sortedSet(tids)
}

func wakesByItself(thread *report.Thread) bool {
	w := thread.Wait
	if w == nil {
		return thread.Loop == nil || !thread.Loop.Dormant
	}
	// A waiter for the GIL, or for a pause of all threads, wakes to ask again.
	return w.Timed || w.Kind == report.OnGIL || w.Kind == report.OnWorld
}

// ToReread returns the processes that a second reading of some findings needs.
func ToReread(r *report.Report, findings []*report.Finding) []*report.Process {
	wanted := map[int]bool{}
	isMember := map[int]bool{}
	for _, f := range findings {
		for _, pid := range f.PIDs {
			wanted[pid] = true
		}
		for _, tid := range f.TIDs {
			isMember[tid] = true
		}
	}
	for _, member := range party.Threads(r.All()...) {
		if !isMember[member.TID()] || member.Wait() == nil {
			continue
		}
		for _, other := range member.Wait().Others {
			wanted[other.PID] = true
		}
	}
	// A child that blocks an exit is found from the main thread of its parent.
	return filter(r.All(), func(p *report.Process) bool { return wanted[p.PID] || p.Exiting })
}

// Confirms reports whether the findings of a second reading bear out a finding of the first.
// sleeperRan says whether any of the finding's [Sleepers] ran during the second reading.
func Confirms(first *report.Finding, second []*report.Finding, sleeperRan bool) bool {
	policy := ruleOf(first.Kind).confirm
	// A thread that runs on during a reading leaves an old wait beside the locks that it has taken since.
	if sleeperRan && policy.sleepers != allUntilReread {
		return false
	}
	return slices.ContainsFunc(second, func(f *report.Finding) bool { return policy.agreement.holds(first, f) })
}

func (a agreement) holds(first, second *report.Finding) bool {
	if first.Kind != second.Kind || !a.sameStep(first.Steps[0], second.Steps[0]) {
		return false
	}
	return a == sameFirstStep || slices.Equal(first.TIDs, second.TIDs) && slices.Equal(first.Tasks, second.Tasks)
}

func (a agreement) sameStep(first, second report.Step) bool {
	if first.TID != second.TID || first.Task != second.Task {
		return false
	}
	if first.PythonFrame == nil || second.PythonFrame == nil {
		return first.PythonFrame == second.PythonFrame
	}
	return a == sameMembersOnAnyLine || first.PythonFrame.Line == second.PythonFrame.Line
}

// Retract removes the findings that no second reading has confirmed, and what they had wrongly inferred.
func Retract(r *report.Report, refuted []*report.Finding) {
	r.Findings = slices.DeleteFunc(r.Findings, func(f *report.Finding) bool { return slices.Contains(refuted, f) })
	for _, f := range refuted {
		if retract := ruleOf(f.Kind).confirm.retract; retract != nil {
			retract(r, f)
		}
	}
}
