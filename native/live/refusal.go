package live

import (
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// Errors from [Open] and from a [Process] match these under [errors.Is]. Their own text has the details.
var (
	// ErrNoProcess is for an id that names no living process, or one that has exited meanwhile.
	ErrNoProcess = errors.New("no such process")
	// ErrPermission is for a process that the kernel does not let the caller read.
	ErrPermission = errors.New("permission to read the process was refused")
)

// A detailedError matches its kind without repeating that one's text.
type detailedError struct {
	kind error
	text string
}

func (e detailedError) Error() string { return e.text }
func (e detailedError) Unwrap() error { return e.kind }

func newError(kind error, format string, args ...any) error {
	return detailedError{kind, fmt.Sprintf(format, args...)}
}

func explainMissing(pid int, err error) error {
	switch {
	case errors.Is(err, os.ErrPermission), errors.Is(unix.Kill(pid, 0), unix.EPERM):
		return newError(ErrPermission, "process %d belongs to another user and /proc hides it (hidepid); "+
			"run pystackx as that user, or with sudo", pid)
	case procfs.IsGone(err):
		return newError(ErrNoProcess, "no such process: %d; check the id with ps "+
			"(a container's processes have other ids outside it)", pid)
	}
	return fmt.Errorf("cannot read /proc/%d: %w", pid, err)
}

// circumstances are what the kernel weighs before it lets one process read another.
type circumstances struct {
	self, target procfs.Status
	dumpable     bool
	yamaScope    int
}

func (p *Process) explainRefusal(err error) error {
	c := circumstances{self: procfs.StatusOf(os.Getpid()), target: p.status}
	owner, ownerErr := p.dir().Owner()
	c.dumpable = ownerErr != nil || owner == c.target.UIDs[1]
	c.yamaScope, _ = strconv.Atoi(procfs.Setting("kernel.yama.ptrace_scope"))
	return newError(ErrPermission, "permission to read process %d was refused: %s", p.info.PID, c.cause(err))
}

// cause follows the order of the kernel's own checks (ptrace(2), "Ptrace access mode checking").
func (c *circumstances) cause(err error) string {
	const addCapability = "add CAP_SYS_PTRACE (docker: --cap-add SYS_PTRACE; Kubernetes: securityContext.capabilities)"
	remedy := "run pystackx with sudo"
	if c.self.UIDs[1] == 0 {
		remedy = "pystackx runs as root but without that capability, so " + addCapability
	}
	uid := c.self.UIDs[0]
	gid := c.self.GIDs[0]
	switch capable := c.self.Effective>>unix.CAP_SYS_PTRACE&1 == 1; {
	case c.yamaScope >= 3:
		return "Yama's kernel.yama.ptrace_scope is 3, which forbids it to everyone until the next boot; inspect a core file instead"
	case capable:
	case [3]int(c.target.UIDs[:3]) != [3]int{uid, uid, uid}:
		return fmt.Sprintf("it belongs to another user (uid %d; pystackx runs as uid %d), which takes CAP_SYS_PTRACE; %s",
			otherThan(uid, c.target.UIDs), uid, remedy)
	case [3]int(c.target.GIDs[:3]) != [3]int{gid, gid, gid}:
		return fmt.Sprintf("it runs under another group (gid %d; pystackx under gid %d), which takes CAP_SYS_PTRACE; %s",
			otherThan(gid, c.target.GIDs), gid, remedy)
	case !c.dumpable:
		return "it is not dumpable (it changed its user or called prctl(PR_SET_DUMPABLE, 0)), which takes CAP_SYS_PTRACE; " + remedy
	case c.target.Permitted&^c.self.Permitted != 0:
		return "it has capabilities that pystackx lacks, which takes CAP_SYS_PTRACE; " + remedy
	case c.yamaScope == 1:
		return "Yama's kernel.yama.ptrace_scope is 1, which allows only a process's ancestors, or CAP_SYS_PTRACE; " + remedy + ", or set that sysctl to 0"
	case c.yamaScope == 2:
		return "Yama's kernel.yama.ptrace_scope is 2, which takes CAP_SYS_PTRACE; " + remedy
	case uid == 0:
		return "it is not dumpable, or is in another user namespace, which takes CAP_SYS_PTRACE; " + remedy
	}
	if c.self.Seccomp {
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
	if s, _ := p.tasks.Thread(tid).Status(); s.Tracer != 0 {
		tracer := procfs.StatusOf(s.Tracer)
		return fmt.Errorf("it is traced by %s (pid %d)", tracer.Name, tracer.Process)
	}
	return fmt.Errorf("ptrace failed: %w", err)
}

// Tracer returns the name and id of the process that was tracing this one when it was opened.
func (p *Process) Tracer() (name string, pid int, traced bool) {
	if p.status.Tracer == 0 {
		return "", 0, false
	}
	tracer := procfs.StatusOf(p.status.Tracer)
	return tracer.Name, tracer.Process, true
}
