package live

import (
	"errors"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native"
)

func openSpinner(t *testing.T) (*Process, int) {
	target := testbed.Start(t, exec.Command("sh", "-c", "echo READY; while :; do :; done"))
	target.Expect("READY", nil)
	p, err := Open(target.PID())
	testbed.Check(t, err)
	t.Cleanup(p.Close)
	return p, target.PID()
}

func awaitRelease(t *testing.T, pid int) {
	testbed.Await(t, "it is let go", func() bool { return procfs.StatusOf(pid).Tracer == 0 })
}

func TestStuckReaderDoesNotKeepAThread(t *testing.T) {
	p, pid := openSpinner(t)
	paused := false
	err := p.Observe(pid, native.Gently, func(thread native.Thread) {
		paused = thread.Paused
		awaitRelease(t, pid)
	})
	if !paused || !errors.Is(err, native.ErrMoved) {
		t.Errorf("paused %v, %v", paused, err)
	}
}

func TestStuckReaderDoesNotKeepAProcess(t *testing.T) {
	p, pid := openSpinner(t)
	defer p.HoldAll()()
	err := p.Observe(pid, native.Gently, func(native.Thread) { awaitRelease(t, pid) })
	if warnings := p.TakeWarnings(); !errors.Is(err, native.ErrMoved) || len(warnings) != 1 {
		t.Error(err, warnings)
	}
}

func TestLackOfDescriptorsIsNoExit(t *testing.T) {
	p, pid := openSpinner(t)
	var limit unix.Rlimit
	testbed.Check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	testbed.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}))
	_, listing := p.Threads()
	_, mapping := p.Mappings()
	observing := p.Observe(pid, native.Gently, func(native.Thread) {})
	alive := procfs.Alive(pid)
	testbed.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
	if !errors.Is(listing, unix.EMFILE) || !errors.Is(mapping, unix.EMFILE) || !errors.Is(observing, unix.EMFILE) || !alive {
		t.Error(listing, mapping, observing, alive)
	}
}

func TestReadsOfAProcessThatHasExitedAreOver(t *testing.T) {
	p, pid := openSpinner(t)
	var word [8]byte
	if err := p.Read(0, word[:]); err == nil || p.Gone() {
		t.Fatal("a bad address is no exit:", err)
	}
	testbed.Check(t, p.Read(p.Process().StackStart, word[:]))
	testbed.Check(t, unix.Kill(pid, unix.SIGKILL))
	testbed.Await(t, "it has exited", func() bool { return !procfs.Alive(pid) })
	if err := p.Read(p.Process().StackStart, word[:]); err == nil || !p.Gone() {
		t.Error("the exit was not noticed:", err)
	}
}
