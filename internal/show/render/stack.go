package render

import (
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// A frame's row has its address, its language, its name, and then where its code is.
const (
	addressWidth   = len("0x7ffd6a1c3020")
	languageColumn = 2 + addressWidth + len(table.Gap)
	languageWidth  = len("py") + len(table.Gap)
	nameColumn     = languageColumn + languageWidth
	// detailColumn is where the source and the variables begin, beneath the name.
	detailColumn = nameColumn + 2
	// A longer name than widestNameCell pushes its own row along, and no other.
	widestNameCell = 28
)

func (t *textWriter) stack(stack view.Stack) {
	if stack.Unsure != "" {
		t.paragraph(t.Paint(table.Doubt, "  unsure:"), words.Escape(stack.Unsure))
	}
	rows := stack.Rows(t.AllFrames)
	nameWidth := t.nameWidth(rows)
	innermost := innermostPython(rows)
	for i, row := range rows {
		f := row.Frame
		if f == nil {
			t.note(row)
			continue
		}
		address := ""
		if !stack.Suspended {
			address = view.Address(f)
		}
		t.frame(f, address, nameWidth)
		if !t.terse || i == innermost || !isLibraryPython(f) {
			t.source(f, detailColumn)
		}
		for _, local := range f.Locals {
			t.line(table.Blank(detailColumn), t.Paint(table.Faint, view.LocalLabel(local)), words.Escape(local.Value))
		}
	}
}

func isLibraryPython(f *report.Frame) bool { return f.Kind == report.Python && !known.IsOwn(f.Site) }

func innermostPython(rows []view.Row) (index int) {
	for i, row := range rows {
		if row.Frame != nil && row.Frame.Kind == report.Python {
			index = i
		}
	}
	return index
}

func (t *textWriter) nameWidth(rows []view.Row) (width int) {
	for _, row := range rows {
		if row.Frame == nil {
			continue
		}
		if needed := table.Width(t.name(row.Frame)); needed <= widestNameCell {
			width = max(width, needed)
		}
	}
	return width
}

func (t *textWriter) name(f *report.Frame) string {
	if t.AllFrames {
		return view.Name(f)
	}
	return view.ShortName(f)
}

func (t *textWriter) note(row view.Row) {
	text := t.Paint(table.Heading, table.Left(languageWidth, "…")+row.Note)
	if row.Doubt {
		text = t.Paint(table.Doubt, table.Left(languageWidth, "?")+row.Note)
	}
	t.line(table.Blank(languageColumn), text)
}

func (t *textWriter) frame(f *report.Frame, address string, nameWidth int) {
	name := t.name(f)
	pathRoom := 0 // the whole path
	if !t.AllFrames {
		if t.Width > 0 {
			name = table.Clip(name, max(t.Width-nameColumn, widestNameCell))
		}
		pathColumn := nameColumn + max(nameWidth, table.Width(name)) + len(table.Gap)
		pathRoom = max(t.columns-pathColumn, addressWidth)
	}
	position := view.Position(f, pathRoom)
	origin := view.Origin(f)
	role := table.Native
	if f.Kind == report.Python {
		role = table.Python
	}
	label := t.Paint(role, table.Left(languageWidth, view.Language(f))+name)
	if position != "" || origin != "" {
		label = table.Left(languageWidth+nameWidth, label)
	}
	lead := "  " + t.Paint(table.Faint, table.Right(addressWidth, address)) + table.Gap + label
	t.row(detailColumn, lead, position, t.Paint(table.Faint, origin))
}

// source writes a frame's line of source, and marks the call that is running.
func (t *textWriter) source(f *report.Frame, indent int) {
	room := max(t.columns-indent, widestNameCell)
	if source := view.Source(f); source != "" {
		t.line(table.Blank(indent), table.Clip(source, room))
	}
	marker := view.CallMarker(f)
	marker = marker[:min(len(marker), room)]
	if strings.Contains(marker, "^") {
		t.line(table.Blank(indent), t.Paint(table.Faint, marker))
	}
}
