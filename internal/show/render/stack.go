package render

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

func (t *textWriter) group(g view.Group, title string, crash *report.Crash) {
	first := g[0]
	header := append([]string{t.paint(headingStyle, title)}, g.States(crash)...)
	for i := 2; i < len(header); i++ {
		header[i] = t.paint(doubtStyle, header[i])
	}
	if len(g) == 1 && first.StackBase != 0 {
		header = append(header, t.paint(faintStyle, "stack base "+first.StackBase.String()))
	}
	t.row(2, header...)
	if len(g) > 1 {
		t.flow(" ", 2, t.paint(faintStyle, "  tids "+g.IDs()+";"),
			t.paint(faintStyle, fmt.Sprintf("addresses are those of %d", first.TID)))
	}
	t.stack(first, crash)
}

func (t *textWriter) stack(thread *report.Thread, crash *report.Crash) {
	if thread.Unsure != "" {
		t.paragraph(t.paint(doubtStyle, "  unsure:"), view.Escape(thread.Unsure))
	}
	t.rows(view.Rows(thread, t.AllFrames, crash))
}

func (t *textWriter) rows(rows []view.Row) {
	cell := 0
	innermost := 0
	for i, r := range rows {
		if r.Frame == nil {
			continue
		}
		if r.Frame.Kind == report.Python {
			innermost = i
		}
		if size := lipgloss.Width(t.name(r.Frame)); size <= widestNameCell {
			cell = max(cell, size)
		}
	}
	for i, r := range rows {
		switch {
		case r.Frame != nil:
			t.frame(r.Frame, cell)
			if !t.terse || i == innermost || !known.InLibrary(r.Frame.Site) {
				t.beneath(r.Frame)
			}
			for _, local := range r.Frame.Locals {
				t.line(blank(nameColumn+2), t.paint(faintStyle, view.LocalLabel(local)), view.Escape(local.Value))
			}
		case r.Doubt:
			t.line(blank(nameColumn-4), t.paint(doubtStyle, "?   "+r.Note))
		default:
			t.line(blank(nameColumn-4), t.paint(headingStyle, "…   "+r.Note))
		}
	}
}

func (t *textWriter) name(f *report.Frame) string {
	if t.AllFrames {
		return view.Name(f)
	}
	return view.ShortName(f)
}

func (t *textWriter) frame(f *report.Frame, cell int) {
	kind := leftIn(4, view.Language(f))
	style := nativeStyle
	if f.Kind == report.Python {
		style = pythonStyle
	}
	name := t.name(f)
	room := 0
	if !t.AllFrames {
		if t.Width > 0 {
			name = view.Clip(name, max(t.Width-nameColumn, widestNameCell))
		}
		room = max(t.columns-nameColumn-max(cell, lipgloss.Width(name))-2, addressWidth)
	}
	position := view.Position(f, room)
	origin := view.Origin(f)
	label := t.paint(style, kind+name)
	if position != "" || origin != "" {
		label = leftIn(len(kind)+cell, label)
	}
	address := view.Address(f)
	if t.suspended {
		address = ""
	}
	lead := "  " + t.paint(faintStyle, rightIn(addressWidth, address)) + "  " + label
	t.row(nameColumn+2, lead, position, t.paint(faintStyle, origin))
}

func (t *textWriter) beneath(f *report.Frame) { t.source(f, nameColumn+2) }

func (t *textWriter) source(f *report.Frame, indent int) {
	room := max(t.columns-indent, widestNameCell)
	if source := view.Source(f); source != "" {
		t.line(blank(indent), view.Clip(source, room))
	}
	if marker := view.CallMarker(f); strings.Contains(marker[:min(len(marker), room)], "^") {
		t.line(blank(indent), t.paint(faintStyle, marker[:min(len(marker), room)]))
	}
}
