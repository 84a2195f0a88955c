package live

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/native"
)

// Focus narrows the process to one thread that has started us and will wait for our
// output, so that the cost does not grow with the number of the others. pointer
// is that thread's pthread_t. It returns once the thread is in its read, or after a second.
func (p *Process) Focus(tid int, pointer native.Addr) {
	var sp native.Addr
	for start := time.Now(); time.Since(start) < time.Second; time.Sleep(50 * time.Microsecond) {
		thread, err := p.peek(tid)
		if sp, _ = hostArch.SP(&thread.Regs); err != nil || thread.Syscall != nil && thread.Syscall.Name == "read" {
			break
		}
	}
	p.focus, p.focusStacks = tid, []native.Addr{sp, pointer, p.info.StackStart}
}

// mappingQuery is struct procmap_query, from Linux 6.11.
type mappingQuery struct {
	size, flags, addr                   uint64
	start, end, permissions, pageSize   uint64
	offset, inode                       uint64
	major, minor, nameSize, buildIDSize uint32
	name                                *byte
	_                                   uint64
}

const (
	queryRequest                   = 0xc0686611 // PROCMAP_QUERY
	queryWritable, queryExecutable = 0x02, 0x04
	queryOrNext                    = 0x10
)

// focusedMappings asks for the code and the thread's own stacks, and so skips all other stacks.
func (p *Process) focusedMappings() ([]native.Mapping, error) {
	fd, err := p.tasks.open(p.path("maps"))
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	var mappings []native.Mapping
	name := make([]byte, unix.PathMax)
	query := func(addr native.Addr, flags uint64) bool {
		q := mappingQuery{size: uint64(unsafe.Sizeof(mappingQuery{})), flags: flags, addr: uint64(addr), nameSize: uint32(len(name)), name: &name[0]}
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), queryRequest, uintptr(unsafe.Pointer(&q))); errno != 0 {
			if !errors.Is(errno, unix.ENOENT) {
				err = errno
			}
			return false
		}
		m := native.Mapping{
			Range: native.Range{Start: native.Addr(q.start), End: native.Addr(q.end)}, Offset: q.offset, Inode: q.inode,
			Device: unix.Mkdev(q.major, q.minor), Write: q.permissions&queryWritable != 0, Exec: q.permissions&queryExecutable != 0,
		}
		m.Path, m.Stale = strings.CutSuffix(string(bytes.TrimRight(name[:q.nameSize], "\x00")), deletedSuffix)
		mappings = append(mappings, m)
		return true
	}
	for from := native.Addr(0); query(from, queryExecutable|queryOrNext); {
		code := mappings[len(mappings)-1]
		// Its neighbours have the ELF header, and show whose text has been moved to huge pages.
		query(code.Start-1, 0)
		query(code.End, 0)
		from = code.End
	}
	for _, addr := range p.focusStacks {
		query(addr, 0)
	}
	slices.SortFunc(mappings, func(a, b native.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	return slices.CompactFunc(mappings, func(a, b native.Mapping) bool { return a.Start == b.Start }), err
}
