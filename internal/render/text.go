package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"path"
	"strings"

	"github.com/pystackx/pystackx/report"
)

const (
	defaultWidth = 80
	addressWidth = len("0x7ffd6a1c3020")
	// nameColumn is where names begin, after the address and the kind.
	nameColumn     = 2 + addressWidth + 2 + 2 + 2
	widestNameCell = 28
)

// TextOptions describe where text is going and how much of it is wanted.
type TextOptions struct {
	Colour bool
	// Width is the terminal's, or 0 for a file or pipe, where no source line is cut.
	Width     int
	AllFrames bool
}

type textWriter struct {
	TextOptions
	out     *bufio.Writer
	columns int
	// brief leaves out the source lines of libraries, but for the innermost.
	brief bool
	// suspended is set for tasks, which have no C frames and so no addresses.
	suspended bool
}

func newTextWriter(w io.Writer, options TextOptions) *textWriter {
	t := &textWriter{TextOptions: options, out: bufio.NewWriterSize(w, 32<<10), columns: options.Width}
	if t.columns == 0 {
		t.columns = defaultWidth
	}
	return t
}

// Text writes a report for people: outermost call first, as in a Python traceback.
func Text(w io.Writer, r *report.Report, options TextOptions) error {
	t := newTextWriter(w, options)
	if r.Hang != nil {
		t.verdict(hangLabel(r.Hang)+":", r.Hang.Title, hangFacts(r.Hang))
	}
	for _, finding := range r.Findings[:min(len(r.Findings), t.most(findingsShown))] {
		t.finding(finding)
	}
	if more := len(r.Findings) - t.most(findingsShown); more > 0 {
		t.line(withCommas(more), " more findings; --all-frames shows them\n")
	}
	if r.Tree && !t.AllFrames && len(r.Processes) > 1 {
		t.tree(r.Processes)
	} else {
		for i, process := range r.Processes {
			if i > 0 {
				t.line()
			}
			t.process(process)
		}
	}
	if len(r.Warnings) > 0 {
		t.line()
		t.warnings(r.Warnings)
	}
	return t.out.Flush()
}

func (t *textWriter) line(parts ...string) {
	for _, part := range parts {
		_, _ = t.out.WriteString(part) // Flush reports any failure
	}
	_ = t.out.WriteByte('\n')
}

// flow joins the parts that are not empty, and breaks the line between them where it must.
func (t *textWriter) flow(separator string, indent int, parts ...string) {
	line, used := "", 0
	for _, part := range parts {
		switch size := width(part); {
		case part == "":
		case line == "":
			line, used = part, size
		case used+len(separator)+size <= t.columns:
			line, used = line+separator+part, used+len(separator)+size
		default:
			t.line(line)
			line, used = strings.Repeat(" ", indent)+part, indent+size
		}
	}
	t.line(line)
}

// row breaks only on a terminal. In a file, one line for each thread or frame serves grep.
func (t *textWriter) row(indent int, parts ...string) {
	if t.Width > 0 {
		t.flow("  ", indent, parts...)
	} else {
		t.line(joinPresent("  ", parts...))
	}
}

// paragraph wraps only on a terminal, so that a message in a log can be searched for.
func (t *textWriter) paragraph(label, text string) {
	if t.Width == 0 || width(label)+1+width(text) <= t.Width {
		t.line(label, " ", text)
		return
	}
	t.flow(" ", width(label)+1, append([]string{label}, strings.Fields(text)...)...)
}

func (t *textWriter) warnings(warnings []string) {
	for _, warning := range warnings {
		t.paragraph(t.paint(doubtStyle, "warning:"), Escape(warning))
	}
}

func (t *textWriter) process(p *report.Process) {
	if p.Crash != nil {
		t.verdict("Crash:", cmp.Or(p.Crash.Title, p.Crash.Signal), crashFacts(p))
	}
	title, facts := fmt.Sprintf("Process %d", p.PID), interpreterOf(p)
	t.flow("  ", 2, t.paint(headingStyle, title), t.command(p, t.columns-len(title)-len(facts)-4), t.paint(faintStyle, facts))
	if p.Collecting {
		t.line(t.paint(doubtStyle, "A garbage collection is running."))
	}
	t.warnings(p.Warnings)
	for _, g := range groupsOf(p, t.AllFrames) {
		t.line()
		t.group(g, g.title(), p.Crash)
	}
	t.tasks(p.Tasks)
}

