package inspect

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/internal/read/waits"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sched"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// A history is what was seen of one thread while it was watched.
type history struct {
	first, last time.Duration // of processor time
	// calls is its stack, at the last look. changed is set if that has differed.
	calls   string
	changed bool
	// rested is set if it was seen asleep, other than for the GIL.
	rested bool
}

type observation struct {
	lasted    time.Duration
	histories map[int]*history
}

// watch looks at the threads now and then. It reads only those that have run since the last look.
func watch(ctx context.Context, pids []int, duration time.Duration, options Options) observation {
	const looks = 12
	o := observation{histories: map[int]*history{}}
	started := time.Now()
	if duration <= 0 {
		return o
	}
	// The arguments tell one call of a function from the next.
	quick := Options{Detail: symbolize.AddressesOnly, Locals: &cpython.Limits{Depth: 1, Length: 40}, Host: options.Host}
	quick.Unstopped = options.Unstopped
	for look := 0; look <= looks; look++ {
		select {
		case <-ctx.Done():
			return o
		case <-time.After(time.Until(started.Add(duration / looks * time.Duration(look)))):
		}
		alive := false
		for _, pid := range pids {
			alive = alive || procfs.Alive(pid)
			quick.Threads.IDs = o.thoseThatRan(pid)
			quick.Threads.Name = options.Threads.Name
			if len(quick.Threads.IDs) == 0 {
				continue
			}
			if process, err := openLive(ctx, live.Open, pid, quick); err == nil {
				o.note(process.Threads)
			}
		}
		o.lasted = time.Since(started)
		if !alive {
			break
		}
	}
	return o
}

func (o *observation) thoseThatRan(pid int) map[int]bool {
	ran := map[int]bool{}
	for _, tid := range procfs.Threads(pid) {
		cpu := sched.ProcessorTime(procfs.Thread(tid))
		if h := o.histories[tid]; h == nil {
			o.histories[tid] = &history{first: cpu, last: cpu}
		} else if cpu != h.last {
			h.last = cpu
			ran[tid] = true
		}
	}
	return ran
}

func (o *observation) note(threads []*report.Thread) {
	for _, t := range threads {
		h := o.histories[t.TID]
		if h == nil || t.Unsure != "" {
			continue
		}
		calls := callsOf(t)
		h.changed = h.changed || h.calls != "" && h.calls != calls
		h.calls = calls
		h.rested = h.rested || t.State != report.Running && t.GIL != report.Waiting
	}
}

// callsOf describes a stack, but for where it is within its innermost Python function. With no Python it takes the
// outer C frames.
func callsOf(t *report.Thread) string {
	const varyingC = 2
	var text strings.Builder
	line := 0
	for _, f := range t.Frames {
		if f.Kind != report.Python {
			continue
		}
		fmt.Fprintln(&text, line, f.File, f.Function)
		for _, local := range f.Locals {
			if local.Argument {
				fmt.Fprintln(&text, local.Value)
			}
		}
		line = f.Line
	}
	for i := 0; line == 0 && i < len(t.Frames)-varyingC; i++ {
		fmt.Fprintln(&text, t.Frames[i].Offset)
	}
	return text.String() + "."
}

func (o *observation) addTo(r *report.Report) {
	if o.lasted == 0 {
		return
	}
	r.WatchSeconds = waits.Seconds(o.lasted)
	for _, p := range r.Processes {
		for _, t := range p.Threads {
			h := o.histories[t.TID]
			if h == nil { // it has only just started
				t.Progress = report.Moving
				continue
			}
			t.CPUShare = min(math.Round(100*float64(h.last-h.first)/float64(o.lasted))/100, 1)
			t.Progress = h.progress(t, r.WatchSeconds)
			if h.last == h.first && t.State != report.Running &&
				t.AsleepSeconds == 0 {
				t.AsleepSeconds = r.WatchSeconds
			}
		}
	}
}

func (h *history) progress(t *report.Thread, watched float64) report.Progress {
	const busy = 0.04 // more than a waiter for the GIL takes
	wait := t.Wait
	switch {
	case h.last == h.first && t.State != report.Running:
		return report.Blocked
	case h.changed || h.calls == "":
		return report.Moving
	case !h.rested && t.CPUShare >= busy:
		return report.Spinning
	case wait == nil:
		return report.Moving
	// These wake now and then, only to wait again.
	case wait.Kind == report.OnGIL && !h.rested, wait.Kind == report.OnWorld, wait.Kind == report.OnFileLock,
		wait.Kind == report.OnChild && wait.Timed,
		wait.Peer != nil && wait.Peer.SilentSeconds >= watched, t.AsleepSeconds >= watched:
		return report.Blocked
	}
	return report.Moving
}
