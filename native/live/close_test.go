package live

import (
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/testbed"
)

func TestSecondCloseLeavesOtherFilesOpen(t *testing.T) {
	p, _ := openSpinner(t)
	_, _ = p.OpenDebug("/missing") // which opens its root
	p.Close()
	var files []*os.File
	for range 8 { // these take the numbers that have just been freed
		file, err := os.Open(os.DevNull)
		testbed.Check(t, err)
		files = append(files, file)
	}
	p.Close()
	for _, file := range files {
		testbed.Check(t, file.Close())
	}
}

func TestErrorsHaveKinds(t *testing.T) {
	zombie := exec.Command("true")
	testbed.Check(t, zombie.Start())
	pid := zombie.Process.Pid
	testbed.Await(t, "it has exited", func() bool { return !procfs.Alive(pid) })
	_, whileZombie := Open(pid)
	testbed.Check(t, zombie.Wait())
	_, afterwards := Open(pid)
	for _, err := range []error{whileZombie, afterwards} {
		if !errors.Is(err, ErrNoProcess) || errors.Is(err, ErrPermission) {
			t.Error(err)
		}
	}
}
