package table

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// Width is how many of a terminal's columns a text takes. Its colours take none, and a wide character takes two.
func Width(text string) int { return lipgloss.Width(text) }

// Left pads a text on its right, to at least some width.
func Left(width int, text string) string { return text + Blank(width-Width(text)) }

// Right pads a text on its left, to at least some width.
func Right(width int, text string) string { return Blank(width-Width(text)) + text }

// Blank is some spaces.
func Blank(width int) string { return strings.Repeat(" ", max(width, 0)) }

// Clip ends a text in an ellipsis if it is wider than width.
func Clip(text string, width int) string { return ansi.Truncate(text, max(width, 2), "…") }

// Wrap breaks a text into lines of at most some width, between words where it can.
func Wrap(text string, width int) []string {
	return strings.Split(lipgloss.Wrap(text, width, ""), "\n")
}

// Line joins placed cells, and drops the padding at the end.
func Line(gap string, cells []string) string {
	return strings.TrimRight(strings.Join(cells, gap), " ")
}
