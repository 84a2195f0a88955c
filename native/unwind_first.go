package native

// startSize is that of _start, which may have neither a size nor an unwinding entry.
const startSize = 64

// isFirst is true of the code that a program or a thread begins in, for a C library that does not say so itself.
func (w *walk) isFirst(s *site, pc Addr) bool {
	const inspected = 16
	if s.module == nil || !s.module.open() {
		return false
	}
	entry := s.module.file.Entry
	return entry != 0 && uint64(s.addr-s.module.bias)-entry < startSize &&
		s.module.Path == w.space.target.Process().Executable ||
		w.machine.exitsThread(readUpTo(w.space, pc, inspected))
}

// stepToFirst is for the function that such code calls. It never returns, so it has no epilogue to read, but its frame
// is small.
func (w *walk) stepToFirst(at, caller *position) outcome {
	const largestFrame = 256
	if len(w.anchors.Addrs) > 0 || at.interrupted {
		return outcome{}
	}
	skipped := false
	for slot := at.sp; slot < at.sp+largestFrame; slot += wordSize {
		pc, _ := ReadPointer(w.mem, slot)
		pc &= w.codeMask
		if !w.isReturnAddress(pc) {
			continue
		}
		if s := w.site(pc - 1); s.rules != nil || !w.isFirst(s, pc) {
			skipped = true
			continue
		}
		if w.abi.link != 0 { // where its frame ends is not known
			return outcome{outermost: !skipped}
		}
		*caller = position{pc: pc, sp: slot + wordSize, method: ByScan, gap: skipped}
		return outcome{cfa: caller.sp, found: true}
	}
	// With a link register, _start may jump instead of calling, and leave no trace.
	return outcome{outermost: w.abi.link != 0 && !skipped && w.space.target.Process().StackStart-at.sp < largestFrame}
}
