package job

import (
	"slices"
	"syscall"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
)

const (
	maxMembers = 1 << 16
	// LookInterval is how often a tree that is ending is looked at.
	LookInterval = 10 * time.Millisecond
)

// A Step is one request to a tree to end.
type Step struct {
	// Signal is 0 if the whole tree has had its signal from elsewhere. Told are single processes that have had it.
	Signal syscall.Signal
	Told   []int
	// Patience is how long the tree has before the next step.
	Patience time.Duration
}

// A Tree is the processes of one command.
type Tree struct {
	// List returns the processes that belong to the tree now, given those that were found before.
	List func(found []int) []int
	// Pause passes the time between two looks at the tree.
	Pause func()

	// members is kept between looks, since a process is lost from a tree when its parent dies.
	members []int
}

// TreeOf returns the tree of a process and its descendants.
func TreeOf(root int) *Tree {
	list := func(found []int) []int {
		family, _ := procfs.Family(found, maxMembers) // the rest are found once these have gone
		return family
	}
	return &Tree{List: list, Pause: func() { time.Sleep(LookInterval) }, members: []int{root}}
}

// End takes each step in turn until no process is left. It returns the survivors: a process in an uninterruptible wait
// outlasts even SIGKILL.
func (t *Tree) End(steps ...Step) (survivors []int) {
	for _, step := range steps {
		deadline := time.Now().Add(step.Patience)
		t.send(step)
		for len(t.living()) > 0 && time.Now().Before(deadline) {
			t.Pause()
			if step.Signal == syscall.SIGKILL { // a process may have forked just before its death
				t.send(step)
			}
		}
		if len(t.members) == 0 {
			return nil
		}
	}
	return t.members
}

func (t *Tree) send(step Step) {
	for _, pid := range t.living() {
		// Kill fails only for a process that has just ended, or that is no longer ours to signal.
		if !slices.Contains(step.Told, pid) {
			_ = syscall.Kill(pid, step.Signal)
		}
		_ = syscall.Kill(pid, syscall.SIGCONT) // a suspended process cannot act on a signal
	}
}

func (t *Tree) living() []int {
	members := slices.Concat(t.members, t.List(t.members))
	slices.Sort(members)
	members = slices.Compact(members)
	t.members = slices.DeleteFunc(members, func(pid int) bool { return !procfs.Alive(pid) })
	return t.members
}
