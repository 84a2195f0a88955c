package live

import (
	"sync"

	"github.com/pystackx/pystackx/internal/procfs"
	"github.com/pystackx/pystackx/native"
)

// On arm64 a system call's result replaces its first argument, and kernels from late 2026 give a tracer no way to
// read their own copy. A call can then be continued only if the thread was seen asleep in it.

// sightings has the last call in which each thread was seen asleep. It is safe for concurrent use.
type sightings struct{ byThread sync.Map }

// A sighting is a call, with the thread's counts from just before it was read.
type sighting struct {
	procfs.Call
	counts
}

type counts struct {
	sleeps int
	writes uint64
}

func countsOf(tid int) counts {
	transfers, _ := procfs.Thread(tid).IO()
	return counts{procfs.StatusOf(tid).Sleeps, transfers.Writes}
}

func (s *sightings) look(tid int) {
	if !resultReplacesArgument {
		return
	}
	before := countsOf(tid)
	if call, err := procfs.Thread(tid).Call(); err == nil && call.Number >= 0 {
		s.byThread.Store(tid, sighting{call, before})
	}
}

func (s *sightings) forget(tid int) { s.byThread.Delete(tid) }

// isOf must not be fooled by a loop that gives one buffer to one descriptor after another.
func (s *sighting) isOf(c *call, now counts) bool {
	call := threadIn(s.Call).Syscall
	if call == nil || call.Name != c.Name || [5]uint64(s.Args[1:]) != [5]uint64(c.Args[1:]) ||
		native.Addr(s.PC) != c.pc || native.Addr(s.SP) != c.sp {
		return false
	}
	switch c.Name {
	case "write", "writev", "pwritev2", "sendfile":
		return now.writes == s.writes+1 // the cut one has been counted
	}
	// Nothing counts the others. One that has done nothing yet, and whose sleep the stop has ended, is the same.
	return c.result <= 0 && now.sleeps == s.sleeps+1
}
