package live

import (
	"os"
)

// TakeWarnings returns what has gone wrong since the last call, such as a system call that a stop has cut short.
func (p *Process) TakeWarnings() []string { return p.warnings.Take() }

// noteHiddenCall says why a sleeping thread has no registers.
func (p *Process) noteHiddenCall(tid int) {
	const consequence = "some sleeping threads have no C frames, since stopping them could cut their system calls short, and "
	switch _, err := p.tasks.Thread(tid).Call(); {
	case os.IsPermission(err):
		p.warnings.Addf(consequence + "only their owner may see where they sleep; run pystackx as that user, or add CAP_DAC_READ_SEARCH")
	case os.IsNotExist(err) && p.exists(tid):
		p.warnings.Addf(consequence + "this kernel does not tell where they sleep (it has no /proc/PID/syscall)")
	}
}
