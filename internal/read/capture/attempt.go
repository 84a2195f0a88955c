package capture

import (
	"time"

	"github.com/pystackx/pystackx/native"
)

// This file decides what follows each attempt to read a thread for a dump. It touches no target and no clock.

const (
	maxAttempts = 12
	// maxElusiveAttempts is for a thread that has always gone back to sleep before it could be stopped, so that the
	// attempts have cost it nothing. A thread that shares our processor can keep that up for tens of milliseconds.
	maxElusiveAttempts = 128
	// gentleAttempts is how often a thread may wake during a reading before it is stopped.
	gentleAttempts = 4
	// minAttempts is how many attempts a stack gets even if it is so slow to read that they outlast retryWindow.
	minAttempts = 3
	// retryWindow ends a thread's attempts, which keeps a thread that cannot be stopped under a second.
	retryWindow = 300 * time.Millisecond
	// maxOverruns is how many stops may use all their time. The second stop knows what to copy, and the others are for
	// a busy machine.
	maxOverruns = 4
)

// A plan says how the next attempt reads the thread, and which remedies have been used up.
type plan struct {
	effort native.Effort
	// careful forbids short cuts, such as sharing code objects with other threads.
	careful bool
	// refreshed is set once the mappings and thread states have been read again for a gap or a tear.
	refreshed bool
	// hadRegisters is set once a stop has given a sleeping thread's registers.
	hadRegisters bool
}

// A tally sums up the attempts so far, including the latest.
type tally struct {
	attempts int
	// overruns counts the stops that used all their time.
	overruns   int
	elapsed    time.Duration
	everPaused bool
	// hasWholeStack is set if some attempt gave all the frames, and lacked only variables.
	hasWholeStack bool
}

// symptoms are what the latest attempt showed.
type symptoms struct {
	// state is empty for a thread of a core.
	state  native.State
	paused bool

	// gone, failed and moved are the ways in which the target gives no reading.
	gone, failed, moved bool
	// unstoppable is set if a stop was wanted and not made, and unsafe if that was because the program might notice.
	unstoppable, unsafe bool
	// repeated is set if the Python frames are those of the previous attempt during which the thread moved.
	repeated bool

	// late is set if frames needed memory that the stop had not copied, and lacksLocals if variables did.
	late, lacksLocals bool

	torn, hasGap, lacksState bool
	mayHaveBorrowed          bool
	wantsRegisters           bool
	// canRefresh is false once the process's mappings have been read again too often.
	canRefresh bool
}

// An action is what becomes of an attempt.
type action uint8

const (
	tryAgain action = iota
	// accept takes the reading, and marks any damage in it.
	accept
	// acceptPartial takes a reading whose stop was too short, and acceptWholeStack the last that lacked only variables.
	acceptPartial
	acceptWholeStack
	// acceptMoving drops the C frames of a thread that never stood still.
	acceptMoving
	// readWithoutStop is for a running thread that must not be stopped, and of which the kernel has no sample.
	readWithoutStop
	reportFailure
	reportExit
)

// A choice is an action. The other fields are only for tryAgain.
type choice struct {
	action action
	next   plan
	// refresh asks for the mappings and the thread states to be read again first.
	refresh bool
	delay   time.Duration
}

// choose decides what follows an attempt that was made by a plan.
func choose(current plan, soFar tally, seen symptoms) choice {
	switch {
	case seen.gone:
		return choice{action: reportExit}
	case seen.failed:
		return choice{action: reportFailure}
	case seen.unsafe && soFar.attempts < minAttempts: // its call may end, or it may fall asleep and be read in place
		return choice{next: current, refresh: seen.canRefresh} // it may also be a new Python thread
	case seen.unsafe:
		return choice{action: readWithoutStop}
	}

	outOfTime := soFar.elapsed > retryWindow && (soFar.attempts >= minAttempts || seen.unstoppable)
	isLast := soFar.attempts >= maxAttempts || outOfTime
	noMoreStops := isLast || soFar.overruns >= maxOverruns
	lacksFrames := seen.moved || seen.late
	partial := seen.late || seen.lacksLocals

	switch {
	case lacksFrames && noMoreStops && soFar.hasWholeStack:
		return choice{action: acceptWholeStack}
	case seen.moved:
		return afterMove(current, soFar, seen, isLast)
	case partial && noMoreStops:
		return choice{action: acceptPartial}
	case partial:
		return afterShortStop(current, seen)
	}
	return afterWholeReading(current, soFar, seen, isLast)
}

