package inspect

import (
	"slices"

	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

func (c *capturer) unwind(got *capture) {
	anchors := native.Anchors{Function: c.python.eval, KeepRegisters: c.python.readable && !c.python.runtime.Version.AtLeast(3, 11)}
	anchors.Buffer = bufferOf(got.Syscall, c.info.Arch)
	anchors.SkipHost = c.keepCodes // a sample needs no stack base
	if crash := c.info.Signal; crash != nil && crash.TID == got.TID {
		anchors.KeepInnermost = crashFrames
	}
	for _, chain := range got.chains {
		anchors.Addrs = append(anchors.Addrs, chain.Anchors...)
	}
	if len(got.chains) > 1 {
		slices.Sort(anchors.Addrs)
	}
	got.stack = c.unwinder.Unwind(got.Regs, c.memory, anchors, c.frames)
	c.frames, got.stack.Frames = got.stack.Frames, slices.Clone(got.stack.Frames)
	got.merged = merge.Merge(got.stack, got.chains, c.memory)
	if frames := got.stack.Frames; len(frames) > 0 {
		last := frames[len(frames)-1]
		inside := max(last.SP, last.CFA-min(last.CFA, 1))
		if !got.stack.Complete && got.TID == c.info.PID && c.info.StackStart != 0 && !c.onOwnStack(inside, got.ident) {
			inside = c.info.StackStart // it may have been left on a signal stack
		}
		got.top, _ = c.space.StackTop(c.memory, inside, got.ident)
	}
}

// bufferOf returns the memory that a sleeping call has been given to read or fill.
func bufferOf(call *native.Syscall, arch native.Arch) native.Range {
	if call == nil {
		return native.Range{}
	}
	array := func(pointer, count int, size uint64) native.Range {
		start := native.Addr(call.Args[pointer])
		return native.Range{Start: start, End: start + native.Addr(uint64(uint32(call.Args[count]))*size)}
	}
	switch call.Name {
	case "read", "write", "pread64", "pwrite64", "recvfrom", "sendto":
		return array(1, 2, 1)
	case "readv", "writev":
		return array(1, 2, 16)
	case "poll", "ppoll":
		return array(0, 1, 8)
	case "epoll_wait", "epoll_pwait", "epoll_pwait2":
		if arch == native.AMD64 {
			return array(1, 2, 12) // struct epoll_event is packed there
		}
		return array(1, 2, 16)
	}
	return native.Range{}
}

// onOwnStack is true of a thread that the C library started, which is the main thread after it forks.
func (c *capturer) onOwnStack(addr, ident native.Addr) bool {
	mapping, _ := c.space.MappingFrom(addr)
	return ident > addr && mapping.Contains(ident) && mapping.Path != "[heap]"
}
