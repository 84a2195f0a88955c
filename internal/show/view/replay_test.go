package view_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	screenWidth  = 80
	screenHeight = 24
)

func textOf(t *testing.T, r *report.Report, options render.TextOptions) string {
	t.Helper()
	var text strings.Builder
	testbed.Check(t, render.Text(&text, r, options))
	return text.String()
}

// The answer must be on the first screen, so that is what is kept of each scenario.
func TestFirstScreens(t *testing.T) {
	for _, family := range []string{"stalls", "hangs", "service", "job", "timeout", "crash"} {
		var screens strings.Builder
		for _, name := range replay.Names(t, family+"-") {
			text := textOf(t, replay.Load(t, name), render.TextOptions{Width: screenWidth, Brief: true})
			lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
			screens.WriteString("==== " + name + "\n")
			screens.WriteString(strings.Join(lines[:min(len(lines), screenHeight)], "\n") + "\n\n")
		}
		replay.Golden(t, "testdata/"+family+".txt", screens.String(), *update)
	}
}

// Only a line with a word or a name that is too long by itself may be wider than the terminal.
func TestWholeTextsFitATerminal(t *testing.T) {
	for _, name := range replay.Names(t) {
		text := textOf(t, replay.Load(t, name), render.TextOptions{Width: screenWidth, Height: screenHeight, Colour: true})
		for line := range strings.Lines(text) {
			if table.Width(line) > screenWidth && len(strings.Fields(line)) > 1 {
				t.Errorf("%s: %s", name, line)
			}
		}
	}
}
