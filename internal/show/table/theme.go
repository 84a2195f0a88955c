package table

import "charm.land/lipgloss/v2"

// A Role is what a piece of text is for. The theme decides how it looks.
type Role int

// The roles.
const (
	Plain Role = iota
	Heading
	Python
	Native
	Faint
	// Doubt is for what is unsure or unusual, and Alarm for what is wrong.
	Doubt
	Alarm
	// Selected is the row under a cursor.
	Selected
)

// A Theme gives each role its look. The zero value leaves all text plain.
type Theme struct{ styles map[Role]lipgloss.Style }

// NewTheme uses only the terminal's own sixteen colours, which suit its background without our asking what that is.
func NewTheme(colour bool) Theme {
	if !colour {
		return Theme{}
	}
	plain := lipgloss.NewStyle()
	return Theme{styles: map[Role]lipgloss.Style{
		Heading:  plain.Bold(true),
		Python:   plain.Bold(true).Foreground(lipgloss.Green),
		Native:   plain.Foreground(lipgloss.Cyan),
		Faint:    plain.Faint(true),
		Doubt:    plain.Foreground(lipgloss.Yellow),
		Alarm:    plain.Bold(true).Foreground(lipgloss.Red),
		Selected: plain.Reverse(true),
	}}
}

// Paint returns a text in the look of its role. An empty text stays empty, so that it can still be left out.
func (t Theme) Paint(role Role, text string) string {
	style, styled := t.styles[role]
	if !styled || text == "" {
		return text
	}
	return style.Render(text)
}
