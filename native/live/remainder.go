package live

import (
	"encoding/binary"
	"errors"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// A call is a system call as the program made it, and what it would return now.
type call struct {
	native.Syscall
	// pc is just after the instruction that made it.
	pc, sp native.Addr
	result int64
	// deadline is when it times out, by CLOCK_MONOTONIC in nanoseconds, or 0.
	deadline int64
}

// A remainder is the arguments with which the same system call does what a cut one left undone.
type remainder struct {
	args [6]uint64
	// scratch holds the structures that the arguments point to. It is to be put at the address that planner.place gave.
	scratch []byte
}

// A planner works out remainders.
type planner struct {
	memory native.Memory
	file   func(descriptor uint64) openFile
	// place says where some bytes of scratch will be.
	place func(size int) native.Addr
}

const (
	// maxTransfer is MAX_RW_COUNT, to which the kernel cuts any count, for 64 KB pages.
	maxTransfer = 1<<31 - 1<<16
	maxVectors  = 1024

	// The sizes of struct iovec, msghdr and mmsghdr, and offsets in the second.
	vectorSize, messageSize, batchEntrySize            = 16, 56, 64
	messageVectors, messageVectorCount, messageControl = 16, 24, 32

	// Flags of io_uring_enter.
	enterGetEvents, enterExtraArgument, enterAbsolute, enterReg = 1, 1 << 3, 1 << 5, 1 << 6
)

// plan returns nil for a call that would have returned the same without a stop, and an
// error for one that may have been cut and cannot be continued.
func (p planner) plan(c *call) (*remainder, error) {
	rest := &remainder{args: c.Args}
	switch {
	case c.result == -int64(unix.EINTR) && kindOfCall(c.Name) >= waiting:
		return rest, nil
	case c.Name == "io_uring_enter":
		// Once all is submitted, that count is returned however the wait ends.
		if rest.args[1] = 0; c.result != int64(uint32(c.Args[1])) || c.Args[3]&enterGetEvents == 0 || uint32(c.Args[2]) == 0 {
			return nil, nil
		}
		return rest, nil
	case c.result <= 0 || c.result >= maxTransfer:
		return nil, nil
	}
	switch c.Name {
	case "sendfile":
		return p.copying(c, 0, 3), nil
	case "copy_file_range":
		return p.copying(c, 2, 4), nil
	case "splice":
		// Alone, it returns once it has emptied the pipe.
		if rest = p.copying(c, 2, 4); rest != nil {
			rest.args[5] |= unix.SPLICE_F_NONBLOCK
		}
		return rest, nil
	case "getrandom":
		return advance(c, 0, 1), nil
	case "io_getevents":
		if c.result < int64(c.Args[1]) {
			return nil, errors.New("it gives the events that it has so far")
		}
		return nil, nil
	}
	return p.planOnDescriptor(c)
}

func (p planner) planOnDescriptor(c *call) (rest *remainder, err error) {
	var flags uint64
	switch c.Name {
	case "write":
		rest = advance(c, 1, 2)
	case "read":
		if c.result%leastPage == 0 { // the memory devices look for a signal after each page
			rest = advance(c, 1, 2)
		}
	case "sendto", "recvfrom":
		rest, flags = advance(c, 1, 2), c.Args[3]
	case "writev":
		rest, err = p.vectored(c)
	case "pwritev2":
		if int64(c.Args[3]) == -1 && c.Args[5]&unix.RWF_NOWAIT == 0 { // others are on seekable files, or do not wait
			rest, err = p.vectored(c)
		}
	case "sendmsg", "recvmsg":
		rest, err = p.message(c)
		flags = c.Args[2]
	case "sendmmsg":
		rest, err = p.batch(c)
		flags = c.Args[3]
	case "recvmmsg":
		if flags = c.Args[3]; c.result < int64(uint32(c.Args[2])) && flags&unix.MSG_WAITFORONE == 0 {
			err = errors.New("it gives the messages that it has so far")
		}
	}
	receives := c.Name == "recvfrom" || c.Name == "recvmsg"
	if rest == nil && err == nil || flags&unix.MSG_DONTWAIT != 0 || receives && flags&unix.MSG_WAITALL == 0 {
		return nil, nil
	}
	switch file := p.file(c.Args[0]); {
	case !file.blocking, file.kind == unix.S_IFREG, file.kind == unix.S_IFBLK:
		return nil, nil // only a fatal signal cuts these
	case c.Name == "read" && (file.kind != unix.S_IFCHR || file.major != memoryDevices):
		return nil, nil
	case receives && file.kind == 0:
		return nil, errors.New("its kind of socket cannot be told")
	case receives && !file.stream:
		return nil, nil // the rest would be another datagram
	case receives && flags&unix.MSG_PEEK != 0:
		return nil, errors.New("it only peeks")
	case flags&(unix.MSG_ZEROCOPY|unix.MSG_FASTOPEN) != 0:
		return nil, errors.New("its flags apply once to a call")
	}
	return rest, err
}

// advance is for a call that takes a buffer and its size.
func advance(c *call, buffer, size int) *remainder {
	if uint64(c.result) >= c.Args[size] {
		return nil
	}
	rest := &remainder{args: c.Args}
	rest.args[buffer] += uint64(c.result)
	rest.args[size] = min(c.Args[size], maxTransfer) - uint64(c.result)
	return rest
}

// copying is for a call that goes from one descriptor to another. The kernel has moved their offsets on.
func (p planner) copying(c *call, output, size int) *remainder {
	if uint64(c.result) >= c.Args[size] {
		return nil
	}
	// Into a pipe, these calls move what fits and return.
	if file := p.file(c.Args[output]); file.kind == unix.S_IFIFO || file.kind == 0 || !file.blocking {
		return nil
	}
	rest := &remainder{args: c.Args}
	rest.args[size] = min(c.Args[size], maxTransfer) - uint64(c.result)
	return rest
}

func (p planner) vectored(c *call) (*remainder, error) {
	vectors, err := p.vectorsAfter(c.Args[1], c.Args[2], uint64(c.result))
	if len(vectors) == 0 {
		return nil, err
	}
	rest := &remainder{args: c.Args, scratch: vectors}
	rest.args[1], rest.args[2] = uint64(p.place(len(vectors))), uint64(len(vectors)/vectorSize)
	return rest, nil
}

// message leaves out the address and the control data, which went with the first byte.
func (p planner) message(c *call) (*remainder, error) {
	header, vectors, err := p.messageAfter(c.Args[1], uint64(c.result))
	if len(vectors) == 0 {
		return nil, err
	}
	if c.Name == "recvmsg" && binary.LittleEndian.Uint64(header[messageControl:]) != 0 {
		return nil, errors.New("it takes control data, whose room the kernel has overwritten")
	}
	rest := &remainder{args: c.Args, scratch: append(make([]byte, messageSize), vectors...)}
	rest.args[1] = uint64(p.place(len(rest.scratch)))
	binary.LittleEndian.PutUint64(rest.scratch[messageVectors:], rest.args[1]+messageSize)
	binary.LittleEndian.PutUint64(rest.scratch[messageVectorCount:], uint64(len(vectors)/vectorSize))
	return rest, nil
}

// batch is for sendmmsg, which counts messages. On a stream, the last that it counts may be partial.
func (p planner) batch(c *call) (*remainder, error) {
	sent, count := uint64(c.result), min(uint64(uint32(c.Args[2])), maxVectors)
	last := c.Args[1] + (sent-1)*batchEntrySize
	var length [4]byte
	if err := p.memory.Read(native.Addr(last+messageSize), length[:]); err != nil {
		return nil, err
	}
	_, unsent, err := p.messageAfter(last, uint64(binary.LittleEndian.Uint32(length[:])))
	if len(unsent) > 0 {
		return nil, errors.New("it is in the middle of a message")
	}
	if err != nil || sent >= count {
		return nil, err
	}
	rest := &remainder{args: c.Args}
	rest.args[1], rest.args[2] = last+batchEntrySize, count-sent
	return rest, nil
}

func (p planner) messageAfter(addr, done uint64) (header, vectors []byte, err error) {
	header = make([]byte, messageSize)
	if err = p.memory.Read(native.Addr(addr), header); err != nil {
		return nil, nil, err
	}
	word := binary.LittleEndian.Uint64
	vectors, err = p.vectorsAfter(word(header[messageVectors:]), word(header[messageVectorCount:]), done)
	return header, vectors, err
}

// vectorsAfter returns a copy of an array of struct iovec, less its first done bytes.
func (p planner) vectorsAfter(addr, count, done uint64) ([]byte, error) {
	vectors := make([]byte, min(count, maxVectors)*vectorSize)
	if err := p.memory.Read(native.Addr(addr), vectors); err != nil {
		return nil, err
	}
	for ; len(vectors) > 0; vectors = vectors[vectorSize:] {
		base, size := binary.LittleEndian.Uint64(vectors), binary.LittleEndian.Uint64(vectors[8:])
		if done < size {
			binary.LittleEndian.PutUint64(vectors, base+done)
			binary.LittleEndian.PutUint64(vectors[8:], size-done)
			break
		}
		done -= size
	}
	return vectors, nil
}
