package render

import "charm.land/lipgloss/v2"

// A style is a role that text plays.
type style int

const (
	headingStyle style = iota
	pythonStyle
	nativeStyle
	faintStyle
	doubtStyle
	alarmStyle
)

// newTheme uses only the terminal's own sixteen colours, which suit its background without asking it.
func newTheme() map[style]lipgloss.Style {
	plain := lipgloss.NewStyle()
	return map[style]lipgloss.Style{
		headingStyle: plain.Bold(true),
		pythonStyle:  plain.Bold(true).Foreground(lipgloss.Green),
		nativeStyle:  plain.Foreground(lipgloss.Cyan),
		faintStyle:   plain.Faint(true),
		doubtStyle:   plain.Foreground(lipgloss.Yellow),
		alarmStyle:   plain.Bold(true).Foreground(lipgloss.Red),
	}
}

func (t *textWriter) paint(s style, text string) string {
	if t.theme == nil || text == "" {
		return text
	}
	return t.theme[s].Render(text)
}

// leftIn and rightIn put text in a cell of at least some columns.
func leftIn(columns int, text string) string {
	return lipgloss.PlaceHorizontal(columns, lipgloss.Left, text)
}
func rightIn(columns int, text string) string {
	return lipgloss.PlaceHorizontal(columns, lipgloss.Right, text)
}

func blank(columns int) string { return leftIn(columns, "") }
