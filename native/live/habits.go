package live

import (
	"sync"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// habits is what looks at one thread have shown of the system calls that it makes.
type habits struct {
	// caught is set once a stop has found the thread in a call that could not simply be repeated.
	caught bool
	// transferred is when the thread was last seen asleep in a transfer.
	transferred time.Time
	// napped is when a thread that wakes too often to be read asleep was last seen asleep in another call.
	napped time.Time

	// awake is the first look since the thread last slept.
	awake look
	// cleared is set if the thread has been seen outside any call since that look.
	cleared bool
	// Processor time is judged since each of two marks. At first, older is the thread's birth.
	older, newer processorTime
}

// A look is a running thread's counts at one time.
type look struct {
	at               time.Time
	sleeps, switches int
	// queued is set if the thread waits for a processor, perhaps after being woken inside a call.
	queued bool
	used   processorTime
}

type processorTime struct{ total, system time.Duration }

func (t processorTime) mostlyUserSince(mark processorTime) bool {
	const enough = 20 * time.Millisecond // the kernel counts in steps of 10
	total := t.total - mark.total
	system := t.system - mark.system
	return total >= enough && system <= total/4
}

// transfersLately is true of a thread that is likely to be in another transfer whenever it runs outside Python.
func (h *habits) transfersLately(now time.Time) bool { return now.Sub(h.transferred) < time.Second }

// hasJustWoken is true of a thread that has had no time to get far into a transfer.
func (h *habits) hasJustWoken(now time.Time) bool { return now.Sub(h.napped) < 300*time.Microsecond }

// note takes in a look. computes says that the thread spends its time outside the kernel. steady says that it has
// also run for some time without sleeping, as it would soon have done in a transfer.
func (h *habits) note(now look, leastAwake time.Duration) (computes, steady bool) {
	const window = 100 * time.Millisecond
	if h.awake.at.IsZero() {
		h.newer = now.used
	}
	if h.awake.at.IsZero() || now.sleeps != h.awake.sleeps {
		h.awake = now
		h.cleared = false
	}
	if now.used.total-h.newer.total >= window {
		h.older = h.newer
		h.newer = now.used
	}
	computes = now.used.mostlyUserSince(h.older) || now.used.mostlyUserSince(h.newer)
	hasRun := !now.queued || now.switches != h.awake.switches
	return computes, computes && hasRun && now.at.Sub(h.awake.at) >= leastAwake
}

// habitLog has the habits of a process's threads. It is safe for concurrent use.
type habitLog struct {
	lock     sync.Mutex
	byThread map[int]*habits
	// pruneAt is the size at which threads that have exited are forgotten.
	pruneAt int
}

func (l *habitLog) update(tid int, change func(*habits)) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.byThread[tid] == nil {
		l.prune()
		l.byThread[tid] = &habits{}
	}
	change(l.byThread[tid])
}

func (l *habitLog) prune() {
	if len(l.byThread) < l.pruneAt {
		return
	}
	living := map[int]*habits{}
	for tid, h := range l.byThread {
		if procfs.Alive(tid) {
			living[tid] = h
		}
	}
	l.byThread = living
	l.pruneAt = 2*len(living) + 1024
}
