package record

import (
	"time"

	"github.com/pystackx/pystackx/internal/flow/sample"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/live"
)

const (
	maxMembers = 4096
	// A process that cannot be opened is tried at each of its first samples, and then ever less often.
	quickTries = 8
	slowTry    = time.Second
)

// A family is the processes that are being sampled.
type family struct {
	sampling sample.Config
	into     *profile.Recording
	open     func(pid int) (*live.Process, error)
	root     int
	members  map[int]*member
	warnings work.Warnings
	// These fields explain an empty profile.
	everOpened, everPython bool
	openError              error
}

type member struct {
	// target and sampler are nil while the process cannot be opened.
	target  *live.Process
	sampler *sample.Sampler
	// process is the last program that the process ran.
	process *profile.Process

	// failures counts the tries to open the process since firstFailed.
	failures           int
	firstFailed, tried time.Time
}

// isSampled reports whether the member has a sampler for the program that it runs now.
func (m *member) isSampled() bool { return m.sampler != nil && m.sampler.Current() }

// isDue waits only a small part of the time for which a process has failed, since on a busy machine it may be in exec
// for many samples.
func (m *member) isDue(now time.Time) bool {
	const part = 8
	pause := min(m.tried.Sub(m.firstFailed)/part, slowTry)
	return m.failures < quickTries || now.Sub(m.tried) >= pause
}

// sampler returns the sampler for the program that a process runs now, or nil.
func (f *family) sampler(pid int) *sample.Sampler {
	m := f.members[pid]
	if m == nil {
		m = &member{}
		f.members[pid] = m
	}
	if m.isSampled() {
		return m.sampler
	}
	f.retire(m)
	if !m.isDue(time.Now()) {
		return nil
	}
	if err := f.openMember(m, pid); err != nil {
		f.noteFailure(m, pid, err)
		return nil
	}
	return m.sampler
}

func (f *family) openMember(m *member, pid int) error {
	target, err := f.open(pid)
	if err != nil {
		return err
	}
	sampler, err := sample.New(target, f.parentOf(target), f.sampling, f.into)
	if err != nil {
		target.Close()
		return err
	}
	m.target = target
	m.sampler = sampler
	m.process = sampler.Process
	m.failures = 0
	f.everOpened = true
	return nil
}

func (f *family) noteFailure(m *member, pid int, err error) {
	m.failures++
	m.tried = time.Now()
	f.openError = err
	if m.failures == 1 {
		m.firstFailed = m.tried
	}
	if m.failures == quickTries+1 && procfs.Alive(pid) {
		f.warn(err.Error())
	}
}

// parentOf lets the root stand in for a parent that has gone.
func (f *family) parentOf(target *live.Process) *profile.Process {
	info := target.Process()
	if info.PID == f.root {
		return nil
	}
	for _, pid := range []int{info.Parent, f.root} {
		if m := f.members[pid]; m != nil && m.process != nil {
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
		if !m.isSampled() && !procfs.Alive(pid) {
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
	return m != nil && m.isSampled() || procfs.Alive(f.root)
}

func (f *family) closeAll() {
	for _, m := range f.members {
		f.retire(m)
	}
	if f.into.Full() {
		f.warn("there were too many distinct stacks, so some later ones are cut short")
	}
}

func (f *family) warn(text string) { f.warnings.Addf("%s", text) }
