package live

import (
	"fmt"
	"os"
	"slices"
	"sync"
)

// A warningLog keeps what could not be hidden from a target, until someone takes it.
type warningLog struct {
	lock  sync.Mutex
	texts []string
	taken int
}

func (w *warningLog) add(text string) {
	const maxWarnings = 100
	w.lock.Lock()
	defer w.lock.Unlock()
	switch {
	case len(w.texts) > maxWarnings, slices.Contains(w.texts, text):
	case len(w.texts) == maxWarnings:
		w.texts = append(w.texts, "there are more such warnings, which are not shown")
	default:
		w.texts = append(w.texts, text)
	}
}

func (w *warningLog) addCall(tid int, name, problem string) {
	w.add(fmt.Sprintf("thread %d was interrupted in %s, which %s", tid, name, problem))
}

func (w *warningLog) take() []string {
	w.lock.Lock()
	defer w.lock.Unlock()
	texts := slices.Clone(w.texts[w.taken:])
	w.taken = len(w.texts)
	return texts
}

// TakeWarnings returns what has gone wrong since the last call, such as a system call that a stop has cut short.
func (p *Process) TakeWarnings() []string { return p.warnings.take() }

// TakeWarnings returns the system calls that tracing has disturbed since the last call. [Tree.Ready] announces them.
func (t *Tree) TakeWarnings() []string { return t.warnings.take() }

// noteHiddenCall says why a sleeping thread has no registers.
func (p *Process) noteHiddenCall(tid int) {
	const consequence = "some sleeping threads have no C frames, since stopping them could cut their system calls short, and "
	switch _, err := p.tasks.Thread(tid).Call(); {
	case os.IsPermission(err):
		p.warnings.add(consequence + "only their owner may see where they sleep; run pystackx as that user, or add CAP_DAC_READ_SEARCH")
	case os.IsNotExist(err) && p.exists(tid):
		p.warnings.add(consequence + "this kernel does not tell where they sleep (it has no /proc/PID/syscall)")
	}
}
