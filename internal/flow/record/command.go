package record

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/terminal"
)

// grace is how long a command has to end by itself, before each firmer signal.
const grace = 5 * time.Second

// A Command is a program that was started in order to be recorded.
type Command struct{ *exec.Cmd }

// NewCommand gives a program our own standard files.
func NewCommand(args []string) *Command {
	c := &Command{exec.Command(args[0], args[1:]...)}
	if errors.Is(c.Err, exec.ErrDot) { // a shell would run it
		c.Err = nil
	}
	c.Stdin = os.Stdin
	c.Stdout = os.Stdout
	c.Stderr = os.Stderr
	return c
}

// DropSudo has the command run as the user who called sudo, if one did.
func (c *Command) DropSudo() {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	}
}

// End asks a command that still runs, and its descendants, to end, and returns how the command did by
// itself. signal is the one that ended the recording, or nil.
func (c *Command) End(signal os.Signal) *os.ProcessState {
	if !procfs.Alive(c.Process.Pid) {
		_ = c.Wait()
		return c.ProcessState
	}
	steps := []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}
	if signal == os.Interrupt && terminal.InForeground() { // the terminal has sent it to them too
		steps = slices.Insert(steps, 0, 0)
	} else if signal == os.Interrupt {
		steps = slices.Insert(steps, 0, syscall.SIGINT)
	}
	pids := []int{c.Process.Pid}
	for _, step := range steps {
		pids, _ = procfs.Family(pids, maxMembers)
		for _, pid := range pids {
			_ = syscall.Kill(pid, step)
		}
		for start := time.Now(); len(pids) > 0 && time.Since(start) < grace; time.Sleep(5 * time.Millisecond) {
			pids = slices.DeleteFunc(pids, func(pid int) bool { return !procfs.Alive(pid) })
		}
	}
	if len(pids) == 0 {
		_ = c.Wait()
	}
	return nil
}
