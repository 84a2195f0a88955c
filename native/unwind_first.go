package native

// startSize is that of _start, which may have neither a size nor an unwinding entry.
const startSize = 64

// isFirst recognises the code that a program or a thread begins in, for a C library whose call frame information does
// not mark that code.
func (w *walk) isFirst(s *site, pc Addr) bool {
	const inspected = 16
	if s.module == nil || !s.module.open() {
		return false
	}
	entry := s.module.file.Entry
	isNearEntry := entry != 0 && uint64(s.addr-s.module.bias)-entry < startSize
	if isNearEntry && s.module.Path == w.space.target.Process().Executable {
		return true
	}
	return w.machine.exitsThread(readUpTo(w.space, pc, inspected))
}

// stepToFirst is for the function that a thread's first frame calls. That function never returns, so it has no
// epilogue to read. But its frame is small, so its return address is near.
func (w *walk) stepToFirst(at, caller *position) stepResult {
	const largestFrame = 256
	if len(w.anchors.Addrs) > 0 || at.interrupted {
		return stepResult{}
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
		if w.abi.hasLinkRegister() { // the slot does not show where the frame ends
			return stepResult{outermost: !skipped}
		}
		*caller = position{pc: pc, sp: slot + wordSize, method: ByScan, gap: skipped}
		return stepResult{cfa: caller.sp, found: true}
	}
	// With a link register, _start may jump instead of calling, and leave no return address.
	isAtStackStart := w.space.target.Process().StackStart-at.sp < largestFrame
	return stepResult{outermost: w.abi.hasLinkRegister() && !skipped && isAtStackStart}
}
