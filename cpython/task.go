package cpython

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pystackx/pystackx/native"
)

const (
	maxTasks      = 1 << 18
	maxTaskFrames = 4 * MaxFrames
	taskBlocks    = 16 << 10
)

// A Task is a suspended task of asyncio or trio, or a greenlet.
type Task struct {
	Addr           native.Addr
	Greenlet, Trio bool
	// Loop is an asyncio task's event loop, and Future what the task is suspended on.
	Loop, Future native.Addr
	Name         string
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
	greenlets, searchErr := r.Greenlets(mem)
	tasks, err = r.TasksWith(mem, greenlets, limits)
	return tasks, errors.Join(searchErr, err)
}

// Greenlets searches the heap, which may take seconds. With an error it returns those that it could find.
func (r *Runtime) Greenlets(mem native.Memory) ([]native.Addr, error) {
	w := r.newTaskWalker(native.NewSnapshot(mem, taskBlocks), nil)
	greenlets := w.listAll(w.listGreenlets)
	return greenlets, w.problem()
}

// TasksWith is Tasks with the result of an earlier search for greenlets.
func (r *Runtime) TasksWith(mem native.Memory, greenlets []native.Addr, limits *Limits) ([]Task, error) {
	return r.newLiveTaskWalker(mem, limits).readTasks(greenlets)
}

// SomeTasks is Tasks for a caller with little time. It reads at most a number of them, and searches only a small heap
// for greenlets, and only if asked. It also returns how many more there are, and whether none is missing.
func (r *Runtime) SomeTasks(mem native.Memory, most int, greenlets bool) (tasks []Task, unread int, complete bool) {
	const containersPerTask = 100
	w := r.newLiveTaskWalker(mem, nil)
	w.tasksLeft = most
	w.mostContainers = most * containersPerTask
	var found []native.Addr
	if greenlets {
		found = w.listAll(w.listGreenlets)
	}
	tasks, err := w.readTasks(found)
	return tasks, w.unread, err == nil
}

// CopyTasks has a snapshot take in what CopiedTasks will want, until it refuses. It formats nothing.
func (r *Runtime) CopyTasks(mem *native.Snapshot, greenlets []native.Addr, limits *Limits) {
	w := r.newTaskWalker(mem, limits)
	w.still = true
	w.copying = true
	_, _ = w.readTasks(greenlets) // CopiedTasks meets the same errors
}

// CopiedTasks is TasksWith from a snapshot of a process that stood still. The result holds unless the snapshot refuses a read.
func (r *Runtime) CopiedTasks(mem *native.Snapshot, greenlets []native.Addr, limits *Limits) ([]Task, error) {
	w := r.newTaskWalker(mem, limits)
	w.still = true
	return w.readTasks(greenlets)
}

type taskWalker struct {
	walker
	snapshot *native.Snapshot
	// ahead, if set, lies beneath the snapshot.
	ahead  *readAhead
	limits *Limits
	// still says that the snapshot is of one instant, and copying that only the reads matter.
	still, copying bool
	// tasksLeft and framesLeft are how many more may be read.
	tasksLeft, framesLeft  int
	unread, mostContainers int
	problems               []error
	// nameFields is where each type of task keeps its name.
	nameFields map[native.Addr]int
	listed     map[*Code]listing
}

func (r *Runtime) newTaskWalker(mem *native.Snapshot, limits *Limits) *taskWalker {
	return &taskWalker{
		walker: walker{view: r.objectView(mem),
			reader: r.NewReader()}, snapshot: mem, limits: limits, listed: map[*Code]listing{},
		tasksLeft: maxTasks, framesLeft: maxTaskFrames, mostContainers: maxContainers,
	}
}

func (r *Runtime) newLiveTaskWalker(mem native.Memory, limits *Limits) *taskWalker {
	ahead := &readAhead{source: mem}
	w := r.newTaskWalker(native.NewSnapshot(ahead, taskBlocks), limits)
	w.ahead = ahead
	return w
}

// notef records something that the result lacks.
func (w *taskWalker) notef(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	if !slices.ContainsFunc(w.problems, func(other error) bool { return other.Error() == err.Error() }) {
		w.problems = append(w.problems, err)
	}
}

func (w *taskWalker) problem() error { return errors.Join(w.problems...) }

func (w *taskWalker) readTasks(greenlets []native.Addr) ([]Task, error) {
	tasks := w.readAll(w.listAll(w.listAsyncioTasks), w.readAsyncioTask)
	tasks = append(tasks, w.readAll(w.listAll(w.listTrioTasks), w.readTrioTask)...)
	tasks = append(tasks, w.readAll(greenlets, w.readLivingGreenlet)...)
	return tasks, w.problem()
}

