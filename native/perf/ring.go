package perf

import (
	"encoding/binary"
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// By default a user may lock 512 KB for each processor, which holds seven samples. The smallest ring holds one sample.
const largestRing, smallestRing = 4 << 20, 128 << 10

// A ring is the records of one processor. The kernel moves its head, and we its tail.
type ring struct {
	cpu, fd    int
	mapped     []byte
	head, tail *uint64
	data       []byte
	// joined holds a record that wraps around the end.
	joined []byte
}

// openRings opens a ring on each processor that is online.
func openRings(size int) (rings []*ring, err error) {
	var possible unix.CPUSet
	for cpu := range len(possible) * 64 {
		r, err := openRing(cpu, size)
		switch {
		case errors.Is(err, unix.EINVAL) && cpu > 0: // there are no more
			return rings, nil
		case errors.Is(err, unix.ENODEV): // it is offline
			continue
		case err != nil:
			for _, r := range rings {
				r.close()
			}
			return nil, err
		}
		rings = append(rings, r)
	}
	return rings, nil
}

// openRing gives the ring to an event of our own that counts nothing, so that it outlives any thread that is sampled.
func openRing(cpu, size int) (*ring, error) {
	owner := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})),
		Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	fd, err := unix.PerfEventOpen(&owner, os.Getpid(), cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	r, err := mapRing(fd, size)
	if err == nil {
		r.cpu = cpu
	}
	return r, err
}

// mapRing takes over an event's descriptor, and closes it if it fails.
func mapRing(fd, size int) (*ring, error) {
	mapped, err := unix.Mmap(fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		_ = unix.Close(fd)
		return nil, errLockedMemory
	}
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&mapped[0]))
	return &ring{fd: fd, mapped: mapped, head: &control.Data_head, tail: &control.Data_tail, data: mapped[os.Getpagesize():]}, nil
}

// drain passes on the records that are there now, each without its header.
func (r *ring) drain(use func(kind uint32, body []byte)) {
	const headerSize = 8
	head := atomic.LoadUint64(r.head)
	defer atomic.StoreUint64(r.tail, head)
	tail := *r.tail
	for head-tail >= headerSize && head-tail <= uint64(len(r.data)) {
		header := r.bytes(tail, headerSize)
		kind := binary.LittleEndian.Uint32(header)
		size := uint64(binary.LittleEndian.Uint16(header[6:]))
		if size < headerSize || size > head-tail {
			return
		}
		use(kind, r.bytes(tail+headerSize, size-headerSize))
		tail += size
		atomic.StoreUint64(r.tail, tail) // the kernel may use the room at once
	}
}

func (r *ring) bytes(position, size uint64) []byte {
	rest := r.data[position%uint64(len(r.data)):]
	if size <= uint64(len(rest)) {
		return rest[:size]
	}
	r.joined = append(append(r.joined[:0], rest...), r.data[:size-uint64(len(rest))]...)
	return r.joined
}

func (r *ring) close() {
	_ = unix.Munmap(r.mapped)
	_ = unix.Close(r.fd)
}
