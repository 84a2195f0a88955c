package cpython

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pystackx/pystackx/native"
)

const maxTasks = 1 << 18

// A Task is a suspended asyncio task or greenlet.
type Task struct {
	Addr     native.Addr
	Greenlet bool
	Name     string
	// Frames is innermost first.
	Frames []Frame
	// Awaits are the tasks that it waits for.
	Awaits []native.Addr
	// Locals has an entry for each of the first Frames.
	Locals [][]Local
	// Unsure says why its frames may be wrong or missing.
	Unsure string
}

// Tasks lists the suspended tasks of all interpreters. With an error it returns those that it could find.
// A running process may resume a task at any time, so each is read until two readings agree.
// Locals are read only if limits is set.
func (r *Runtime) Tasks(mem native.Memory, limits *Limits) (tasks []Task, err error) {
	const blocks = 4 << 10
	if r.layout == nil {
		return nil, nil
	}
	snapshot := native.NewSnapshot(mem, blocks)
	v := r.objectView(snapshot)
	w := taskWalker{walker: walker{view: v, reader: r.NewReader()}, snapshot: snapshot, limits: limits}
	for _, interpreter := range r.listInterpreters(v) {
		found, problem := w.untilUnbroken(func() []native.Addr { return w.listAsyncioTasks(interpreter) })
		tasks = append(tasks, w.readAll(found, w.readAsyncioTask)...)
		found, otherProblem := w.untilUnbroken(func() []native.Addr { return w.listGreenlets(interpreter) })
		tasks = append(tasks, w.readAll(found, w.readGreenlet)...)
		err = cmp.Or(err, errors.Join(problem, otherProblem))
	}
	return tasks, err
}

type taskWalker struct {
	walker
	snapshot *native.Snapshot
	limits   *Limits
	// nameFields is where each type of task keeps its name.
	nameFields map[native.Addr]int
}

func (w *taskWalker) afresh() {
	w.snapshot.Reset()
	w.forgive()
	w.reads, w.lastFound, w.chain, w.reader.spent = maxReads, nil, Chain{}, 0
}

// untilUnbroken repeats the walk of a list that may change underfoot, and keeps all that any try found.
func (w *taskWalker) untilUnbroken(list func() []native.Addr) (found []native.Addr, err error) {
	const tries = 4
	for range tries {
		w.afresh()
		if found, err = append(found, list()...), w.err; err == nil || w.reads < 0 {
			break
		}
	}
	seen := map[native.Addr]bool{}
	return slices.DeleteFunc(found, func(addr native.Addr) bool {
		repeat := seen[addr]
		seen[addr] = true
		return repeat
	}), err
}

func (w *taskWalker) readAll(addrs []native.Addr, read func(native.Addr) Task) (tasks []Task) {
	const readings = 4
	total := 0
	for _, addr := range addrs[:min(len(addrs), maxTasks)] {
		var task Task
		for reading := range readings {
			previous := task
			w.afresh()
			if task = read(addr); w.err != nil {
				task.Unsure = "its frames are damaged, and some may be missing"
			}
			if reading > 0 && slices.Equal(previous.Frames, task.Frames) {
				task = previous
				break
			}
			if w.limits != nil {
				task.Locals, _ = w.reader.runtime.Locals(w.snapshot, task.Frames, *w.limits)
			}
			if reading == readings-1 {
				task.Unsure = "it kept running while it was being read"
			}
		}
		if total += len(task.Frames); len(task.Frames) > 0 && total < 4*MaxFrames {
			tasks = append(tasks, task)
		}
	}
	return tasks
}
