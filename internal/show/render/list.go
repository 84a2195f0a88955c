package render

import (
	"io"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// List writes a table of processes, one to a line. The command comes last, and takes the room that is left.
func List(w io.Writer, r *report.Report, options TextOptions) error {
	t := newTextWriter(w, options)
	var rows [][]string
	for _, p := range r.Processes {
		rows = append(rows, t.listRow(p))
	}
	columns := table.Columns{
		{Title: "PID"}, {Title: "USER"}, {Title: "PYTHON"}, {Title: "RANK"}, {Title: "THREADS"}, {Title: "CPU"},
		{Title: "MAIN THREAD"},
	}.Fit(rows)
	layOut := func(row []string) string { return strings.Join(columns.Place(row), table.Gap) }
	t.line(t.Paint(table.Heading, layOut(columns.Titles())+table.Gap+"COMMAND"))
	commandRoom := t.columns - columns.Start(len(columns))
	for i, p := range r.Processes {
		t.row(columns.Start(1), layOut(rows[i]), t.Paint(table.Faint, t.command(p, commandRoom)))
	}
	t.warnings(r.Warnings)
	return t.out.Flush()
}

func (t *textWriter) listRow(p *report.Process) []string {
	const widestPlace = 32
	version := words.Escape(p.PythonVersion)
	if p.FreeThreaded {
		version += "t"
	}
	rank := "-"
	if p.Rank != nil {
		rank = strconv.Itoa(*p.Rank)
	}
	place := view.MainPlace(p)
	if t.Width > 0 {
		place = table.Clip(place, widestPlace)
	}
	threads := strconv.Itoa(len(p.Threads))
	return []string{strconv.Itoa(p.PID), words.Escape(p.User), version, rank, threads, words.Duration(p.CPUSeconds), place}
}
