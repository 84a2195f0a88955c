package profile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/view"
)

// chooseRows has the functions with the most time of their own. Those may all be C, so the Python functions with the
// most in all come next.
func chooseRows(shares []Share, samples int) []Share {
	const mostOwn, mostRows, leastPercent = 12, 20, 1
	own := 0
	for own < min(len(shares), mostOwn) && shares[own].Own > 0 {
		own++
	}
	rest := slices.DeleteFunc(slices.Clone(shares[own:]), func(s Share) bool { return 100*s.Total < leastPercent*samples })
	slices.SortStableFunc(rest, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.Language, a.Language), cmp.Compare(b.Total, a.Total)) // "py" before "C"
	})
	return slices.Concat(shares[:own], rest[:min(len(rest), mostRows-own)])
}

// WriteTable lists the functions that took most time. columns is the terminal's width, or 0 if nothing is to be cut.
func WriteTable(p *Profile, w io.Writer, columns int) error {
	const widestName = 36
	all := float64(max(p.samples(), 1))
	shares := p.Shares()
	shown := chooseRows(shares, p.samples())
	cell := len("FUNCTION")
	for _, s := range shown {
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
	for _, s := range shown {
		row(percent(s.Own), percent(s.Total), s.Language, s.ShortName(), s.Place)
	}
	if more := len(shares) - len(shown); more > 0 {
		fmt.Fprintf(out, "and %s; -o profile.html shows them all\n", view.Counted(more, "more function"))
	}
	return out.Flush()
}
