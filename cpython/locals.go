package cpython

import "github.com/pystackx/pystackx/native"

const (
	// briefScan is maxScan for a thread that is kept waiting.
	briefScan = 1 << 20
	// notCopied stands for a value that a stop was too short to copy.
	notCopied = "<not read in time>"
)

// A Local is a variable of a frame, with its value as repr would give it.
type Local struct {
	Name, Value string
	Argument    bool
	// Address is that of the object, as id gives it.
	Address native.Addr
}

// Limits bound the text of one value.
type Limits struct {
	// Depth is how many containers or instances, one inside another, are opened.
	Depth int
	// Length is about how many characters are written.
	Length int
}

// Locals returns the bound variables of each frame. The frames come innermost
// first, and past a total of some megabytes the outer ones get none.
func (r *Runtime) Locals(mem native.Memory, frames []Frame, limits Limits) (locals [][]Local, complete bool) {
	return r.newLocalsReader(mem, limits).read(frames)
}

// CopyLocals has a snapshot take in what CopiedLocals will want, until it refuses. It formats nothing.
func (r *Runtime) CopyLocals(mem *native.Snapshot, frames []Frame, limits Limits) {
	reader := r.newCopyReader(mem, limits)
	reader.copying = true
	reader.read(frames)
}

// CopiedLocals is Locals from a sealed snapshot. A value that the snapshot lacks is
// marked, and never read from a later moment. The snapshot counts that as a refusal.
func (r *Runtime) CopiedLocals(mem *native.Snapshot, frames []Frame, limits Limits) (locals [][]Local, complete bool) {
	mem.Confine(func() { locals, complete = r.newCopyReader(mem, limits).read(frames) })
	return locals, complete
}

// A localsReader reads the variables of one stack.
type localsReader struct {
	printer
	refusals func() int
	// scanEach is how much of hash tables is searched for one value, and scanLeft for all the rest.
	scanEach, scanLeft    int
	textSpent, readsSpent int
	// texts spares formatting again an object that many frames share.
	texts  map[native.Addr]string
	listed map[*Code]listing
}

// A listing is a function's variables, and whether none is missing.
type listing struct {
	variables []variable
	complete  bool
}

func (r *Runtime) newLocalsReader(mem native.Memory, limits Limits) *localsReader {
	return &localsReader{
		printer: printer{view: r.objectView(mem), Limits: limits}, refusals: func() int { return 0 },
		scanEach: maxScan, scanLeft: 4 * maxScan, texts: map[native.Addr]string{}, listed: map[*Code]listing{},
	}
}

func (r *Runtime) newCopyReader(mem *native.Snapshot, limits Limits) *localsReader {
	reader := r.newLocalsReader(mem, limits)
	reader.refusals = mem.Refusals
	reader.scanEach = briefScan
	return reader
}

func (l *localsReader) read(frames []Frame) (locals [][]Local, complete bool) {
	const (
		mostText  = 8 << 20
		mostReads = 4 << 20
	)
	spent := func(times int) bool {
		return l.textSpent > times*mostText+l.Length || l.readsSpent > times*mostReads+readsFor(l.Limits)
	}
	complete = true
	for i := range frames {
		frame := &frames[i]
		refusals := l.refusals()
		if _, known := l.listed[frame.Code]; !known {
			l.reads = mostReads
			listed, whole := l.variables(frame.Code)
			l.listed[frame.Code] = listing{listed, whole}
			l.clearError()
		}
		complete = complete && l.listed[frame.Code].complete
		if spent(1) || l.refusals() > refusals {
			return locals, false
		}
		var bound []Local
		for _, each := range l.listed[frame.Code].variables {
			l.reads = readsFor(l.Limits)
			refusals = l.refusals()
			value := l.valueOf(frame, each)
			outOfTime := l.refusals() > refusals && (l.copying || value == 0)
			if outOfTime || spent(2) {
				return append(locals, bound), false
			}
			if value == 0 && l.err == nil {
				continue
			}
			text := l.textOf(value)
			if l.refusals() > refusals { // the value may be a cell that was not recognised
				text = notCopied
			}
			l.textSpent += len(each.name) + len(text)
			if !l.copying {
				bound = append(bound, Local{each.name, text, each.argument, value})
			}
		}
		locals = append(locals, bound)
	}
	return locals, complete
}

func (l *localsReader) textOf(value native.Addr) string {
	if text, known := l.texts[value]; known {
		l.clearError()
		return text
	}
	refusals := l.refusals()
	scan := min(l.scanEach, l.scanLeft)
	l.scan = scan
	text := l.repr(value)
	if l.refusals() > refusals {
		text = notCopied
	}
	l.readsSpent += readsFor(l.Limits) - l.reads
	l.scanLeft -= scan - l.scan
	l.texts[value] = text
	return text
}

// readsFor bounds the work on one value.
func readsFor(limits Limits) int { return 1<<16 + 64*limits.Length }
