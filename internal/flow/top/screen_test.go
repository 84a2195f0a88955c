package top

import (
	"flag"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed/replay"
)

var updateGolden = flag.Bool("update", false, "rewrite the golden files")

func TestScreens(t *testing.T) {
	var screens strings.Builder
	for _, keys := range []string{"", "tab", "tab end enter", "f"} {
		news := second(map[string]int{"main;load": 10, "main;parse": 60, "main;sleep": 30})
		news.report = replay.Load(t, "stalls-through-a-thread")
		m := newModel(Options{PID: news.report.Processes[0].PID, Interactive: true})
		m.add(news)
		for name := range strings.FieldsSeq(keys) {
			m.Update(key(name))
		}
		screens.WriteString("==== after the keys [" + keys + "]\n")
		for line := range strings.Lines(m.draw()) {
			screens.WriteString(strings.TrimRight(line, " \n") + "\n")
		}
	}
	replay.Golden(t, "testdata/screens.txt", screens.String(), *updateGolden)
}
