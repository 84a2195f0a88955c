package profile

import (
	"bufio"
	"fmt"
	"io"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/view"
)

// WriteTable lists the functions with the most time of their own, and then, while there is room, their callers.
// columns is the terminal's width, or 0 if nothing is to be cut.
func WriteTable(p *Profile, w io.Writer, columns int) error {
	const mostRows, leastShare, widestName = 20, 0.01, 36
	all, shares := float64(max(p.samples(), 1)), p.Shares()
	shown := 0
	for shown < min(len(shares), mostRows) && (shares[shown].Own > 0 || float64(shares[shown].Total)/all >= leastShare) {
		shown++
	}
	cell := len("FUNCTION")
	for _, s := range shares[:shown] {
		cell = max(cell, min(lipgloss.Width(s.ShortName()), widestName))
	}
	out := bufio.NewWriter(w)
	row := func(own, total, language, name, place string) {
		line := fmt.Sprintf("%6s  %6s  %-2s  %s  ", own, total, language, lipgloss.PlaceHorizontal(cell, lipgloss.Left, name))
		if columns == 0 {
			fmt.Fprintln(out, line+place)
		} else {
			fmt.Fprintln(out, view.Clip(line+view.ShortenPath(place, columns-lipgloss.Width(line)), columns))
		}
	}
	fmt.Fprintf(out, "%s of %s\n", p.Clock.Describe(), p.Title)
	row("OWN", "TOTAL", "", "FUNCTION", "FILE")
	percent := func(samples int) string { return fmt.Sprintf("%.1f%%", 100*float64(samples)/all) }
	for _, s := range shares[:shown] {
		row(percent(s.Own), percent(s.Total), s.Language, s.ShortName(), s.Place)
	}
	if more := len(shares) - shown; more > 0 {
		fmt.Fprintf(out, "and %s; -o profile.html shows them all\n", view.Counted(more, "more function"))
	}
	return out.Flush()
}
