package native

// controlBlocks is how glibc and musl lay out what a pthread_t points at.
type controlBlocks struct {
	glibcID, muslLinks, muslID Addr
	// below is how far under the thread pointer the block may begin.
	below Addr
}

// RecordedID returns the thread id that the C library has on record for a pthread_t, in the thread's own pid namespace.
// The id is not positive once the thread has exited. RecordedID fails if the memory is neither glibc's control block
// nor musl's.
func (a Arch) RecordedID(mem Memory, pthread Addr) (int, bool) {
	return a.machine().controlBlocks().recordedID(mem, pthread)
}

func (b controlBlocks) glibcRecordedID(mem Memory, pthread Addr) (int, bool) {
	// After glibc's id comes the head of its robust mutexes, with a constant for the kernel.
	const robustListAt, robustOffsetAt, robustOffset = 16, 24, -32
	word := func(offset Addr) Addr {
		value, _ := ReadPointer(mem, pthread+offset)
		return value
	}
	hasRobustList := int64(word(b.glibcID+robustOffsetAt)) == robustOffset && word(b.glibcID+robustListAt) != 0
	if !hasRobustList {
		return 0, false
	}
	// A block that lies at the thread pointer itself begins with its own address.
	if b.below == 0 && word(0) != pthread {
		return 0, false
	}
	return int(int32(word(b.glibcID))), true
}

func (b controlBlocks) recordedID(mem Memory, pthread Addr) (int, bool) {
	if pthread == 0 {
		return 0, false
	}
	if id, found := b.glibcRecordedID(mem, pthread); found {
		return id, true
	}
	word := func(addr Addr) Addr {
		value, _ := ReadPointer(mem, addr)
		return value
	}
	if word(pthread) != pthread {
		return 0, false
	}
	// musl's block begins with its own address, and all blocks are linked in a ring. Fork breaks the ring, and marks
	// the threads that it leaves behind.
	const leftBehind = -1
	id := int(int32(word(pthread + b.muslID)))
	next := word(pthread + b.muslLinks + wordSize)
	return id, next != 0 && (id == leftBehind || word(next+b.muslLinks) == pthread)
}

// Joined returns the id of the glibc thread that pthread_join waits for by sleeping on a word of its control block.
// Up to 2.42 that word is the id itself. From 2.43 it is a state further on, whose place is no part of the ABI.
func (a Arch) Joined(mem Memory, word Addr) (int, bool) {
	const furthest = 0x400 // in every release, the block goes on at least this far after the id
	blocks := a.machine().controlBlocks()
	for back := word % wordSize; back < furthest; back += wordSize {
		if id, found := blocks.glibcRecordedID(mem, word-back-blocks.glibcID); found {
			return id, true
		}
	}
	return 0, false
}

// GuardEnd returns where the usable part of a glibc thread's stack begins. From 2.42 the guard below it may be
// part of the stack's own mapping. The control block keeps the allocation's address, its size and the guard's size.
func (a Arch) GuardEnd(mem Memory, pthread Addr) (Addr, bool) {
	const searched, largestStack = 0x600, 1 << 40
	blocks := a.machine().controlBlocks()
	if _, found := blocks.glibcRecordedID(mem, pthread); !found {
		return 0, false
	}
	for at := pthread + blocks.glibcID; at < pthread+blocks.glibcID+searched; at += wordSize {
		start, _ := ReadPointer(mem, at)
		size, _ := ReadPointer(mem, at+wordSize)
		guard, _ := ReadPointer(mem, at+2*wordSize)
		isPlausible := (start|guard)%pageSize == 0 && size < largestStack && guard < size
		if isPlausible && (Range{start, start + size}).Contains(pthread) {
			return start + guard, true
		}
	}
	return 0, false
}

// muslStackTop reads the upper end of a thread's stack, which musl records beside the stack's size. The record counts
// only if the address inside lies in that stack.
func (b controlBlocks) muslStackTop(mem Memory, pthread, inside Addr) (Addr, bool) {
	const topAfterID = 0x28
	if self, _ := ReadPointer(mem, pthread); self != pthread {
		return 0, false
	}
	top, _ := ReadPointer(mem, pthread+b.muslID+topAfterID)
	size, _ := ReadPointer(mem, pthread+b.muslID+topAfterID+wordSize)
	isPlausible := top <= pthread && size < top
	return top, isPlausible && Range{top - size, top}.Contains(inside)
}

// Pthread returns the pthread_t for a thread pointer and the thread's own id, or 0.
func (a Arch) Pthread(mem Memory, pointer Addr, id int) Addr {
	blocks := a.machine().controlBlocks()
	if blocks.below == 0 {
		return pointer
	}
	for distance := Addr(0); distance <= blocks.below; distance += wordSize {
		if recorded, found := blocks.recordedID(mem, pointer-distance); found && recorded == id {
			return pointer - distance
		}
	}
	return 0
}

// find returns the first living thread's block in a range, or 0.
func (b controlBlocks) find(mem Memory, within Range) Addr {
	for at := within.Start &^ (wordSize - 1); at < within.End; at += wordSize {
		if _, err := ReadPointer(mem, at); err != nil {
			break
		}
		if id, found := b.recordedID(mem, at); found && id > 0 {
			return at
		}
	}
	return 0
}
