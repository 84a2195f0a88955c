package waits

import (
	"cmp"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// readInitialisers is for a C++ static's guard and for pthread_once. Neither records who is initialising, but it must be
// a thread that is inside the same function, and is not waiting there itself.
func (w *reader) readInitialisers() {
	for i, t := range w.threads {
		at := len(t.Frames) - len(libcFrames(t.Frames))
		if t.Wait == nil || t.Wait.Kind != report.OnFutex && t.Wait.Kind != report.OnCondvar || t.Wait.Timed || at == 0 {
			continue
		}
		guard := slices.IndexFunc(t.Frames, func(f report.Frame) bool { return known.GuardsStatic(f.Function) })
		const inProgress, stateBits = 1, 3
		f, _ := futexOf(w.captured[i].Syscall)
		once := guard < 0 && f.value&stateBits == inProgress && at < len(t.Frames) &&
			known.LibraryOf(t.Frames[at].Module).HasGlibcLocks()
		if guard > 0 {
			at = guard
		} else if !once {
			continue
		}
		caller := physicalFrame(t.Frames, at-1)
		owners := w.threadsInside(caller, once)
		if guard > 0 {
			*t.Wait = report.Wait{Kind: report.OnOnce, Address: t.Wait.Address,
				Name: "a static in " + cmp.Or(t.Frames[at-1].Function, "a function")}
		} else if len(owners) == 1 || callsLibc(t.Frames, known.Once) {
			t.Wait.Kind = report.OnOnce
		}
		if len(owners) == 1 {
			t.Wait.OwnerTID = owners[0]
			t.Wait.Inferred = true
		}
	}
}

func physicalFrame(frames []report.Frame, at int) *report.Frame {
	for at > 0 && frames[at].Inlined {
		at--
	}
	return &frames[at]
}

// threadsInside returns those that are in the function of a frame, and have gone on into other code than the C library's.
// With sameCall they must have made the very same call, through the C library.
func (w *reader) threadsInside(caller *report.Frame, sameCall bool) (tids []int) {
	if inside, cached := w.initialisers[caller.Site]; cached || caller.PC == nil {
		return inside
	}
	for _, t := range w.threads {
		at := slices.IndexFunc(t.Frames, func(f report.Frame) bool {
			return f.PC != nil && !f.Inlined && f.Module == caller.Module && f.Function == caller.Function &&
				f.FunctionOffset == caller.FunctionOffset && (*f.PC == *caller.PC) == sameCall
		})
		if at < 0 {
			continue
		}
		below := slices.DeleteFunc(slices.Clone(t.Frames[at+1:]), func(f report.Frame) bool { return f.Inlined })
		if !sameCall || len(below) > 0 && below[0].Role == report.System && len(libcFrames(below)) < len(below) {
			tids = append(tids, t.TID)
		}
	}
	w.initialisers[caller.Site] = tids
	return tids
}
