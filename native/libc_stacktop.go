package native

const (
	// A thread's control block is the last thing in its stack's allocation.
	controlBlockSize = 2 * pageSize
	maxStackCopy     = 256 << 20
	// guessedStackCopy is for a stack of unknown extent, which may lie in a huge heap.
	guessedStackCopy = 128 << 10
)

// LiveStack returns the part of a thread's stack that unwinding is likely to
// read. pointer is the thread's pthread_t, or 0.
func (s *Space) LiveStack(sp, pointer Addr) Range {
	mapping, found := s.MappingFrom(sp)
	if !found || mapping.Start > sp && mapping.Path != "[stack]" {
		return Range{}
	}
	live := Range{sp - min(s.machine.abi().redZone, sp%pageSize), mapping.End}
	if mapping.Contains(sp - s.machine.abi().redZone) {
		live.Start = sp - s.machine.abi().redZone
	}
	switch {
	case mapping.Contains(s.target.Process().StackStart):
		// Above the first frame are only the arguments and the environment, unless the program has moved sp there.
		if start := s.target.Process().StackStart; sp < start {
			live.End = min(live.End, start+2*wordSize)
		}
	case pointer > sp && mapping.Contains(pointer):
		live.End = min(live.End, pointer+controlBlockSize)
	default:
		live.End = min(live.End, sp+guessedStackCopy)
	}
	live.End = min(live.End, sp+maxStackCopy)
	return live
}

// StackTop returns a bound above every frame that a thread will ever have on
// its own stack. inside is an address in that stack; pointer is the thread's pthread_t, or 0.
func (s *Space) StackTop(mem Memory, inside, pointer Addr) (Addr, bool) {
	mapping, found := s.MappingFrom(inside)
	if !found {
		return 0, false
	}
	if start := s.target.Process().StackStart; mapping.Contains(start) {
		return start, true
	}
	if !mapping.Contains(inside) {
		return 0, false
	}
	if pointer == 0 {
		pointer = s.machine.controlBlocks().find(mem, Range{inside, min(mapping.End, inside+guessedStackCopy)})
	}
	if !mapping.Contains(pointer) || pointer < inside {
		// A stack that the C library did not make, such as a coroutine's, has no known top.
		return mapping.End, pointer == 0 && mapping.Path != "[heap]"
	}
	if top, recorded := s.machine.controlBlocks().muslStackTop(mem, pointer, inside); recorded {
		return top, true
	}
	// The kernel merges neighbouring mappings, so the mapping's end may be far too
	// high. glibc keeps the allocation's address and size side by side in the control block.
	block := Range{pointer, min(mapping.End, pointer+controlBlockSize)}
	var previous Addr
	for addr := block.Start; addr+wordSize <= block.End; addr += wordSize {
		size, err := ReadPointer(mem, addr)
		if err != nil {
			break
		}
		top := previous + size
		startsBelow := previous != 0 && previous < inside
		endsAfterBlock := top > addr && top <= block.End
		if startsBelow && endsAfterBlock && size < 1<<40 {
			return top, true
		}
		previous = size
	}
	return min(mapping.End, (pointer+pageSize)&^(pageSize-1)), true
}
