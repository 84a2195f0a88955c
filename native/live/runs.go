package live

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// A runCounter tells whether a thread has been given a processor since a mark.
// Comparing the syscall file would miss one that woke and went back to the same call.
type runCounter struct {
	tasks directory
	tid   int
	fd    int // of schedstat, or -1 on a kernel without it
	runs  int
}

func (p *Process) watchRuns(tid int) runCounter {
	c := runCounter{tasks: p.tasks, tid: tid}
	c.fd, _ = p.tasks.open(threadFile(tid, "schedstat"))
	c.mark()
	return c
}

func (c *runCounter) mark()         { c.runs = c.count() }
func (c *runCounter) changed() bool { return c.count() != c.runs }

func (c *runCounter) count() int {
	var buffer [80]byte
	if n, _ := unix.Pread(c.fd, buffer[:], 0); n > 0 {
		line := bytes.TrimSpace(buffer[:n])
		if runs, _ := strconv.Atoi(string(line[bytes.LastIndexByte(line, ' ')+1:])); runs > 0 {
			return runs
		}
	}
	// Switches are counted on leaving a processor, so a thread that is on one now has to be told apart.
	s, err := c.tasks.status(c.tid)
	if err != nil || s.state == 'R' {
		return -c.runs - 1
	}
	return s.switches
}

// awaitsProcessor is true of a runnable thread that has had no turn since the mark. The
// kernel counts turns as they begin, and switches as they end.
func (c *runCounter) awaitsProcessor() bool {
	s, err := c.tasks.status(c.tid)
	return err == nil && c.runs > 0 && s.switches == c.runs && !c.changed()
}

func (c *runCounter) close() {
	if c.fd >= 0 {
		_ = unix.Close(c.fd)
	}
}
