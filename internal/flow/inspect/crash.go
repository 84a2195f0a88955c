package inspect

import (
	"context"
	"slices"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/read/crash"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// addDetails looks up what a plain dump has no time for. crashed is the index of the thread that has, or -1.
func addDetails(ctx context.Context, p *capture.Process, table *symbolize.Table, threads []*capture.Thread, crashed int, o Options) {
	if o.Detail == symbolize.AddressesOnly {
		return
	}
	if o.Locals != nil {
		table.ReadVariables(threads, o.Locals)
	} else if crashed >= 0 {
		table.ReadVariables(threads[crashed:crashed+1], nil)
	}
	if crashed >= 0 {
		p.Guard("examining the crashed thread", func() { table.Examine(ctx, threads[crashed]) })
	}
	if crashed >= 0 || o.NameTest || o.Detail == symbolize.Everything {
		p.Guard("naming packages", func() { table.NamePackages(ctx) })
	}
}

// addCrash also moves the crashed thread to the front.
func addCrash(p *capture.Process, captured []*capture.Thread, at int, process *report.Process) {
	if at < 0 {
		process.Crash = crash.Read(p, nil, nil)
		return
	}
	thread := process.Threads[at]
	process.Threads = slices.Insert(slices.Delete(process.Threads, at, at+1), 0, thread)
	process.Crash = crash.Read(p, captured[at], thread)
	process.Crash.Test = process.Test
	process.Crash.Worker = process.Worker
}

// keepBlamedVariables leaves only those of the blamed frame and of the program's own below it. A frame that has run out
// of stack has not yet stored its own.
func keepBlamedVariables(process *report.Process) {
	crash := process.Crash
	reached := false
	for i := range process.Threads[0].Frames {
		f := &process.Threads[0].Frames[i]
		reached = reached || f == crash.Frame
		if !reached || crash.Kind == report.StackOverflow ||
			f != crash.Frame && (known.IsRuntimeCode(f.Site) || known.IsGlue(f.Site)) {
			f.Locals = nil
		}
	}
}

// ExitMatters reports whether a process that is held as a thread exits may have crashed in all but name.
// inherited is the environment that it began with.
func ExitMatters(target native.Target, tid, status int, inherited []string) (matters bool) {
	_ = work.Guard(func() { // what cannot be read is let go
		p, err := openExiting(target)
		if err != nil {
			return
		}
		defer p.Close()
		matters = crash.MayBeUnexpected(p, p.PC(tid), status, inherited)
	})
	return matters
}

// openExiting spares a forked process the search for its interpreter, as its exit is never put down to a test.
func openExiting(target native.Target) (*capture.Process, error) {
	if target.Process().Forked {
		return capture.OpenMemory(target)
	}
	return capture.Open(target, capture.Config{Serially: true})
}