// readLivingGreenlet allows for one that has been freed since the search.
func (w *taskWalker) readLivingGreenlet(addr native.Addr) Task {
	if w.classOf(addr) == "" || w.pointer(addr, 0) == 0 || w.baseNamed(addr, "greenlet.greenlet") == 0 {
		w.clearError()
		return Task{}
	}
	return w.readGreenlet(addr)
}

func (w *taskWalker) listAll(list func(interpreter native.Addr) []native.Addr) (all []native.Addr) {
	for _, interpreter := range w.reader.runtime.listInterpreters(w.view) {
		found, err := w.untilUnbroken(func() []native.Addr { return list(interpreter) })
		if err != nil {
			w.notef("some tasks may be missing: %w", err)
		}
		all = append(all, found...)
	}
	return all
}

func (w *taskWalker) afresh() {
	w.forget()
	w.begin()
}

// forget has the next reads go to the process, unless that stood still.
func (w *taskWalker) forget() {
	if !w.still {
		w.snapshot.Reset()
		w.ahead.reset()
		w.lastFound = nil
	}
}

func (w *taskWalker) begin() {
	w.clearError()
	w.reads = maxReads
	w.scan = maxScan
	w.chain = Chain{}
	w.reader.spent = 0
}

// untilUnbroken repeats the walk of a list that may change underfoot, and keeps all that any try found.
func (w *taskWalker) untilUnbroken(list func() []native.Addr) (found []native.Addr, err error) {
	const tries = 4
	for range tries {
		w.afresh()
		found = append(found, list()...)
		err = w.err
		if err == nil || w.still || w.reads < 0 || errors.Is(err, errTooLarge) {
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

// readAll goes through each batch twice. Neighbours share memory, so reading that afresh for each would take five
// times as long.
func (w *taskWalker) readAll(addrs []native.Addr, read func(native.Addr) Task) (tasks []Task) {
	const batchSize = 256
	var batch []Task
	for len(addrs) > 0 && w.snapshot.Refusals() == 0 {
		if w.tasksLeft <= 0 || w.framesLeft <= 0 {
			w.unread += len(addrs)
			w.notef("%d tasks were not read, as a report holds at most %d, with %d frames in all", len(addrs), maxTasks,
				maxTaskFrames)
			break
		}
		w.afresh()
		for batch = batch[:0]; len(batch) < min(batchSize, len(addrs)) && w.tasksLeft > 0 && w.framesLeft > 0 &&
			w.snapshot.Refusals() == 0; {
			task := w.readOnce(addrs[len(batch)], read)
			w.readLocals(&task)
			batch, w.tasksLeft, w.framesLeft = append(batch, task), w.tasksLeft-1, w.framesLeft-len(task.Frames)
		}
		w.afresh()
		for i, task := range batch {
			if !w.still {
				task = w.confirm(addrs[i], task, read)
			}
			if len(task.Frames) > 0 {
				tasks = append(tasks, task)
			} else if task.Unsure != "" {
				w.notef("some tasks are left out, as none of their frames could be read")
			}
		}
		addrs = addrs[len(batch):]
	}
	return tasks
}

func (w *taskWalker) readOnce(addr native.Addr, read func(native.Addr) Task) Task {
	w.begin()
	task := read(addr)
	if w.err != nil {
		task.Unsure = "its frames are damaged, and some may be missing"
	}
	return task
}

// confirm reads a task again until two readings agree.
func (w *taskWalker) confirm(addr native.Addr, task Task, read func(native.Addr) Task) Task {
	const readings = 3
	for range readings {
		next := w.readOnce(addr, read)
		if slices.Equal(next.Frames, task.Frames) {
			return task
		}
		task = next
		w.readLocals(&task)
		w.afresh()
	}
	task.Unsure = "it kept running while it was being read"
	return task
}

func (w *taskWalker) readLocals(task *Task) {
	if w.limits == nil {
		return
	}
	reader := w.reader.runtime.newLocalsReader(w.snapshot, *w.limits)
	reader.listed = w.listed
	reader.copying = w.copying
	reader.typeNames = w.typeNames
	reader.refusals = w.snapshot.Refusals
	if w.still {
		reader.scanEach = briefScan
	}
	var complete bool
	task.Locals, complete = reader.read(task.Frames)
	if !complete {
		w.notef("some tasks have too many variables, so not all are shown")
	}
}
