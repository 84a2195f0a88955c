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
	// firstCPU and lastCPU are the thread's processor time at the first look and at the last.
	firstCPU, lastCPU time.Duration
	// calls is the stack at the last look. changed is set if the stack has ever differed.
	calls   string
	changed bool
	// rested is set if the thread was seen asleep, other than for the GIL.
	rested bool
}

type observation struct {
	lasted    time.Duration
	histories map[int]*history
}

// watch looks at the threads now and then. It reads only the threads that have run since the last look.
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
			quick.Threads.IDs = o.threadsThatRan(pid)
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

func (o *observation) threadsThatRan(pid int) map[int]bool {
	ran := map[int]bool{}
	for _, tid := range procfs.Threads(pid) {
		cpu := sched.ProcessorTime(procfs.Thread(tid))
		if h := o.histories[tid]; h == nil {
			o.histories[tid] = &history{firstCPU: cpu, lastCPU: cpu}
		} else if cpu != h.lastCPU {
			h.lastCPU = cpu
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
		if h.calls != "" && h.calls != calls {
			h.changed = true
		}
		h.calls = calls
		if t.State != report.Running && t.GIL != report.Waiting {
			h.rested = true
		}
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
	return text.String() + "." // never empty, which stands for no look
}

func (o *observation) addTo(r *report.Report) {
	if o.lasted == 0 {
		return
	}
	r.WatchSeconds = waits.Seconds(o.lasted)
	for _, p := range r.Processes {
		for _, t := range p.Threads {
			h := o.histories[t.TID]
			if h == nil { // the thread has only just started
				t.Progress = report.Moving
				continue
			}
			share := float64(h.lastCPU-h.firstCPU) / float64(o.lasted)
			t.CPUShare = min(math.Round(100*share)/100, 1)
			t.Progress = h.progress(t, r.WatchSeconds)
			if h.sleptThrough(t) && t.AsleepSeconds == 0 { // the kernel keeps no time of its last run
				t.AsleepSeconds = r.WatchSeconds
			}
		}
	}
}

func (h *history) sleptThrough(t *report.Thread) bool {
	return h.lastCPU == h.firstCPU && t.State != report.Running
}

func (h *history) progress(t *report.Thread, watchSeconds float64) report.Progress {
	const busy = 0.04 // a larger share of a processor than a waiter for the GIL takes
	switch {
	case h.sleptThrough(t):
		return report.Blocked
	case h.changed || h.calls == "":
		return report.Moving
	case !h.rested && t.CPUShare >= busy:
		return report.Spinning
	case t.Wait != nil && h.wokeOnlyToWaitAgain(t, watchSeconds):
		return report.Blocked
	}
	return report.Moving
}

func (h *history) wokeOnlyToWaitAgain(t *report.Thread, watchSeconds float64) bool {
	w := t.Wait
	peerStayedSilent := w.Peer != nil && w.Peer.SilentSeconds >= watchSeconds
	if peerStayedSilent || t.AsleepSeconds >= watchSeconds {
		return true
	}
	switch w.Kind {
	case report.OnGIL:
		return !h.rested
	case report.OnChild:
		return w.Timed
	case report.OnWorld, report.OnFileLock:
		return true
	}
	return false
}
