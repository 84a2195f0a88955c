package record

import (
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/flow/sample"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native/live"
)

const (
	maxMembers, maxWarnings = 4096, 20
	// A process that cannot be opened is tried at each of its first samples, and then ever less often.
	quickTries, slowTry = 8, time.Second
)

// A family is the processes that are being sampled.
type family struct {
	sampling sample.Config
	into     *profile.Recording
	open     func(pid int) (*live.Process, error)
	root     int
	members  map[int]*member
	warnings []string
	// These explain an empty profile.
	everOpened, everPython bool
	openError              error
}

type member struct {
	// These are nil while it cannot be opened.
	target  *live.Process
	sampler *sample.Sampler
	// process is its last program.
	process *profile.Process

	// failures counts the tries to open it since firstFailed.
	failures           int
	firstFailed, tried time.Time
}

// isDue waits only a small part of the time for which a process has failed, since on a busy machine it may be in exec
// for many samples.
func (m *member) isDue(now time.Time) bool {
	const part = 8
	return m.failures < quickTries || now.Sub(m.tried) >= min(m.tried.Sub(m.firstFailed)/part, slowTry)
}

// sampler returns the one for the program that a process runs now, or nil.
func (f *family) sampler(pid int) *sample.Sampler {
	m := f.members[pid]
	if m == nil {
		m = &member{}
		f.members[pid] = m
	}
	if m.sampler != nil && m.sampler.Current() {
		return m.sampler
	}
	f.retire(m)
	if !m.isDue(time.Now()) {
		return nil
	}
	target, err := f.open(pid)
	if err == nil {
		if m.sampler, err = sample.New(target, f.parentOf(target), f.sampling, f.into); err == nil {
			m.target = target
			m.process = m.sampler.Process
			m.failures = 0
			f.everOpened = true
			return m.sampler
		}
		target.Close()
	}
	m.failures = m.failures + 1
	m.tried = time.Now()
	f.openError = err
	if m.failures == 1 {
		m.firstFailed = m.tried
	}
	if m.failures == quickTries+1 && procfs.Alive(pid) {
		f.warn(err.Error())
	}
	return nil
}

// parentOf takes the root for that of a descendant whose own has gone.
func (f *family) parentOf(target *live.Process) *profile.Process {
	info := target.Process()
	for _, pid := range []int{info.Parent, f.root} {
		if m := f.members[pid]; info.PID != f.root && m != nil && m.process != nil {
			return m.process
		}
	}
	return nil
}

func (f *family) retire(m *member) {
	if m.sampler == nil {
		return
	}
	f.everPython = f.everPython || m.sampler.RunsPython()
	for _, warning := range m.sampler.Close() {
		f.warn(warning)
	}
	m.target.Close()
	m.sampler = nil
	m.target = nil
}

// dropExited frees what was kept for the processes that have ended.
func (f *family) dropExited() {
	for pid, m := range f.members {
		if (m.sampler == nil || !m.sampler.Current()) && !procfs.Alive(pid) {
			f.retire(m)
			delete(f.members, pid)
		}
	}
}

func (f *family) takeDisturbances() (warnings []string) {
	for _, m := range f.members {
		if m.target != nil {
			warnings = append(warnings, m.target.TakeWarnings()...)
		}
	}
	return warnings
}

func (f *family) rootLives() bool {
	m := f.members[f.root]
	return m != nil && m.sampler != nil && m.sampler.Current() || procfs.Alive(f.root)
}

func (f *family) closeAll() {
	for _, m := range f.members {
		f.retire(m)
	}
	if f.into.Full() {
		f.warn("there were too many distinct stacks, so some later ones are cut short")
	}
}

func (f *family) warn(text string) {
	if len(f.warnings) < maxWarnings && !slices.Contains(f.warnings, text) {
		f.warnings = append(f.warnings, text)
	}
}
