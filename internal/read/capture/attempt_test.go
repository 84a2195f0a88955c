package capture

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/native"
)

func TestChoiceOfTheNextAttempt(t *testing.T) {
	const asleep, running = native.Sleeping, native.Running
	const overdue = retryWindow + 1
	first := tally{attempts: 1}
	last := tally{attempts: maxAttempts, everPaused: true}
	careful := plan{careful: true}
	firm := plan{effort: native.Firmly}
	forRegisters := plan{effort: native.ForRegisters}
	for name, each := range map[string]struct {
		plan  plan
		soFar tally
		seen  symptoms
		want  choice
	}{
		"a sound reading": {plan{}, first, symptoms{state: asleep}, choice{action: accept}},
		"an exit":         {plan{}, first, symptoms{gone: true}, choice{action: reportExit}},
		"an error":        {plan{}, first, symptoms{failed: true}, choice{action: reportFailure}},
		"a stop is unsafe": {
			plan{}, first, symptoms{state: running, moved: true, unstoppable: true, unsafe: true}, choice{}},
		"a stop stays unsafe": {
			plan{}, tally{attempts: minAttempts}, symptoms{state: running, moved: true, unstoppable: true, unsafe: true},
			choice{action: readWithoutStop}},

		"woke once":   {plan{}, first, symptoms{moved: true}, choice{}},
		"wakes often": {plan{}, tally{attempts: gentleAttempts}, symptoms{moved: true}, choice{next: firm}},
		"let go in a stop": {
			plan{}, tally{attempts: gentleAttempts}, symptoms{moved: true, paused: true}, choice{}},
		"slow to read, with attempts owed": {plan{}, tally{attempts: 2, elapsed: overdue}, symptoms{moved: true}, choice{}},
		"out of time before any stop": {
			plan{}, tally{attempts: 3, elapsed: overdue}, symptoms{moved: true}, choice{next: firm}},
		"out of time after a stop": {
			firm, tally{attempts: 4, elapsed: overdue}, symptoms{moved: true}, choice{action: acceptMoving}},
		"out of time, and cannot be stopped": {
			plan{}, tally{attempts: 1, elapsed: overdue}, symptoms{moved: true, unstoppable: true}, choice{action: acceptMoving}},
		"the same frames twice, early": {
			plan{}, tally{attempts: 2}, symptoms{moved: true, unstoppable: true, repeated: true}, choice{}},
		"the same frames twice, after a firm attempt": {
			firm, tally{attempts: 5}, symptoms{moved: true, unstoppable: true, repeated: true}, choice{action: acceptMoving}},
		"elusive": {
			firm, tally{attempts: 20}, symptoms{moved: true}, choice{next: firm, delay: 20 * time.Microsecond}},
		"elusive to the end": {
			firm, tally{attempts: maxElusiveAttempts}, symptoms{moved: true}, choice{action: acceptMoving}},
		"has paid for its stops": {firm, last, symptoms{moved: true}, choice{action: acceptMoving}},

		"a short stop":             {plan{}, first, symptoms{late: true}, choice{next: careful}},
		"a short stop, with a gap": {plan{}, first, symptoms{late: true, hasGap: true}, choice{next: careful, refresh: true}},
		"a short stop for registers": {
			forRegisters, tally{attempts: 2}, symptoms{late: true}, choice{next: plan{hadRegisters: true}}},
		"too many long stops": {
			careful, tally{attempts: 4, overruns: maxOverruns}, symptoms{late: true}, choice{action: acceptPartial}},
		"an earlier stop had all the frames": {
			careful, tally{attempts: 4, overruns: maxOverruns, hasWholeStack: true}, symptoms{late: true},
			choice{action: acceptWholeStack}},
		"only variables are missing": {
			careful, tally{attempts: 4, overruns: maxOverruns, hasWholeStack: true}, symptoms{lacksLocals: true},
			choice{action: acceptPartial}},

		"a borrowed thread state":  {plan{}, last, symptoms{mayHaveBorrowed: true}, choice{next: careful}},
		"still seems borrowed":     {careful, first, symptoms{mayHaveBorrowed: true}, choice{action: accept}},
		"registers spare a guess":  {plan{}, first, symptoms{state: asleep, wantsRegisters: true}, choice{next: forRegisters}},
		"a core has its registers": {plan{}, first, symptoms{wantsRegisters: true}, choice{action: accept}},
		"only one stop for registers": {
			plan{hadRegisters: true}, first, symptoms{state: asleep, wantsRegisters: true}, choice{action: accept}},
		"torn as it runs": {
			plan{}, tally{attempts: 2}, symptoms{state: running, paused: true, torn: true},
			choice{next: careful, refresh: true, delay: 40 * time.Microsecond}},
		"torn to the end": {careful, last, symptoms{state: running, paused: true, torn: true}, choice{action: accept}},
		"torn only at the end": {
			plan{}, last, symptoms{state: running, paused: true, torn: true},
			choice{next: careful, refresh: true, delay: 240 * time.Microsecond}},
		"torn asleep": {
			plan{}, first, symptoms{state: asleep, torn: true}, choice{next: plan{careful: true, refreshed: true}, refresh: true}},
		"a gap": {
			plan{}, first, symptoms{state: asleep, hasGap: true, canRefresh: true}, choice{next: plan{refreshed: true}, refresh: true}},
		"a gap that stays": {
			plan{refreshed: true}, first, symptoms{state: asleep, hasGap: true, canRefresh: true}, choice{action: accept}},
		"a gap, with no refresh left": {plan{}, first, symptoms{state: asleep, hasGap: true}, choice{action: accept}},
		"a gap in a core":             {plan{}, first, symptoms{hasGap: true, canRefresh: true}, choice{action: accept}},
		"ever new thread states": {
			plan{refreshed: true}, first, symptoms{state: running, lacksState: true, canRefresh: true},
			choice{next: plan{refreshed: true}, refresh: true}},
	} {
		if got := choose(each.plan, each.soFar, each.seen); got != each.want {
			t.Errorf("%s: %+v, want %+v", name, got, each.want)
		}
	}
}

// Whatever a thread does, and even if no time passes, its attempts end and few of them stop it.
func TestAttemptsEnd(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		flag := func() bool { return rapid.Bool().Draw(t, "flag") }
		seen := symptoms{
			state:  rapid.SampledFrom([]native.State{"", native.Sleeping, native.Running}).Draw(t, "state"),
			paused: flag(), moved: flag(), unstoppable: flag(), repeated: flag(), late: flag(), lacksLocals: flag(),
			torn: flag(), hasGap: flag(), lacksState: flag(), mayHaveBorrowed: flag(), wantsRegisters: flag(), canRefresh: flag(),
		}
		limit := maxElusiveAttempts
		if seen.paused {
			limit = maxAttempts + 1
		}
		var current plan
		for attempts := 1; attempts <= limit; attempts++ {
			chosen := choose(current, tally{attempts: attempts, everPaused: seen.paused}, seen)
			if chosen.action != tryAgain {
				return
			}
			current = chosen.next
		}
		t.Fatalf("%+v is still read after %d attempts", seen, limit)
	})
}
