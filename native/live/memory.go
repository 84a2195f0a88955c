package live

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
)

func (p *Process) Read(addr native.Addr, buffer []byte) error {
	for !p.gone.Load() {
		via := p.thread()
		err := p.readOnce(addr, buffer)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, io.EOF): // of the memory file, which outlasts any one thread
			p.gone.Store(true)
		case !errors.Is(err, unix.ESRCH):
			return native.UnreadableError{Addr: addr}
		case via == p.thread() && !p.switchThread():
			p.gone.Store(true)
		}
	}
	return native.UnreadableError{Addr: addr}
}

// Gone reports whether a read has found that the process has exited. Every further read then fails at once.
func (p *Process) Gone() bool { return p.gone.Load() }

func (p *Process) readOnce(addr native.Addr, buffer []byte) error {
	if len(buffer) == 0 {
		return nil
	}
	if p.memoryFile != nil {
		_, err := p.memoryFile.ReadAt(buffer, int64(addr))
		return err
	}
	return ptrace.MoveMemory(false, p.thread(), addr, buffer)
}

// Gather reads pieces in one system call. Those that adjoin cost as one.
func (p *Process) Gather(pieces []native.Piece) (filled int) {
	const usual = 32
	local := make([]unix.Iovec, 0, usual)
	remote := make([]unix.RemoteIovec, 0, usual)
	for _, piece := range pieces {
		if len(piece.Data) == 0 || p.memoryFile != nil {
			return 0
		}
		local = append(local, unix.Iovec{Base: &piece.Data[0], Len: uint64(len(piece.Data))})
		if last := len(remote) - 1; last >= 0 && remote[last].Base+uintptr(remote[last].Len) == uintptr(piece.Addr) {
			remote[last].Len += len(piece.Data)
		} else {
			remote = append(remote, unix.RemoteIovec{Base: uintptr(piece.Addr), Len: len(piece.Data)})
		}
	}
	n, _ := unix.ProcessVMReadv(p.thread(), local, remote, 0)
	for ; filled < len(pieces) && n >= len(pieces[filled].Data); filled++ {
		n -= len(pieces[filled].Data)
	}
	return filled
}
