package live

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func explainMissing(pid int, err error) error {
	switch {
	case errors.Is(err, os.ErrPermission), errors.Is(unix.Kill(pid, 0), unix.EPERM):
		return fmt.Errorf("process %d belongs to another user and /proc hides it (hidepid); run pystackx as that user, or with sudo", pid)
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ESRCH):
		return fmt.Errorf("no such process: %d; check the id with ps (a container's processes have other ids outside it)", pid)
	}
	return fmt.Errorf("cannot read /proc/%d: %w", pid, err)
}

// circumstances are what the kernel weighs before it lets one process read another.
type circumstances struct {
	pid          int
	self, target status
	dumpable     bool
	yamaScope    int
}

func (p *Process) explainRefusal(err error) error {
	c := circumstances{pid: p.info.PID, self: statusOf("self"), target: p.status}
	// The files of a process that is not dumpable belong to root.
	var owner unix.Stat_t
	c.dumpable = unix.Fstatat(p.tasks.fd(), p.path("status"), &owner, 0) != nil || int(owner.Uid) == c.target.uids[1]
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	c.yamaScope, _ = strconv.Atoi(strings.TrimSpace(string(scope)))
	return fmt.Errorf("permission to read process %d was refused: %s", c.pid, c.cause(err))
}

// cause follows the order of the kernel's own checks (ptrace(2), "Ptrace access mode checking").
func (c *circumstances) cause(err error) string {
	const addCapability = "add CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE; Kubernetes: securityContext.capabilities)"
	remedy := "run pystackx with sudo"
	if c.self.uids[1] == 0 {
		remedy = "pystackx runs as root but without that capability, so " + addCapability
	}
	uid, gid := c.self.uids[0], c.self.gids[0]
	switch capable := c.self.effective>>unix.CAP_SYS_PTRACE&1 == 1; {
	case c.yamaScope >= 3:
		return "Yama's kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot; inspect a core file instead"
	case capable:
	case [3]int(c.target.uids[:3]) != [3]int{uid, uid, uid}:
		return fmt.Sprintf("it belongs to another user (uid %d; pystackx runs as uid %d), which takes CAP_SYS_PTRACE; %s", otherThan(uid, c.target.uids), uid, remedy)
	case [3]int(c.target.gids[:3]) != [3]int{gid, gid, gid}:
		return fmt.Sprintf("it runs under another group (gid %d; pystackx under gid %d), which takes CAP_SYS_PTRACE; %s", otherThan(gid, c.target.gids), gid, remedy)
	case !c.dumpable:
		return "it is not dumpable (it changed its user or called prctl(PR_SET_DUMPABLE, 0)), which takes CAP_SYS_PTRACE; " + remedy
	case c.target.permitted&^c.self.permitted != 0:
		return "it has capabilities that pystackx lacks, which takes CAP_SYS_PTRACE; " + remedy
	case c.yamaScope == 1:
		return "Yama's kernel.yama.ptrace_scope is 1, which allows only a process's ancestors, or CAP_SYS_PTRACE; " + remedy + ", or set that sysctl to 0"
	case c.yamaScope == 2:
		return "Yama's kernel.yama.ptrace_scope is 2, which takes CAP_SYS_PTRACE; " + remedy
	case uid == 0:
		return "it is not dumpable, or is in another user namespace, which takes CAP_SYS_PTRACE; " + remedy
	}
	if c.self.filtered {
		return fmt.Sprintf("%v, probably from the seccomp filter that pystackx runs under; allow ptrace and process_vm_readv, or %s", err, addCapability)
	}
	return fmt.Sprintf("%v, probably from SELinux, AppArmor or a user namespace boundary; see the audit log, or run pystackx as root on the host", err)
}

func otherThan(own int, ids [4]int) int {
	for _, id := range ids[:3] {
		if id != own {
			return id
		}
	}
	return own
}

// explainSeizeFailure says why a thread whose memory can be read cannot be stopped.
func (p *Process) explainSeizeFailure(tid int, err error) error {
	if s, _ := p.tasks.status(tid); s.tracer != 0 {
		tracer := statusOf(strconv.Itoa(s.tracer))
		return fmt.Errorf("it is traced by %s (pid %d)", tracer.name, tracer.process)
	}
	return fmt.Errorf("ptrace failed: %w", err)
}

// Tracer returns the name and id of the process that was tracing this one when it was opened.
func (p *Process) Tracer() (name string, pid int, traced bool) {
	if p.status.tracer == 0 {
		return "", 0, false
	}
	tracer := statusOf(strconv.Itoa(p.status.tracer))
	return tracer.name, tracer.process, true
}
