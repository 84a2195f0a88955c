package render

import (
	"io"
	"strconv"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// List writes a table of processes, one to a line.
func List(w io.Writer, r *report.Report, options TextOptions) error {
	const widestPlace = 32
	t := newTextWriter(w, options)
	rows := [][]string{{"PID", "USER", "PYTHON", "RANK", "THREADS", "CPU", "MAIN THREAD"}}
	for _, p := range r.Processes {
		rank := "-"
		version := view.Escape(p.PythonVersion)
		place := view.MainPlace(p)
		if p.Rank != nil {
			rank = strconv.Itoa(*p.Rank)
		}
		if p.FreeThreaded {
			version += "t"
		}
		if t.Width > 0 {
			place = view.Clip(place, widestPlace)
		}
		rows = append(rows, []string{
			strconv.Itoa(p.PID), view.Escape(p.User), version, rank, strconv.Itoa(len(p.Threads)), known.Duration(p.CPUSeconds), place,
		})
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	for n, row := range rows {
		line := ""
		for i, cell := range row {
			line += leftIn(widths[i]+2, cell)
		}
		if n == 0 {
			t.line(t.paint(headingStyle, line+"COMMAND"))
		} else {
			t.row(widths[0]+2, line[:len(line)-2], t.paint(faintStyle, t.command(r.Processes[n-1], t.columns-lipgloss.Width(line))))
		}
	}
	t.warnings(r.Warnings)
	return t.out.Flush()
}
