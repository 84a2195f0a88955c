package waits

import (
	"slices"
	"strings"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// hasProcessLocks is true if other processes may wait for this one's.
func (w *reader) hasProcessLocks() bool {
	for m, more := w.process.Space.MappingFrom(0); more; m, more = w.process.Space.MappingFrom(m.End) {
		// Each takes one page. Up to glibc 2.33 the file has a random name.
		const largestPage = 64 << 10
		if strings.HasPrefix(m.Path, "/dev/shm/") && m.Size() <= largestPage {
			return true
		}
	}
	return false
}

// readProcessLocks says which of multiprocessing's taken locks the process has, and which it has not. One whose object
// is not found is in neither list. The search begins with the objects that the program's own frames refer to.
func (w *reader) readProcessLocks(process *report.Process, objects []native.Addr) {
	for _, interpreter := range w.process.Interpreters() {
		// This has all that the process made or got by fork.
		objects = append(objects, w.objects.InModule(interpreter, "multiprocessing.util", "_afterfork_registry.data.*.*")...)
		// A spawned process got the rest with its Process object.
		objects = append(objects, w.objects.Near(first(w.objects.InModule(interpreter, "multiprocessing.process", "_current_process")))...)
	}
	// A worker may be in no code but its library's.
	for _, frame := range w.distinctFrames(false) {
		objects = append(objects, w.objects.Variables(frame, false)...)
	}
	slices.Sort(objects)
	held, lacked := w.objects.ProcessLocks(slices.Compact(objects))
	for _, lock := range held {
		process.Holds = append(process.Holds, w.lockID(lock))
	}
	for _, lock := range lacked {
		process.Lacks = append(process.Lacks, w.lockID(lock))
	}
}
