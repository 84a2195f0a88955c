package live

import (
	"cmp"
	"slices"
	"time"

	"github.com/pystackx/pystackx/internal/sys/procfs"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/native/internal/ptrace"
)

// Focus narrows the process to one thread that has started us and will wait for our
// output, so that the cost does not grow with the number of the others. pointer
// is that thread's pthread_t. It returns once the thread is in its read, or after a second.
func (p *Process) Focus(tid int, pointer native.Addr) {
	var sp native.Addr
	for start := time.Now(); time.Since(start) < time.Second; time.Sleep(50 * time.Microsecond) {
		thread, err := p.peek(tid)
		sp, _ = ptrace.Arch.SP(&thread.Regs)
		if err != nil || thread.Syscall != nil && thread.Syscall.Name == "read" {
			break
		}
	}
	p.focus = tid
	p.focusStacks = []native.Addr{sp, pointer, p.info.StackStart}
}

// focusedMappings asks for the code and the thread's own stacks, and so skips all other stacks.
func (p *Process) focusedMappings() ([]procfs.Mapping, error) {
	query, err := p.dir().QueryMappings()
	if err != nil {
		return nil, err
	}
	defer query.Close()
	var mappings []procfs.Mapping
	add := func(addr uint64) {
		if m, found := query.At(addr); found {
			mappings = append(mappings, m)
		}
	}
	for code, found := query.CodeFrom(0); found; code, found = query.CodeFrom(code.End) {
		mappings = append(mappings, code)
		// Its neighbours have the ELF header, and show whose text has been moved to huge pages.
		add(code.Start - 1)
		add(code.End)
	}
	for _, addr := range p.focusStacks {
		add(uint64(addr))
	}
	slices.SortFunc(mappings, func(a, b procfs.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	return slices.CompactFunc(mappings, func(a, b procfs.Mapping) bool { return a.Start == b.Start }), query.Err
}
