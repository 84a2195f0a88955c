package job

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/terminal"
)

// grace is how long a command has to end by itself, before each firmer signal.
const grace = 5 * time.Second

// A Command is a program that runs untraced while it is being sampled.
type Command struct {
	args           []string
	stdin          io.Reader
	stdout, stderr io.Writer
	user           *syscall.Credential
	started        *exec.Cmd
}

// NewCommand gives a program our own standard files.
func NewCommand(args []string) *Command {
	return &Command{args: args, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
}

// DropSudo has the command run as the user who called sudo, if anyone did.
func (c *Command) DropSudo() {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 32)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 32)
	if os.Geteuid() == 0 && uidErr == nil && gidErr == nil {
		c.user = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
}

// HoldOutput keeps the command off the terminal. release prints what the command would have written there.
func (c *Command) HoldOutput() (release func(), err error) {
	held, err := os.CreateTemp("", "pystackx-output")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(held.Name())
	c.stdout = held
	if terminal.Is(os.Stderr) {
		c.stderr = held
	}
	if terminal.Is(os.Stdin) {
		c.stdin = nil
	}
	return func() {
		_, _ = io.Copy(os.Stdout, io.NewSectionReader(held, 0, math.MaxInt64))
		_ = held.Close()
	}, nil
}

// Start returns the id of the command's process.
func (c *Command) Start() (pid int, err error) {
	if err := Start(c.args, c.execute); err != nil {
		return 0, err
	}
	return c.started.Process.Pid, nil
}

func (c *Command) execute(path string, args []string) error {
	c.started = &exec.Cmd{
		Path: path, Args: args, Stdin: c.stdin, Stdout: c.stdout, Stderr: c.stderr,
		SysProcAttr: &syscall.SysProcAttr{Credential: c.user},
	}
	err := c.started.Start()
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err // Start names the program
	}
	return err
}

// End returns how the command has ended by itself. If the command still runs, End ends its tree and returns nil.
// received is the signal that ended the sampling, or nil.
func (c *Command) End(received os.Signal) *os.ProcessState {
	pid := c.started.Process.Pid
	if !procfs.Alive(pid) {
		_ = c.started.Wait() // the state has the failure
		return c.started.ProcessState
	}
	survivors := TreeOf(pid).End(stepsAfter(received, terminal.InForeground())...)
	if len(survivors) == 0 {
		_ = c.started.Wait()
	}
	return nil
}

// stepsAfter lets a command that is interrupted see exactly one SIGINT first.
func stepsAfter(received os.Signal, inForeground bool) []Step {
	var steps []Step
	switch {
	case received == os.Interrupt && inForeground: // the terminal has sent Ctrl-C to the command too
		steps = append(steps, Step{Patience: grace})
	case received == os.Interrupt:
		steps = append(steps, Step{Signal: syscall.SIGINT, Patience: grace})
	}
	return append(steps, Step{Signal: syscall.SIGTERM, Patience: grace}, Step{Signal: syscall.SIGKILL, Patience: grace})
}