// most is a limit on what is listed, unless all is wanted.
func (t *textWriter) most(limit int) int {
	if t.AllFrames {
		return math.MaxInt
	}
	return limit
}

// command drops directories, the program's first, before it cuts anything.
func (t *textWriter) command(p *report.Process, room int) string {
	words := append([]string{}, p.Command...)
	if len(words) == 0 {
		words = append(words, p.Executable)
	}
	joined := func() string { return Escape(strings.Join(words, " ")) }
	if t.AllFrames {
		return joined()
	}
	const mostShown = 40
	words = words[:min(len(words), mostShown)]
	for i, word := range words {
		if strings.HasPrefix(word, "/") && !strings.Contains(word, " ") && (i == 0 || width(joined()) > room) {
			words[i] = path.Base(word)
		}
	}
	return clip(joined(), max(room, mostShown))
}

func (t *textWriter) group(g group, title string, crash *report.Crash) {
	first := g[0]
	header := append([]string{t.paint(headingStyle, title)}, g.states(crash)...)
	for i := 2; i < len(header); i++ {
		header[i] = t.paint(doubtStyle, header[i])
	}
	if len(g) == 1 && first.StackBase != 0 {
		header = append(header, t.paint(faintStyle, "stack base "+first.StackBase.String()))
	}
	t.row(2, header...)
	if len(g) > 1 {
		t.flow(" ", 2, t.paint(faintStyle, "  tids "+g.ids()+";"), t.paint(faintStyle, fmt.Sprintf("addresses are those of %d", first.TID)))
	}
	t.stack(first)
}

func (t *textWriter) stack(thread *report.Thread) {
	if thread.Unsure != "" {
		t.paragraph(t.paint(doubtStyle, "  unsure:"), Escape(thread.Unsure))
	}
	t.rows(shownRows(thread, t.AllFrames))
}

func (t *textWriter) rows(rows []row) {
	cell, innermost := 0, 0
	for i, r := range rows {
		if r.frame == nil {
			continue
		}
		if r.frame.Kind == report.Python {
			innermost = i
		}
		if size := width(NameOf(r.frame)); size <= widestNameCell {
			cell = max(cell, size)
		}
	}
	for i, r := range rows {
		switch {
		case r.frame != nil:
			t.frame(r.frame, cell)
			if !t.brief || i == innermost || !r.frame.InLibrary() {
				t.beneath(sourceOf(r.frame))
			}
			for _, local := range r.frame.Locals {
				t.line(strings.Repeat(" ", nameColumn+2), t.paint(faintStyle, labelOf(local)), Escape(local.Value))
			}
		case r.doubt:
			t.line(strings.Repeat(" ", nameColumn-4), t.paint(doubtStyle, "?   "+r.note))
		default:
			t.line(strings.Repeat(" ", nameColumn-4), t.paint(headingStyle, "…   "+r.note))
		}
	}
}

func (t *textWriter) frame(f *report.Frame, cell int) {
	kind, style := fmt.Sprintf("%-4s", languageOf(f)), nativeStyle
	if f.Kind == report.Python {
		style = pythonStyle
	}
	name, room := NameOf(f), 0
	if !t.AllFrames {
		if t.Width > 0 {
			name = clip(name, max(t.Width-nameColumn, widestNameCell))
		}
		room = max(t.columns-nameColumn-max(cell, width(name))-2, addressWidth)
	}
	position, origin := positionOf(f, room), originOf(f)
	padding := ""
	if position != "" || origin != "" {
		padding = strings.Repeat(" ", max(cell-width(name), 0))
	}
	address := addressOf(f)
	if t.suspended {
		address = ""
	}
	lead := "  " + t.paint(faintStyle, fmt.Sprintf("%*s", addressWidth, address)) + "  " + t.paint(style, kind+name) + padding
	t.row(nameColumn+2, lead, position, t.paint(faintStyle, origin))
}

func (t *textWriter) beneath(source string) {
	if source != "" {
		if t.Width > 0 {
			source = clip(source, max(t.Width-nameColumn-2, widestNameCell))
		}
		t.line(strings.Repeat(" ", nameColumn+2), source)
	}
}
