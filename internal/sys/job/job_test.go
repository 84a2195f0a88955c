package job

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/testbed"
)

func TestCommandIsFoundAsByAShell(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	testbed.Check(t, os.WriteFile(dir+"/script", []byte("exit $1\n"), 0o755))
	testbed.Check(t, os.WriteFile(dir+"/data", []byte("exit $1\n"), 0o644))
	testbed.Check(t, os.WriteFile(dir+"/binary", []byte("\x00\x01"), 0o755))
	for name, want := range map[string]int{"script": 7, "data": 126, "binary": 126, "absent": 127, dir + "/absent": 127} {
		command := NewCommand([]string{name, "7"})
		pid, err := command.Start()
		status := StatusOf(err)
		if err == nil {
			testbed.Await(t, "the end of the command", func() bool { return !procfs.Alive(pid) })
			status = command.End(nil).ExitCode()
		}
		if status != want {
			t.Errorf("%s: status %d (%v), want %d", name, status, err, want)
		}
	}
}

func TestOrphanThatIgnoresSIGTERMIsKilled(t *testing.T) {
	output, input, err := os.Pipe()
	testbed.Check(t, err)
	defer func() { _ = output.Close() }()
	command := NewCommand([]string{"sh", "-c", `sh -c 'trap "" TERM; echo $$; exec sleep 300' & wait`})
	command.stdout = input
	root, err := command.Start()
	testbed.Check(t, err)
	testbed.Check(t, input.Close())
	var child int
	_, err = fmt.Fscan(bufio.NewReader(output), &child)
	testbed.Check(t, err)

	tree := TreeOf(root)
	survivors := tree.End(Step{Signal: syscall.SIGTERM, Patience: LookInterval})
	if !slices.Contains(survivors, child) {
		t.Errorf("process %d is not among the survivors, %v", child, survivors)
	}
	testbed.Await(t, "the end of the parent", func() bool { return !procfs.Alive(root) })
	survivors = tree.End(Step{Signal: syscall.SIGKILL, Patience: time.Minute})
	if survivors != nil || procfs.Alive(child) {
		t.Errorf("%v have survived SIGKILL", survivors)
	}
	if state := command.End(nil); state.String() != "signal: terminated" {
		t.Error(state)
	}
}

func TestInterruptArrivesOnce(t *testing.T) {
	for _, c := range []struct {
		received     os.Signal
		inForeground bool
		want         []syscall.Signal
	}{
		{nil, true, []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}},
		{syscall.SIGHUP, false, []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}},
		{os.Interrupt, true, []syscall.Signal{0, syscall.SIGTERM, syscall.SIGKILL}},
		{os.Interrupt, false, []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}},
	} {
		var got []syscall.Signal
		for _, step := range stepsAfter(c.received, c.inForeground) {
			got = append(got, step.Signal)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
