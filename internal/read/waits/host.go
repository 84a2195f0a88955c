package waits

import (
	"sync"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/internal/sys/sched"
	"github.com/pystackx/pystackx/report"
)

// A Host keeps what has been read of the machine's other processes, so that a report of many reads each only once.
// Its zero value is ready. It is safe for concurrent use.
type Host struct {
	Clocks sched.Clocks

	tables sync.Mutex
	pids   []int
	stats  map[int]procfs.Stat
	// writeEnds and sharedFiles are by process.
	writeEnds   map[int]map[string]bool
	sharedFiles map[int]map[report.LockID]bool
}

// remembered reads what a table lacks.
func remembered[V any](h *Host, table *map[int]V, pid int, read func() V) V {
	h.tables.Lock()
	defer h.tables.Unlock()
	value, known := (*table)[pid]
	if !known {
		if *table == nil {
			*table = map[int]V{}
		}
		value = read()
		(*table)[pid] = value
	}
	return value
}

func (h *Host) processes() []int {
	h.tables.Lock()
	defer h.tables.Unlock()
	if h.pids == nil {
		h.pids = procfs.Processes()
	}
	return h.pids
}

func (h *Host) stat(pid int) procfs.Stat {
	return remembered(h, &h.stats, pid, func() procfs.Stat {
		stat, _ := procfs.Process(pid).Stat()
		return stat
	})
}

func (h *Host) writesTo(pid int, pipe string) bool {
	pipes := remembered(h, &h.writeEnds, pid, func() map[string]bool { return writeEndsOf(pid) })
	return pipes[pipe]
}

func writeEndsOf(pid int) map[string]bool {
	const mostDescriptors = 4096
	pipes := map[string]bool{}
	dir := procfs.Thread(pid)
	fds := dir.Descriptors()
	for _, fd := range fds[:min(len(fds), mostDescriptors)] {
		link := dir.Descriptor(fd)
		if name := link.Path(); isPipe(name) && isEnd(link, writeEnd) {
			pipes[name] = true
		}
	}
	return pipes
}

// maps reports whether a process has mapped the file of a lock.
func (h *Host) maps(pid int, lock report.LockID) bool {
	files := remembered(h, &h.sharedFiles, pid, func() map[report.LockID]bool { return sharedFilesOf(pid) })
	return files[report.LockID{Device: lock.Device, Inode: lock.Inode}]
}

func sharedFilesOf(pid int) map[report.LockID]bool {
	files := map[report.LockID]bool{}
	mappings, _ := procfs.Process(pid).Mappings()
	for _, mapping := range mappings {
		if isSharedMemory(mapping.Path) {
			files[report.LockID{Device: mapping.Device, Inode: mapping.Inode}] = true
		}
	}
	return files
}
