package cpython

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
)

// listTrioTasks finds each runner in the frame of its loop, as the module keeps it only in a thread-local.
func (w *taskWalker) listTrioTasks(interpreter native.Addr) (tasks []native.Addr) {
	if w.module(interpreter, "trio._core._run") == 0 {
		return nil
	}
	reader := w.reader.runtime.NewReader()
	w.follow(w.pointer(interpreter, w.Interpreter.Threads), w.Thread.Next, maxThreadStates, func(state native.Addr) {
		chain, _ := reader.Chain(w.mem, w.threadState(state)) // a running thread's may be cut short
		for i, frame := range chain.Frames {
			if frame.Code.Name == "run" && strings.HasSuffix(frame.Code.File, "/trio/_core/_run.py") {
				runner := w.local(&chain.Frames[i], "runner")
				tasks = slices.AppendSeq(tasks, w.elements(w.member(runner, "tasks")))
			}
		}
	})
	return tasks
}

func (w *taskWalker) readTrioFrames(addr native.Addr) { w.readAwaitChain(w.member(addr, "coro")) }

func (w *taskWalker) readTrioTask(addr native.Addr) Task {
	task := Task{Addr: addr, Trio: true}
	if name := w.member(addr, "name"); w.isText(name) {
		task.Name = w.text(name)
	}
	w.readTrioFrames(addr)
	for _, frame := range w.chain.Frames {
		if frame.Code.Name == "_nested_child_finished" {
			nursery := w.local(&frame, "self")
			task.Awaits = slices.Sorted(w.elements(w.member(nursery, "_children")))
		}
	}
	return task
}
