package render

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

const (
	// unlimited is the width of a file or a pipe.
	unlimited    = 1 << 14
	addressWidth = len("0x7ffd6a1c3020")
	// nameColumn is where names begin, after the address and the kind.
	nameColumn     = 2 + addressWidth + 2 + 2 + 2
	widestNameCell = 28
)

// TextOptions describe where text is going and how much of it is wanted.
type TextOptions struct {
	Colour bool
	// Width and Height are the terminal's, or 0 for a file or pipe, where nothing is cut.
	Width, Height int
	AllFrames     bool
	// Brief leaves out the stacks.
	Brief bool
}

type textWriter struct {
	TextOptions
	out     *bufio.Writer
	columns int
	theme   map[style]lipgloss.Style // nil without colour
	// manyHosts is set if ids need their machines' names.
	manyHosts bool
	// lines is how many have been written.
	lines int
	// terse leaves out the source lines of libraries, but for the innermost.
	terse bool
	// suspended is set for tasks, which have no C frames and so no addresses.
	suspended bool
}

func newTextWriter(w io.Writer, options TextOptions) *textWriter {
	t := &textWriter{TextOptions: options, out: bufio.NewWriterSize(w, 32<<10), columns: options.Width}
	if t.columns == 0 {
		t.columns = unlimited
	}
	if t.Colour {
		t.theme = newTheme()
	}
	return t
}

// Text writes a report for people: outermost call first, as in a Python traceback.
func Text(w io.Writer, r *report.Report, options TextOptions) error {
	t := newTextWriter(w, options)
	together := (r.Tree || r.Merged || r.Hang != nil && len(view.RankLines(r.Processes)) > 0) && !t.AllFrames && len(r.Processes) > 1
	t.manyHosts = len(view.Hosts(r.Processes)) > 1
	t.overview(r, together)
	if !t.Brief {
		t.stacks(r, together)
	}
	if len(r.Warnings) > 0 && !r.Merged {
		t.line()
		t.warnings(r.Warnings)
	}
	// The top has scrolled away.
	if !t.Brief && t.Height > 0 && t.lines >= t.Height {
		t.line()
		t.overview(r, together)
	}
	return t.out.Flush()
}

func (t *textWriter) line(parts ...string) {
	for _, part := range parts {
		_, _ = t.out.WriteString(part) // Flush reports any failure
	}
	_ = t.out.WriteByte('\n')
	t.lines++
}

// flow joins the parts that are not empty, and breaks the line between them where it must.
func (t *textWriter) flow(separator string, indent int, parts ...string) {
	line := ""
	used := 0
	for _, part := range parts {
		switch size := lipgloss.Width(part); {
		case part == "":
		case line == "":
			line = part
			used = size
		case used+len(separator)+size <= t.columns:
			line = line + separator + part
			used = used + len(separator) + size
		default:
			t.line(strings.TrimRight(line, " "))
			line = blank(indent) + part
			used = indent + size
		}
	}
	t.line(strings.TrimRight(line, " "))
}

// row breaks only on a terminal. In a file, one line for each thread or frame serves grep.
func (t *textWriter) row(indent int, parts ...string) {
	if t.Width > 0 {
		t.flow("  ", indent, parts...)
	} else {
		t.line(view.Join("  ", parts...))
	}
}

// paragraph wraps only on a terminal, so that a message in a log can be searched for.
func (t *textWriter) paragraph(label, text string) {
	if t.Width == 0 || lipgloss.Width(label)+1+lipgloss.Width(text) <= t.Width {
		t.line(label, " ", text)
		return
	}
	t.flow(" ", lipgloss.Width(label)+1, append([]string{label}, strings.Fields(text)...)...)
}

func (t *textWriter) warnings(warnings []string) {
	for _, warning := range warnings {
		t.paragraph(t.paint(doubtStyle, "warning:"), view.Escape(warning))
	}
}

// stacks has a followed process only if a finding names it. Of any other, the summary says enough.
func (t *textWriter) stacks(r *report.Report, together bool) {
	separate := slices.DeleteFunc(slices.Clone(r.Followed), func(p *report.Process) bool {
		return !t.AllFrames && !slices.ContainsFunc(r.Findings,
			func(f *report.Finding) bool { return slices.Contains(f.PIDs, p.PID) })
	})
	if together {
		t.tree(r.Processes)
	} else {
		separate = slices.Concat(r.Processes, separate)
	}
	for _, p := range separate {
		where := ""
		if len(r.Processes) > 1 || len(separate) > 1 {
			where = fmt.Sprint(" in process ", p.PID)
		}
		if t.manyHosts {
			where += " on " + view.Escape(p.Host)
		}
		for _, g := range view.Groups(p, t.AllFrames) {
			t.line()
			t.group(g, g.Title()+where, p.Crash)
		}
		t.tasks([]*report.Process{p})
	}
}

// most is a limit on what is listed, unless all is wanted.
func (t *textWriter) most(limit int) int {
	if t.AllFrames {
		return math.MaxInt
	}
	return limit
}

func (t *textWriter) command(p *report.Process, room int) string {
	if t.AllFrames {
		return view.Command(p)
	}
	return view.ShortCommand(p, room)
}