// afterMove is for a thread that ran while it was being read.
func afterMove(current plan, soFar tally, seen symptoms, isLast bool) choice {
	// We lost the processor during the stop and the thread was let go, which is no reason to be firmer.
	if seen.paused && soFar.attempts < maxAttempts {
		return choice{next: current}
	}

	isElusive := soFar.attempts >= maxAttempts && !soFar.everPaused && !seen.unstoppable
	mayPursue := soFar.attempts < maxElusiveAttempts && soFar.elapsed < retryWindow
	if isElusive && mayPursue {
		// A growing delay takes us out of step with the thread's sleeps.
		return choice{next: current, delay: time.Duration(soFar.attempts) * time.Microsecond}
	}

	stopWasTried := current.effort == native.Firmly || seen.unstoppable || soFar.attempts >= maxAttempts
	nothingLeftToTry := isLast && stopWasTried
	framesAreSteady := seen.repeated && soFar.attempts > gentleAttempts
	if nothingLeftToTry || framesAreSteady {
		return choice{action: acceptMoving}
	}

	next := current
	if isLast || soFar.attempts >= gentleAttempts {
		next.effort = native.Firmly
	}
	return choice{next: next}
}

// afterShortStop is for a stop that did not copy all that the reading needed.
func afterShortStop(current plan, seen symptoms) choice {
	next := current
	if current.effort == native.ForRegisters {
		// With its registers known, the thread can be read asleep, where there is no limit on time.
		next.effort = native.Gently
		next.hadRegisters = true
		return choice{next: next}
	}
	next.careful = true
	return choice{next: next, refresh: seen.torn || seen.hasGap}
}

// afterWholeReading looks for a flaw that another attempt could mend.
func afterWholeReading(current plan, soFar tally, seen symptoms, isLast bool) choice {
	const delayPerAttempt = 20 * time.Microsecond
	isLive := seen.state != ""
	isRunning := seen.state == native.Running
	// Only a careful reading looks behind the tear of a stopped thread, so that is worth one more attempt.
	owesCarefulReading := seen.torn && seen.paused && !current.careful
	mayStopForRegisters := isLive && !seen.paused && current.effort == native.Gently && !current.hadRegisters
	mayBeOutOfDate := isLive && (seen.torn || seen.hasGap || seen.lacksState)

	next := current
	switch {
	case seen.mayHaveBorrowed && !current.careful:
		next.careful = true
		return choice{next: next}

	case isLast && !owesCarefulReading:
		return choice{action: accept}

	case seen.wantsRegisters && mayStopForRegisters:
		next.effort = native.ForRegisters
		return choice{next: next}

	case isRunning && seen.torn:
		// The delay lets the thread get past the instructions at which its frames are torn.
		next.careful = true
		return choice{next: next, refresh: true, delay: time.Duration(soFar.attempts) * delayPerAttempt}

	case mayBeOutOfDate && !current.refreshed && (seen.canRefresh || seen.torn):
		next.refreshed = true
		next.careful = seen.torn
		return choice{next: next, refresh: true}

	case isRunning && seen.lacksState && seen.canRefresh:
		// Threads that C code starts get a new thread state for each call into Python.
		return choice{next: next, refresh: true}
	}
	return choice{action: accept}
}
