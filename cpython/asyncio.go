package cpython

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
)

func (w *taskWalker) listAsyncioTasks(interpreter native.Addr) (tasks []native.Addr) {
	module := w.module(interpreter, "asyncio.tasks")
	if module == 0 {
		return nil
	}
	for reference := range w.elements(w.attribute(w.attribute(module, "_scheduled_tasks", "_all_tasks"), "data")) {
		if task := w.pointer(reference, w.Builtin.WeakTarget); w.classOf(task) != "NoneType" {
			tasks = append(tasks, task)
		}
	}
	if w.traits.linkedTasks {
		tasks = append(tasks, w.listLinkedTasks(interpreter)...)
	}
	return tasks
}

// listLinkedTasks is for 3.14 and later, where each thread state heads a ring of
// its tasks. The _asyncio module describes the rings in a section of its own.
func (w *taskWalker) listLinkedTasks(interpreter native.Addr) (tasks []native.Addr) {
	const taskNode, interpreterHead, threadHead = 6 * wordSize, 8 * wordSize, 12 * wordSize
	var table native.Addr
	r := w.reader.runtime
	if w.module(interpreter, "_asyncio") == 0 {
		return nil
	}
	for _, module := range r.space.Modules() {
		if module == r.Module || strings.HasPrefix(path.Base(module.Path), "_asyncio") {
			if section, found := module.Section(".AsyncioDebug"); found {
				table = section.Start
			}
		}
	}
	if table == 0 {
		w.failf("the _asyncio module's description of its tasks was not found")
	}
	heads := []native.Addr{interpreter + w.pointer(table, interpreterHead)}
	w.follow(w.pointer(interpreter, w.Interpreter.Threads), w.Thread.Next, maxThreadStates, func(state native.Addr) {
		heads = append(heads, state+w.pointer(table, threadHead))
	})
	for _, head := range heads {
		w.eachInRing(head, 8*maxTasks, func(node native.Addr) { tasks = append(tasks, node-w.pointer(table, taskNode)) })
	}
	return tasks
}

// taskFields reads a task that is written in Python or in C. The C structure is
// in no header, but in every version these three come just before the last Context.
func (w *taskWalker) taskFields(task native.Addr) (waiter, coroutine, name native.Addr) {
	typ := w.baseNamed(task, "_asyncio.Task")
	if typ == 0 {
		return w.attribute(task, "_fut_waiter"), w.attribute(task, "_coro"), w.attribute(task, "_name")
	}
	if w.nameFields == nil {
		w.nameFields = map[native.Addr]int{}
	}
	at := w.nameFields[typ]
	if at == 0 {
		for offset, word := range w.fields(task, typ) {
			if shortName(w.classOf(word)) == "Context" {
				at = offset - wordSize
			}
		}
		w.nameFields[typ] = at
		if at == 0 {
			return 0, 0, 0
		}
	}
	if !w.traits.namedTasks {
		return w.pointer(task, at-wordSize), w.pointer(task, at), 0
	}
	return w.pointer(task, at-2*wordSize), w.pointer(task, at-wordSize), w.pointer(task, at)
}

func (w *taskWalker) readAsyncioTask(addr native.Addr) Task {
	task := Task{Addr: addr}
	waiter, coroutine, name := w.taskFields(addr)
	if number, unformatted := w.integer(name); unformatted {
		task.Name = fmt.Sprint("Task-", number)
	} else if w.isText(name) {
		task.Name = w.text(name)
	}
	task.Future = waiter
	if w.baseNamed(addr, "_asyncio.Task") != 0 {
		task.Loop = w.pointer(addr, w.header())
	} else {
		task.Loop = w.attribute(addr, "_loop")
	}
	w.readAwaitChain(coroutine)
	task.Frames = w.chain.Frames
	if w.err == nil && len(task.Frames) > 0 {
		task.Awaits = w.tasksBehind(waiter, task.Frames)
		if errors.Is(w.err, errTooLarge) {
			w.notef("a task awaits too many others for all to be listed")
		}
		w.clearError()
	}
	return task
}

// tasksBehind returns the tasks that a future stands for. gather records them
// in the future; wait, wait_for and TaskGroup only in their own frames.
func (w *taskWalker) tasksBehind(waiter native.Addr, frames []Frame) (tasks []native.Addr) {
	pending := []native.Addr{waiter}
	if innermost := &frames[0]; strings.Contains(innermost.Code.File, "/asyncio/") {
		switch innermost.Code.Name {
		case "_wait":
			pending = slices.Collect(w.elements(w.local(innermost, "fs")))
		case "wait_for":
			pending = append(pending, w.local(innermost, "fut"))
		case "__aexit__", "_aexit":
			pending = slices.Collect(w.elements(w.attribute(w.local(innermost, "self"), "_tasks")))
		}
	}
	for i := 0; i < len(pending); i++ {
		if i == maxTasks {
			w.notef("a task awaits more than %d others, and only those are listed", maxTasks)
			break
		}
		switch future := pending[i]; {
		case w.classOf(future) == "":
		case w.classOf(future) == "_GatheringFuture":
			pending = slices.AppendSeq(pending, w.elements(w.attribute(future, "_children")))
		case w.baseNamed(future, "_asyncio.Task") != 0 || w.baseNamed(future, "Task") != 0:
			tasks = append(tasks, future)
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks)
}
