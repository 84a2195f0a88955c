package render

import (
	"fmt"
	"strconv"

	"github.com/pystackx/pystackx/report"
)

const (
	longestCycle = 64
	// A cycle is folded if it comes at least this often, and that saves at least this many rows.
	fewestRepeats, fewestSaved = 3, 4
	// What has no cycle and is still longer than both together loses its middle.
	keptOuterRows, keptInnerRows = 60, 140
)

// A row is a frame, or a note in place of some.
type row struct {
	frame *report.Frame
	note  string
	doubt bool // the note is about what is not known
	// frames is how many frames the row stands for.
	frames int
}

// place is what two frames must share to count as the same. Clones of a function and
// its call sites on one line differ in pc, so that counts only where there is no name.
type place struct {
	function, file, module, note, locals string
	line                                 int
	offset                               report.Addr
	unverified                           bool
}

func (r row) place() place {
	if r.frame == nil {
		return place{note: r.note}
	}
	p := place{function: r.frame.Function, file: r.frame.File, module: r.frame.Module, line: r.frame.Line, unverified: r.frame.Unverified}
	for _, local := range r.frame.Locals {
		p.locals += local.Value + "\n"
	}
	if p.function == "" {
		p.offset = r.frame.Offset
	}
	return p
}

func shownRows(t *report.Thread, all bool) []row {
	if all {
		return rowsOf(t, true)
	}
	return fold(foldTestRunner(rowsOf(t, false)))
}

// foldTestRunner replaces each run of pytest's frames, and the built-ins between them, with a note.
func foldTestRunner(rows []row) []row {
	isRunner := func(r row) bool { return r.frame != nil && r.frame.InTestRunner() }
	isBuiltin := func(r row) bool { return r.frame != nil && r.frame.Role == report.Interpreter }
	innermost := len(rows) - 1
	for innermost > 0 && (rows[innermost].frame == nil || rows[innermost].frame.Kind != report.Python) {
		innermost--
	}
	folded := make([]row, 0, len(rows))
	for i := 0; i < len(rows); i++ {
		end := i
		for next := i; next < innermost && (isRunner(rows[next]) || next > i && isBuiltin(rows[next])); next++ {
			if isRunner(rows[next]) {
				end = next + 1
			}
		}
		if end-i < 2 {
			folded = append(folded, rows[i])
			continue
		}
		folded, i = append(folded, row{note: fmt.Sprintf("%d frames of pytest", end-i), frames: end - i}), end-1
	}
	return folded
}

// rowsOf lists a thread's frames, with notes wherever some may be missing.
func rowsOf(t *report.Thread, all bool) []row {
	var shown []bool
	if !all {
		shown = tellsStory(t)
	}
	var rows []row
	if t.Incomplete {
		rows = append(rows, row{note: "the outer C frames could not be unwound", doubt: true})
	}
	if t.InGreenlet {
		rows = append(rows, row{note: "a greenlet begins here"})
	}
	gap := false
	for i := range t.Frames {
		f := &t.Frames[i]
		// A gap lies below its frame, and so below the Python frames and inlined calls that are part of that frame.
		if gap && !f.Inlined && (f.Kind == report.Native || f.CFA == 0) {
			rows, gap = append(rows, row{note: "gap: C frames may be missing here", doubt: true}), false
		}
		if gap = gap || f.Gap; all || shown[i] {
			rows = append(rows, row{frame: f, frames: 1})
		}
	}
	return rows
}

// fold replaces the repeats of a cycle with a note. Its time is linear in the rows.
func fold(rows []row) []row {
	ids := make([]int, len(rows))
	known := map[place]int{}
	for i, r := range rows {
		p := r.place()
		if ids[i] = known[p]; ids[i] == 0 {
			ids[i] = len(known) + 1
			known[p] = ids[i]
		}
	}
	var folded []row
	for i := 0; i < len(rows); {
		period, repeats := longestRepeat(ids[i:])
		if repeats < fewestRepeats || period*(repeats-1) < fewestSaved {
			folded = append(folded, rows[i])
			i++
			continue
		}
		frames := countFrames(rows[i : i+period])
		note := fmt.Sprintf("the %d frames above repeat %s more times", frames, withCommas(repeats-1))
		if frames == 1 {
			note = fmt.Sprintf("the frame above repeats %s more times", withCommas(repeats-1))
		}
		folded = append(append(folded, rows[i:i+period]...), row{note: note, frames: frames * (repeats - 1)})
		i += period * repeats
	}
	return dropMiddle(folded)
}

// longestRepeat finds the cycle that covers most of the start of ids.
func longestRepeat(ids []int) (period, repeats int) {
	for p := 1; p <= longestCycle && 2*p <= len(ids); p++ {
		end := p
		for end < len(ids) && ids[end] == ids[end-p] {
			end++
		}
		if n := end / p; n >= fewestRepeats && n*p > period*repeats {
			period, repeats = p, n
		}
	}
	return period, repeats
}

func dropMiddle(rows []row) []row {
	end := len(rows) - keptInnerRows
	if end <= keptOuterRows+fewestSaved {
		return rows
	}
	frames := countFrames(rows[keptOuterRows:end])
	rows[end-1] = row{note: withCommas(frames) + " more frames; --all-frames shows them", frames: frames}
	return append(rows[:keptOuterRows], rows[end-1:]...)
}

func countFrames(rows []row) (frames int) {
	for _, r := range rows {
		frames += r.frames
	}
	return frames
}

func withCommas(n int) string {
	digits := strconv.Itoa(n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
