package waits

import (
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// MarkGIL fills in the GIL of threads, which are the captured ones as reported.
func MarkGIL(mem native.Memory, captured []*capture.Thread, threads []*report.Thread) {
	// Threads are read one after another, so several may each have held the GIL in their turn. The last counts.
	lastHolder := map[native.Range]int64{}
	for _, c := range captured {
		if c.GIL.Held {
			lastHolder[c.GIL.Lock] = max(lastHolder[c.GIL.Lock], c.Order)
		}
	}
	queued := muslGILWaiters(mem, captured)
	for i, c := range captured {
		switch {
		case c.GIL.Held && lastHolder[c.GIL.Lock] == c.Order:
			threads[i].GIL = report.Holding
		case c.GIL.Exists && !c.GIL.Held && (queued[c] || awaitsGIL(c, threads[i].Frames)):
			threads[i].GIL = report.Waiting
		}
	}
}

func awaitsGIL(c *capture.Thread, frames []report.Frame) bool {
	sleeps := sleepsOnFutex(c)
	if sleeps && c.GIL.Lock.Size() > 0 {
		return c.GIL.Lock.Contains(native.Addr(c.Syscall.Args[0]))
	}
	// Before 3.7 the lock cannot be found, and between its naps a waiter is in no system call.
	for i, frame := range slices.Backward(frames) {
		switch {
		case known.WaitsForGIL(frame.Function):
			return true
		case frame.Function == "" && frame.Role == report.Interpreter && i > 0 && known.AcquiresGIL(frames[i-1].Function):
			return true // take_gil, in a stripped interpreter
		case frame.Role == report.System, frame.Inlined, known.AcquiresLock(frame.Function):
		default:
			return sleeps && (frame.Kind == report.Python || known.AcquiresGIL(frame.Function))
		}
	}
	return false
}

func sleepsOnFutex(c *capture.Thread) bool {
	return c.Syscall != nil && (c.Syscall.Name == "futex" || c.Syscall.Name == "restart_syscall")
}

// sinceLastTimestamp bounds a wait for the GIL, which the scheduler cannot time because its waiters wake every 5 ms.
// A call that slept or had a time-out has left a time on the stack, and the thread was not yet waiting then.
// It returns 0 if there is none.
func (w *reader) sinceLastTimestamp(c *capture.Thread) (seconds float64) {
	const mostSearched, billion = 2048, 1e9
	frames := c.Stack.Frames
	// The function that takes the GIL has the time of its own next nap.
	taker := slices.IndexFunc(frames, func(f native.Frame) bool { return f.Module != nil && w.process.Role(f.Module) != report.System })
	eval := slices.IndexFunc(frames, func(f native.Frame) bool { return f.Anchored })
	if w.Descriptors == nil || taker < 0 || eval <= taker {
		return 0
	}
	now := w.Descriptors.Now()
	start := frames[taker].CFA
	var previous native.Addr
	for at := start; at < min(frames[eval].SP, start+mostSearched); at += 8 {
		word, _ := native.ReadPointer(w.mem, at)
		stamps := []float64{float64(word) / billion}
		if word < billion && word > 0 {
			stamps = append(stamps, float64(previous)+float64(word)/billion)
		}
		for _, stamp := range stamps {
			if age := rounded(now - stamp); stamp > 1 && age > 0 && (seconds == 0 || age < seconds) {
				seconds = age
			}
		}
		previous = word
	}
	return seconds
}
