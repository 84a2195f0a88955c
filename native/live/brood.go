package live

import (
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/resume"
)

// The kernel discards an ignored SIGCHLD, unless the thread that started the child is traced. While that thread is
// stopped, the signal wakes another one in its place, and cuts that one's call. So the parent is not stopped then.

var errChildMayEnd = fmt.Errorf("%w another thread's system call, if a child of this one ended meanwhile", native.ErrUnsafe)

// A brood is the children of one thread, as they were just before its stop. It is nil if their ends can wake nobody.
type brood struct {
	parent int
	// known has them all, and living those that had not yet ended.
	known, living []int
	// restless is set if one is young or exiting, and so likely to end within a short stop.
	restless bool
}

func (p *Process) broodOf(tid int, status procfs.Status) *brood {
	// SIG_IGN has the kernel send nothing, and a signal that is handled or blocked is sent with or without a tracer.
	if status.Threads <= 1 || (status.Caught | status.Ignored | status.Blocked).Has(unix.SIGCHLD) {
		return nil
	}
	const youth = time.Second
	b := &brood{parent: tid}
	b.known, _ = p.tasks.Thread(tid).Children()
	for _, child := range b.known {
		stat, err := procfs.Process(child).Stat()
		if child == os.Getpid() || err != nil || stat.State == 'Z' && !procfs.Alive(child) {
			continue
		}
		b.living = append(b.living, child)
		b.restless = b.restless || stat.Exiting && stat.State != 'Z' || time.Since(stat.Started()) < youth
	}
	return b
}

// A harm is what a needless SIGCHLD would do to a thread.
type harm uint8

const (
	harmless harm = iota
	// interruption is EINTR, which nearly every program takes in its stride.
	interruption
	// loss is a short count, or death by a seccomp filter.
	loss
)

func (p *Process) checkBrood(b *brood) error {
	if b == nil || len(b.living) == 0 {
		return nil
	}
	// An old child is unlikely to end in any one short stop, so a small harm is risked for its parent's C frames.
	tolerated := interruption
	if b.restless || p.holding.Load() {
		tolerated = harmless
	}
	if p.harmsOthers(b.parent, tolerated) {
		return errChildMayEnd
	}
	return nil
}

func (p *Process) harmsOthers(parent int, tolerated harm) bool {
	tids, _ := p.tasks.IDs()
	return slices.ContainsFunc(tids, func(tid int) bool { return tid != parent && p.harmTo(tid) > tolerated })
}

func (p *Process) harmTo(tid int) harm {
	thread, err := p.peek(tid)
	if err != nil || thread.State == native.Stopped || thread.State == native.Exited {
		return harmless
	}
	if thread.State != native.Running && resume.StopsUnseen(thread) {
		return harmless
	}
	switch status, _ := p.tasks.Thread(tid).Status(); {
	case status.Blocked.Has(unix.SIGCHLD), status.State == 't':
		return harmless
	case resume.InTransfer(thread), p.transfersLately(tid), thread.Syscall != nil && resume.RestartMayKill(tid, thread.Syscall):
		return loss
	}
	return interruption
}

// checkNewborn is for a thread that has just stopped, and may have been forking as it was interrupted.
func (p *Process) checkNewborn(b *brood) error {
	if b == nil {
		return nil
	}
	children, _ := p.tasks.Thread(b.parent).Children()
	newborn := slices.DeleteFunc(children, func(child int) bool { return slices.Contains(b.known, child) })
	if len(newborn) == 0 {
		return nil
	}
	// Looking at the other threads would take longer than such a child may live.
	b.living = append(b.living, newborn...)
	return errChildMayEnd
}

// warnOfEnds is for the window that remains. It is called once the parent runs again.
func (p *Process) warnOfEnds(b *brood) {
	if b == nil {
		return
	}
	ended := slices.IndexFunc(b.living, func(child int) bool { return !procfs.Alive(child) })
	if ended >= 0 && p.harmsOthers(b.parent, harmless) {
		p.warnings.Addf("process %d ended as its parent, thread %d, was stopped, and its SIGCHLD may have "+
			"interrupted another thread's system call", b.living[ended], b.parent)
	}
}
