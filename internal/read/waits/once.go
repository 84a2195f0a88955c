package waits

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// readInitialisers is for a C++ static's guard and for pthread_once. Neither records who is initialising, but that must
// be a thread which is inside the same function, and is not waiting there itself.
func (r *reader) readInitialisers() {
	for _, each := range r.threads {
		wait := each.thread.Wait
		if wait == nil || wait.Timed {
			continue
		}
		if wait.Kind == report.OnFutex || wait.Kind == report.OnCondvar {
			r.readInitialiser(each)
		}
	}
}

func (r *reader) readInitialiser(each *waiter) {
	frames := each.thread.Frames
	wait := each.thread.Wait
	libcEntry := len(frames) - len(libcFrames(frames))
	if libcEntry == 0 {
		return
	}
	guard := slices.IndexFunc(frames, func(frame report.Frame) bool { return known.GuardsStatic(frame.Function) })
	var owners []int
	switch {
	case guard > 0:
		owners = r.threadsInside(physicalFrame(frames, guard-1), false)
		name := "a static in " + cmp.Or(frames[guard-1].Function, "a function")
		*wait = report.Wait{Kind: report.OnOnce, Address: wait.Address, Name: name}
	case guard < 0 && mayBeInOnce(each.captured.Syscall, frames[libcEntry:]):
		owners = r.threadsInside(physicalFrame(frames, libcEntry-1), true)
		if len(owners) == 1 || callsLibc(frames, known.Once) {
			wait.Kind = report.OnOnce
		}
	}
	if len(owners) == 1 {
		wait.OwnerTID = owners[0]
		wait.Inferred = true
	}
}

// mayBeInOnce needs no symbols: it goes by the value that glibc's pthread_once_t has while its function runs.
func mayBeInOnce(call *native.Syscall, libc []report.Frame) bool {
	const (
		stateBits  = 3
		inProgress = 1
	)
	f, _ := futexOf(call)
	return f.value&stateBits == inProgress && len(libc) > 0 && known.LibraryOf(libc[0].Module).HasGlibcLocks()
}

// physicalFrame returns the frame at an index or, if that frame is inlined, the frame that it lies in.
func physicalFrame(frames []report.Frame, at int) *report.Frame {
	for at > 0 && frames[at].Inlined {
		at--
	}
	return &frames[at]
}

// threadsInside returns the threads that are in the function of a frame, and have got past the wait there.
// With sameCall they must have made the very same call, and gone through the C library into other code.
// Without it they must be at another call.
func (r *reader) threadsInside(caller *report.Frame, sameCall bool) []int {
	tids, seen := r.initialisers[caller.Site]
	if seen || caller.PC == nil {
		return tids
	}
	isWanted := func(frame report.Frame) bool {
		if frame.PC == nil || frame.Inlined {
			return false
		}
		sameFunction := frame.Module == caller.Module && frame.Function == caller.Function &&
			frame.FunctionOffset == caller.FunctionOffset
		samePC := *frame.PC == *caller.PC
		return sameFunction && samePC == sameCall
	}
	for _, each := range r.threads {
		frames := each.thread.Frames
		at := slices.IndexFunc(frames, isWanted)
		if at >= 0 && (!sameCall || passesThroughLibc(frames[at+1:])) {
			tids = append(tids, each.thread.TID)
		}
	}
	r.initialisers[caller.Site] = tids
	return tids
}

// passesThroughLibc reports whether some frames begin in the C library, and go on into other code.
func passesThroughLibc(frames []report.Frame) bool {
	physical := slices.DeleteFunc(slices.Clone(frames), func(frame report.Frame) bool { return frame.Inlined })
	return len(physical) > 0 && physical[0].Role == report.System && len(libcFrames(physical)) < len(physical)
}
