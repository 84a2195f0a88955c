package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

const (
	longestCycle = 64
	// A cycle is folded if it comes at least this often, and that saves at least this many rows.
	fewestRepeats, fewestSaved = 3, 4
	// What has no cycle and is still longer than both together loses its middle.
	keptOuterRows, keptInnerRows = 60, 140
)

// A Row is a frame, or a note in place of some.
type Row struct {
	Frame *report.Frame
	Note  string
	Doubt bool // the note is about what is not known
	// frames is how many frames the row stands for.
	frames int
	blamed bool
}

// place is what two frames must share to count as the same. Clones of a function and
// its call sites on one line differ in pc, so that counts only where there is no name.
type place struct {
	function, file, module, note, locals string
	line                                 int
	offset                               report.Addr
	unverified                           bool
}

func (r Row) place() place {
	if r.Frame == nil {
		return place{note: r.Note}
	}
	var locals strings.Builder
	f := r.Frame
	for _, local := range f.Locals {
		locals.WriteString(local.Value + "\n")
	}
	p := place{
		function: f.Function, file: f.File, module: f.Module, line: f.Line, unverified: f.Unverified, locals: locals.String(),
	}
	if p.function == "" {
		p.offset = r.Frame.Offset
	}
	return p
}

// Rows lists a thread's frames. Unless all are wanted, it hides plumbing and folds what repeats.
// The frame that a crash blames always has a row. crash may be nil.
func Rows(t *report.Thread, all bool, crash *report.Crash) []Row {
	var blamed *report.Frame
	if crash != nil && crash.TID == t.TID {
		blamed = crash.Frame
	}
	if all {
		return rowsOf(t, true, nil)
	}
	return fold(foldRuntime(foldMachinery(rowsOf(t, false, blamed))))
}

// foldRuntime leaves only the first of a long run of frames in C++'s or Rust's own library.
func foldRuntime(rows []Row) []Row {
	folded := make([]Row, 0, len(rows))
	for i := 0; i < len(rows); i++ {
		end := i
		for end < len(rows) && rows[end].Frame != nil && !rows[end].blamed && rows[end].Frame.Kind == report.Native &&
			rows[end].Frame.Role == "" && known.IsRuntimeCode(rows[end].Frame.Site) {
			end++
		}
		folded = append(folded, rows[i])
		if rest := end - i - 1; rest >= fewestSaved {
			folded = append(folded, Row{Note: fmt.Sprintf("%d more frames of the language's runtime", rest),
				frames: rest})
			i = end - 1
		}
	}
	return folded
}

func machineryOf(r Row) string {
	switch {
	case r.Frame == nil || r.blamed:
		return ""
	case known.InTestRunner(r.Frame.Site):
		return "pytest"
	}
	return known.MachineryOf(r.Frame.Site)
}

// foldMachinery replaces each run of the frames of pytest, threading or an event loop, and the built-ins between them,
// with a note.
func foldMachinery(rows []Row) []Row {
	isBuiltin := func(r Row) bool { return r.Frame != nil && r.Frame.Role == report.Interpreter }
	innermost := len(rows) - 1
	for innermost > 0 && (rows[innermost].Frame == nil || rows[innermost].Frame.Kind != report.Python) {
		innermost--
	}
	folded := make([]Row, 0, len(rows))
	for i := 0; i < len(rows); i++ {
		end := i
		whose := machineryOf(rows[i])
		isRunner := func(r Row) bool { return whose != "" && machineryOf(r) == whose }
		for next := i; next < innermost && (isRunner(rows[next]) || next > i && isBuiltin(rows[next])); next++ {
			if isRunner(rows[next]) {
				end = next + 1
			}
		}
		if end-i < 2 {
			folded = append(folded, rows[i])
			continue
		}
		folded = append(folded, Row{Note: fmt.Sprintf("%d frames of %s", end-i, whose), frames: end - i})
		i = end - 1
	}
	return folded
}

// rowsOf lists a thread's frames, with notes wherever some may be missing.
func rowsOf(t *report.Thread, all bool, blamed *report.Frame) []Row {
	var shown []bool
	if !all {
		shown = Visible(t)
	}
	var rows []Row
	if t.Incomplete {
		rows = append(rows, Row{Note: "the outer C frames could not be unwound", Doubt: true})
	}
	if t.InGreenlet {
		rows = append(rows, Row{Note: "a greenlet begins here"})
	}
	gap := false
	for i := range t.Frames {
		f := &t.Frames[i]
		// A gap lies below its frame, and so below the Python frames and inlined calls that are part of that frame.
		if gap && !f.Inlined && (f.Kind == report.Native || f.CFA == 0) {
			rows = append(rows, Row{Note: "gap: C frames may be missing here", Doubt: true})
			gap = false
		}
		gap = gap || f.Gap
		if isBlamed := isSame(f, blamed); all || shown[i] || isBlamed {
			rows = append(rows, Row{Frame: f, frames: 1, blamed: isBlamed})
		}
	}
	return rows
}

// fold replaces the repeats of a cycle with a note. Its time is linear in the rows.
func fold(rows []Row) []Row {
	ids := make([]int, len(rows))
	idOf := map[place]int{}
	for i, r := range rows {
		p := r.place()
		if idOf[p] == 0 {
			idOf[p] = len(idOf) + 1
		}
		ids[i] = idOf[p]
	}
	var folded []Row
	for i := 0; i < len(rows); {
		period, repeats := longestRepeat(ids[i:])
		if repeats < fewestRepeats || period*(repeats-1) < fewestSaved {
			folded = append(folded, rows[i])
			i++
			continue
		}
		frames := countFrames(rows[i : i+period])
		note := fmt.Sprintf("the %d frames above repeat %s more times", frames, Commas(repeats-1))
		if frames == 1 {
			note = fmt.Sprintf("the frame above repeats %s more times", Commas(repeats-1))
		}
		folded = append(append(folded, rows[i:i+period]...), Row{Note: note, frames: frames * (repeats - 1)})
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
			period = p
			repeats = n
		}
	}
	return period, repeats
}

func dropMiddle(rows []Row) []Row {
	end := len(rows) - keptInnerRows
	if at := slices.IndexFunc(rows, func(r Row) bool { return r.blamed }); at >= keptOuterRows {
		end = min(end, at)
	}
	if end <= keptOuterRows+fewestSaved {
		return rows
	}
	frames := countFrames(rows[keptOuterRows:end])
	rows[end-1] = Row{Note: Commas(frames) + " more frames; --all-frames shows them", frames: frames}
	return append(rows[:keptOuterRows], rows[end-1:]...)
}

func countFrames(rows []Row) (frames int) {
	for _, r := range rows {
		frames += r.frames
	}
	return frames
}
