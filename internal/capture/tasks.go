package capture

import (
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
)

func (p *Process) wantsTasks() bool { return p.config.Tasks && p.Python != nil }

// findGreenlets may take seconds, so nothing is held meanwhile.
func (p *Process) findGreenlets() (greenlets []native.Addr) {
	p.ifTasksWanted(func() (err error) {
		greenlets, err = p.Python.Greenlets(p.Space)
		return err
	})
	return greenlets
}

func (p *Process) readTasks(greenlets []native.Addr) (tasks []cpython.Task) {
	p.ifTasksWanted(func() (err error) {
		tasks, err = p.Python.TasksWith(p.Space, greenlets, p.config.Locals)
		return err
	})
	return tasks
}

// ifTasksWanted runs step, and gives a warning for each line of its error.
func (p *Process) ifTasksWanted(step func() error) {
	if !p.wantsTasks() {
		return
	}
	p.Guard("some tasks may be missing", func() {
		if err := step(); err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				p.Warnings.Addf("%s", line)
			}
		}
	})
}
