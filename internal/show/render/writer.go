package render

import (
	"bufio"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// unlimited is the width of a file or a pipe.
const unlimited = 1 << 14

// TextOptions describe where text is going and how much of it is wanted.
type TextOptions struct {
	Colour bool
	// Width and Height are the terminal's, or 0 for a file or pipe, where nothing is cut.
	Width, Height int
	AllFrames     bool
	// Brief leaves out the stacks.
	Brief bool
}

// A textWriter writes lines, and breaks them to fit a terminal. It leaves any failure for Flush to report.
type textWriter struct {
	TextOptions
	table.Theme
	out *bufio.Writer
	// columns is the terminal's width, or unlimited.
	columns      int
	linesWritten int
	// manyHosts is set if ids need their machines' names.
	manyHosts bool
	// terse leaves out the source lines of libraries, but for the innermost.
	terse bool
}

func newTextWriter(w io.Writer, options TextOptions) *textWriter {
	t := &textWriter{
		TextOptions: options,
		Theme:       table.NewTheme(options.Colour),
		out:         bufio.NewWriterSize(w, 32<<10),
		columns:     options.Width,
	}
	if t.columns == 0 {
		t.columns = unlimited
	}
	return t
}

func (t *textWriter) line(parts ...string) {
	for _, part := range parts {
		_, _ = t.out.WriteString(part)
	}
	_ = t.out.WriteByte('\n')
	t.linesWritten++
}

// flow joins the parts that are not empty, and breaks the line between them where it must. Later lines are indented.
// A part that is too wide for a line of its own is broken between its words.
func (t *textWriter) flow(separator string, indent int, parts ...string) {
	line := ""
	used := 0
	add := func(gap, text string) {
		width := table.Width(text)
		switch {
		case line == "":
			line = text
			used = width
		case used+len(gap)+width <= t.columns:
			line += gap + text
			used += len(gap) + width
		default:
			t.line(strings.TrimRight(line, " "))
			line = table.Blank(indent) + text
			used = indent + width
		}
	}
	for _, part := range parts {
		if part == "" {
			continue
		}
		fitsOnALine := indent+table.Width(part) <= t.columns
		if fitsOnALine || line == "" {
			add(separator, part)
			continue
		}
		gap := separator
		for word := range strings.FieldsSeq(part) {
			add(gap, word)
			gap = " "
		}
	}
	t.line(strings.TrimRight(line, " "))
}

// row breaks only on a terminal. In a file, one line for each thread or frame serves grep.
func (t *textWriter) row(indent int, parts ...string) {
	if t.Width > 0 {
		t.flow(table.Gap, indent, parts...)
	} else {
		t.line(words.Join(table.Gap, parts...))
	}
}

// paragraph wraps only on a terminal, so that a message in a log can be searched for.
func (t *textWriter) paragraph(label, text string) {
	indent := table.Width(label) + 1
	if t.Width == 0 || indent+table.Width(text) <= t.Width {
		t.line(label, " ", text)
		return
	}
	t.flow(" ", indent, append([]string{label}, strings.Fields(text)...)...)
}

func (t *textWriter) warnings(warnings []string) {
	for _, warning := range warnings {
		t.paragraph(t.Paint(table.Doubt, "warning:"), words.Escape(warning))
	}
}

// firstFew returns the start of a list, or the whole if all is wanted, and how many items that leaves out.
func firstFew[T any](t *textWriter, list []T, limit int) (shown []T, more int) {
	if t.AllFrames || len(list) <= limit {
		return list, 0
	}
	return list[:limit], len(list) - limit
}

// leftOut says how to see what [firstFew] has left out, if anything.
func (t *textWriter) leftOut(lead string, more int, noun string) {
	if more > 0 {
		t.line(lead, words.Count(more, "more "+noun), "; --all-frames shows ", words.Plural(more, "it", "them"))
	}
}

func (t *textWriter) command(p *report.Process, room int) string {
	if t.AllFrames {
		return view.Command(p)
	}
	return view.ShortCommand(p, room)
}
