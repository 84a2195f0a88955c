package waits

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/report"
)

// maxFamily bounds the processes that are searched for a pipe's ends.
const maxFamily = 256

// The mode of a descriptor's link shows which end of a pipe it is.
const readEnd, writeEnd = 0o400, 0o200

// callOf gives the number -1 for a thread that does not sleep in a system call.
func callOf(tid int) procfs.Call {
	call, _ := procfs.Thread(tid).Call()
	return call
}

// firstArgument is a descriptor or a process id.
func firstArgument(call procfs.Call) int { return int(int32(call.Args[0])) }

func writes(call procfs.Call) bool {
	return call.Number == unix.SYS_WRITE || call.Number == unix.SYS_WRITEV
}

func holdsEnd(pid int, pipe string, end os.FileMode) bool {
	dir := procfs.Thread(pid)
	return slices.ContainsFunc(dir.Descriptors(), func(fd int) bool {
		link := dir.Descriptor(fd)
		if link.Path() != pipe {
			return false
		}
		stat, err := os.Lstat(link.Name)
		return err == nil && stat.Mode()&end != 0
	})
}

func (p *liveProcess) WriterBehindPipe(waiter int, pipe string) *report.Writer {
	children, _ := procfs.Thread(waiter).Children()
	for _, child := range children {
		if holdsEnd(child, pipe, writeEnd) {
			return p.WriterBehindChild(waiter, child)
		}
	}
	return nil
}

func (p *liveProcess) WriterBehindChild(waiter, child int) *report.Writer {
	var chain []int
	for len(chain) < maxFamily && child != 0 {
		chain = append(chain, child)
		for _, tid := range procfs.Threads(child) {
			call := callOf(tid)
			if !writes(call) {
				continue
			}
			fd := firstArgument(call)
			if pipe := linkOf(tid, fd); isPipe(pipe) && holdsEnd(p.pid, pipe, readEnd) {
				if mayBeRead, alone := p.readersOf(pipe, waiter, chain); !mayBeRead {
					asleep := Seconds(p.host.Clocks.Read(procfs.Thread(tid), time.Time{}).Asleep)
					return &report.Writer{PID: child, TID: tid, Pipe: pipe, FD: fd, AsleepSeconds: asleep, Alone: alone}
				}
			}
		}
		call := callOf(child)
		if call.Number != unix.SYS_WAIT4 {
			break
		}
		child = childOf(child, firstArgument(call))
	}
	return nil
}

// readersOf errs towards a reader, since a slow one is no fault. chain leads from the awaited child to the writer.
// alone says that only those and the waiter have the pipe.
func (p *liveProcess) readersOf(pipe string, waiter int, chain []int) (mayBeRead, alone bool) {
	family, complete := procfs.Family([]int{p.pid}, maxFamily)
	alone = true
	for _, pid := range family {
		if !holdsEnd(pid, pipe, readEnd) {
			continue
		}
		for _, tid := range procfs.Threads(pid) {
			call := callOf(tid)
			counts, err := procfs.Thread(tid).IO()
			link := linkOf(tid, firstArgument(call))
			h := pipeHolder{
				call: call, onPipe: link == pipe, hasRead: err != nil || counts.Reads != 0, isWaiter: tid == waiter,
				isHelper: pid == p.pid && tid != pid,
				awaitsWriter: call.Number == unix.SYS_READ && isPipe(link) && holdsEnd(chain[len(chain)-1], link, writeEnd) ||
					call.Number == unix.SYS_WAIT4 && childOf(pid, firstArgument(call)) == chain[0],
			}
			mayBeRead = mayBeRead || h.mayRead()
			alone = alone && (h.isWaiter || slices.Contains(chain, pid))
		}
	}
	return mayBeRead || !complete, alone
}

// A pipeHolder is a thread whose process has a pipe's reading end.
type pipeHolder struct {
	call procfs.Call
	// onPipe says that the call's descriptor is that pipe. hasRead says that the thread has ever read anything.
	onPipe, hasRead bool
	// isHelper is set for a thread of the waiter's process other than the main one.
	isWaiter, isHelper bool
	// awaitsWriter is set if it waits for the writer's exit, or for another of the writer's pipes.
	awaitsWriter bool
}

func (h pipeHolder) mayRead() bool {
	const timeoutArgument = 3
	switch number := h.call.Number; {
	case number == unix.SYS_READ && h.onPipe:
		return true
	case h.isWaiter, h.awaitsWriter, writes(h.call) && h.onPipe:
		return false
	case h.isHelper: // whatever it waits for may be its work on the last line that it read
	case number == unix.SYS_READ, number == unix.SYS_WAIT4, number == unix.SYS_WAITID,
		number == unix.SYS_FUTEX && h.call.Args[timeoutArgument] == 0:
		return false
	}
	return h.hasRead
}
