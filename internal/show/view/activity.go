package view

import (
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// States says what a group is doing, followed by anything else of note.
func (g Group) States(crash *report.Crash) []string {
	t := g[0]
	wait := g.commonWait()
	states := []string{activity(t, wait)}
	if crash != nil && crash.TID == t.TID {
		states[0] = "crashed"
	} else if owner := ownerOf(wait); owner != "" {
		states = append(states, owner)
	}
	if g.differs() {
		states = append(states, "not all for the same one")
	}
	if t.GIL == report.Holding {
		states = append(states, "holds the GIL")
	}
	if t.Collecting {
		states = append(states, "collecting garbage")
	}
	for _, id := range t.Subinterpreters {
		states = append(states, "in subinterpreter "+strconv.Itoa(id))
	}
	return states
}

// commonWait leaves out what the threads differ in.
func (g Group) commonWait() *report.Wait {
	if g[0].Wait == nil {
		return nil
	}
	common := *g[0].Wait
	for _, t := range g[1:] {
		if t.Wait == nil {
			return nil
		}
		if t.Wait.Name != common.Name {
			common.Name = ""
		}
		if peerOf(t.Wait) != peerOf(&common) {
			common.Peer = nil
		}
		if t.Wait.OwnerTID != common.OwnerTID || t.Wait.OwnerPID != common.OwnerPID {
			common.OwnerTID = 0
			common.OwnerPID = 0
			common.Others = nil
		}
		common.Timed = common.Timed && t.Wait.Timed
		common.OwnerGone = common.OwnerGone && t.Wait.OwnerGone
	}
	return &common
}

func activity(t *report.Thread, wait *report.Wait) string {
	switch {
	case t.State == report.Stopped && wait != nil:
		return "stopped, " + describeWait(t, wait)
	case t.State == report.Stopped || t.State == report.Exited:
		return string(t.State)
	case t.GIL == report.Waiting:
		return "waiting for the GIL"
	case t.State == report.Uninterruptible:
		return strings.TrimSuffix("waiting uninterruptibly in "+Escape(t.Syscall), " in ")
	case wait != nil:
		return describeWait(t, wait)
	}
	switch t.Syscall {
	case "":
		return Escape(string(t.State))
	case "nanosleep", "clock_nanosleep":
		return "sleeping"
	case "restart_syscall":
		return "waiting"
	}
	return "waiting in " + Escape(t.Syscall)
}

func describeWait(t *report.Thread, wait *report.Wait) (text string) {
	switch {
	case wait.Kind == report.OnSleep:
		return "sleeping"
	case wait.Kind == report.OnJoin && wait.OwnerTID != 0:
		text = "waiting to join thread " + strconv.Itoa(wait.OwnerTID)
	case wait.Kind == report.OnPipe, wait.Kind == report.OnSocket, wait.Kind == report.OnFile:
		object := wait.Name
		if object == "" {
			object = known.Awaited(wait)
		} else if wait.Kind == report.OnSocket && !strings.HasPrefix(object, "socket") {
			object = "socket " + object
		}
		text = "waiting on " + object
		if t.Syscall != "" && t.Syscall != "restart_syscall" {
			text = "waiting in " + t.Syscall + " on " + object
		}
	case wait.Kind == report.OnFutex:
		text = "waiting in futex"
	default:
		text = "waiting for " + known.Awaited(wait)
	}
	if wait.Timed {
		text += ", with a time-out"
	}
	return Escape(text)
}

func ownerOf(wait *report.Wait) string {
	if wait == nil || !known.IsLock(wait) {
		return ""
	}
	var owners []string
	if wait.OwnerTID != 0 {
		owners = append(owners, "thread "+strconv.Itoa(wait.OwnerTID))
	}
	if wait.OwnerTask != 0 {
		owners = append(owners, "a task")
	}
	if len(wait.Others) == 1 && wait.Others[0].PID == wait.OwnerPID {
		owners = append(owners, Escape(known.ProcessName(wait.Others[0])))
	} else if wait.OwnerPID != 0 {
		owners = append(owners, "process "+strconv.Itoa(wait.OwnerPID))
	}
	text := "held by " + strings.Join(owners, " of ")
	if wait.OwnerGone {
		text = "whose owner is gone"
	} else if len(owners) == 0 {
		return ""
	}
	if wait.Inferred {
		text += " (inferred)"
	}
	return text
}
