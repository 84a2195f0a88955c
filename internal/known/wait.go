package known

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/report"
)

var waitKinds = []struct {
	kind report.WaitKind
	lock bool
	// noun follows "waits for". If the wait has a name, named and that name do instead.
	noun, named string
}{
	{kind: report.OnGIL, lock: true, noun: "the GIL"},
	{kind: report.OnMutex, lock: true, noun: "a pthread mutex"},
	{kind: report.OnRWLock, lock: true, noun: "a pthread rwlock"},
	{kind: report.OnPyMutex, lock: true, noun: "a PyMutex"},
	{kind: report.OnLock, lock: true, noun: "a Lock"},
	{kind: report.OnRLock, lock: true, noun: "an RLock"},
	{kind: report.OnStreamLock, lock: true, noun: "a buffered file's lock"},
	{kind: report.OnProcessLock, lock: true, noun: "a multiprocessing lock"},
	{kind: report.OnImport, lock: true, noun: "the import lock", named: "the import lock of "},
	{kind: report.OnFileLock, lock: true, noun: "a file lock", named: "a lock on "},
	{kind: report.OnOnce, lock: true, noun: "pthread_once", named: "the initialisation of "},
	{kind: report.OnWorld, noun: "the other threads to stop", named: "the end of "},
	{kind: report.OnConnection, noun: "a connection"},
	{kind: report.OnResult, noun: "a pool's result"},
	{kind: report.OnPipe, noun: "a pipe", named: " "},
	{kind: report.OnSocket, noun: "a socket", named: "socket "},
	{kind: report.OnFile, noun: "a file", named: " "},
	{kind: report.OnCall, noun: "a remote call"},
	{kind: report.OnCondvar, noun: "a pthread condition variable"},
	{kind: report.OnSemaphore, noun: "a Semaphore"},
	{kind: report.OnCondition, noun: "a Condition"},
	{kind: report.OnEvent, noun: "an Event"},
	{kind: report.OnBarrier, noun: "a Barrier"},
	{kind: report.OnFuture, noun: "a Future"},
	{kind: report.OnQueue, noun: "a Queue", named: "Queue."},
	{kind: report.OnJoin, noun: "a thread to end"},
	{kind: report.OnChild, noun: "a child process"},
}

// IsLock reports whether the thing awaited is held by one thread and then passed on.
func IsLock(wait *report.Wait) bool {
	for _, row := range waitKinds {
		if row.kind == wait.Kind {
			return row.lock
		}
	}
	return false
}

// Awaited names the thing awaited, to follow "waits for".
func Awaited(wait *report.Wait) string {
	if wait.Kind == report.OnChild && wait.OwnerPID != 0 {
		return "child process " + strconv.Itoa(wait.OwnerPID)
	}
	if wait.Kind == report.OnWorld && len(wait.Needs) == 1 && len(wait.Needs[0]) == 1 {
		return fmt.Sprintf("thread %d to stop", wait.Needs[0][0].TID)
	}
	if wait.Peer != nil {
		return wait.Peer.Address
	}
	for _, row := range waitKinds {
		switch {
		case row.kind != wait.Kind:
		case wait.Kind == report.OnSocket && strings.HasPrefix(wait.Name, "socket"):
			return wait.Name
		case row.named != "" && wait.Name != "":
			return strings.TrimPrefix(row.named, " ") + wait.Name
		default:
			return row.noun
		}
	}
	return "a " + string(wait.Kind)
}

// Duration writes such as "40ms", "1.5s", "4m12s" or "3d2h".
func Duration(seconds float64) string {
	const (
		minute = 60
		hour   = 3600
		day    = 86400
	)
	switch whole := int64(min(seconds, 1e12)); {
	case seconds < 1:
		return strconv.Itoa(int(max(seconds*1000, 1))) + "ms"
	case seconds < 10:
		return strconv.FormatFloat(math.Floor(seconds*10)/10, 'f', -1, 64) + "s"
	case whole < minute:
		return fmt.Sprintf("%ds", whole)
	case whole < hour:
		return fmt.Sprintf("%dm%02ds", whole/minute, whole%minute)
	case whole < day:
		return fmt.Sprintf("%dh%02dm", whole/hour, whole%hour/minute)
	default:
		return fmt.Sprintf("%dd%dh", whole/day, whole%day/hour)
	}
}

// Long is how many seconds of evidence a finding needs, if it rests on duration.
const Long = 1.0

// ProcessName is such as "process 7 (sleep 60)".
func ProcessName(other report.Other) string {
	const longest = 40
	name := "process " + strconv.Itoa(other.PID)
	if len(other.Command) == 0 {
		return name
	}
	command := strings.Join(append([]string{path.Base(other.Command[0])}, other.Command[1:]...), " ")
	if len(command) > longest {
		// Cutting inside a word could keep a part of a password from being masked.
		command = command[:max(strings.LastIndexByte(command[:longest], ' '), 0)] + " …"
	}
	return name + " (" + strings.TrimSpace(command) + ")"
}

// FindingName heads a finding.
func FindingName(kind report.FindingKind) string {
	return cmp.Or(map[report.FindingKind]string{
		report.OddOneOut: "Odd one out",
		report.Deadlock:  "Deadlock", report.OrphanedLock: "Orphaned lock", report.LeftByFork: "Left by fork", report.LostWork: "Lost work",
		report.FullPipe: "Full pipe", report.OpenPipe: "Open pipe", report.LoopBlocked: "Event loop blocked",
		report.SpinningThread: "Spinning", report.PoolExhausted: "Pool exhausted", report.ExitBlocked: "Exit blocked",
		report.SilentPeer: "Silent peer", report.Contention: "Contention", report.Standstill: "Standstill",
	}[kind], "Finding")
}

// AwaitsAnswer reports whether a wait is for a peer whose turn it is.
func AwaitsAnswer(wait *report.Wait) bool {
	return wait != nil && wait.Peer != nil &&
		slices.Contains([]report.PeerState{report.Connecting, report.Unaccepted, report.Unanswered}, wait.Peer.State)
}
