package render

import "github.com/clipperhouse/displaywidth"

// A style is the parameters of an SGR sequence. They use only the terminal's own
// sixteen colours, which suit its background without asking it.
type style string

const (
	headingStyle style = "1"
	pythonStyle  style = "1;32"
	nativeStyle  style = "36"
	faintStyle   style = "2"
	doubtStyle   style = "33"
	alarmStyle   style = "1;31"
)

func (t *textWriter) paint(s style, text string) string {
	if !t.Colour || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[m"
}

// width is in columns.
func width(text string) int { return displaywidth.Options{ControlSequences: true}.String(text) }

// clip ends text in an ellipsis if it is wider than room.
func clip(text string, room int) string {
	return displaywidth.TruncateString(text, max(room, 2), "…")
}
