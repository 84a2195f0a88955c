package top

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/report"
)

// second is one of 100 turns. It has samples by stack, outermost first; a stack that ends in "sleep" was not running.
func second(samples map[string]int) update {
	r := profile.NewRecording(profile.Wall, profile.Keep{Examples: true})
	thread := &profile.Thread{Process: &profile.Process{}}
	for names, count := range samples {
		var stack profile.Stack
		for name := range strings.SplitSeq(names, ";") {
			site := &report.Site{Kind: report.Python, Function: name, File: "app.py", Line: 1}
			stack = r.Extend(stack, &profile.Call{Frames: []report.Frame{{Site: site}}})
			r.NoteAddresses(stack, make([]report.Addr, strings.Count(names, ";")+1))
		}
		for range count {
			r.Count(thread, stack, !strings.HasSuffix(names, "sleep"))
		}
	}
	r.EndThread(thread)
	r.EndProcess(thread.Process)
	return update{Window: record.Window{Profile: r.Finish(profile.About{Duration: time.Second}, profile.Style{}), Turns: 100}}
}

func key(name string) tea.KeyPressMsg {
	special := map[string]rune{
		"tab": tea.KeyTab, "enter": tea.KeyEnter, "esc": tea.KeyEscape, "up": tea.KeyUp, "down": tea.KeyDown,
		"pgdown": tea.KeyPgDown, "end": tea.KeyEnd, "backspace": tea.KeyBackspace,
	}
	if code, isSpecial := special[name]; isSpecial {
		return tea.KeyPressMsg{Code: code}
	}
	return tea.KeyPressMsg{Code: []rune(name)[0], Text: name}
}

func TestKeys(t *testing.T) {
	for keys, want := range map[string]string{
		"":                      "> parse 60% 60% 0.70s 0.70s, load 10% 10% 0.90s 0.90s, main - 70% - 1.60s",
		"s":                     "> main - 70% - 1.60s, parse 60% 60% 0.70s 0.70s, load 10% 10% 0.90s 0.90s",
		"s s":                   "> load 10% 10% 0.90s 0.90s, parse 60% 60% 0.70s 0.70s, main - 70% - 1.60s",
		"down":                  "parse 60% 60% 0.70s 0.70s, > load 10% 10% 0.90s 0.90s, main - 70% - 1.60s",
		"/ L O q backspace":     "> load 10% 10% 0.90s 0.90s",
		"/ l o enter esc / s l": "",
		"c / s l":               "> sleep 30% 30% 0.40s 0.40s",
	} {
		m := newModel(Options{})
		m.add(second(map[string]int{"main;load": 80, "main;parse": 10, "main;sleep": 10}))
		m.add(second(map[string]int{"main;load": 10, "main;parse": 60, "main;sleep": 30}))
		for name := range strings.FieldsSeq(keys) {
			if _, command := m.Update(key(name)); command != nil {
				t.Errorf("%s: it quits at %s", keys, name)
			}
		}
		var rows []string
		for i, r := range m.shown.rows {
			text := r.cells[nameColumn] + " " + strings.Join(r.cells[:sortable], " ")
			if i == m.shown.cursor {
				text = "> " + text
			}
			rows = append(rows, text)
		}
		if got := strings.Join(rows, ", "); got != want {
			t.Errorf("%q gives %q, not %q", keys, got, want)
		}
	}
}

func TestTheCursorStaysOnTheRowThatWasChosen(t *testing.T) {
	m := newModel(Options{})
	m.add(second(map[string]int{"first": 80, "second": 20}))
	m.Update(key("down"))
	m.Update(second(map[string]int{"first": 20, "second": 80}))
	if m.shown.cursor != 0 || m.shown.rows[0].cells[5] != "second" {
		t.Error(m.draw())
	}
}

func TestAPauseHidesNoWarning(t *testing.T) {
	m := newModel(Options{})
	later := second(map[string]int{"later": 1})
	m.add(second(map[string]int{"main": 1}))
	m.Update(key("p"))
	later.warnings = []string{"a call was cut"}
	m.Update(later)
	if screen := m.draw(); strings.Contains(screen, "later") || !strings.HasSuffix(screen, "warning: a call was cut") {
		t.Error(screen)
	}
}

func TestEndlessVarietyIsForgotten(t *testing.T) {
	m := newModel(Options{})
	for round := range 40 {
		samples := map[string]int{"steady": 50}
		for i := range 2000 {
			samples[fmt.Sprint("f", round, "_", i)] = 1
		}
		m.totals.add(second(samples), profile.Style{})
	}
	m.refill()
	if first := m.shown.rows[0].cells; len(m.cpu) > maxFunctions || len(m.wall) > maxFunctions || first[5] != "steady" || first[2] != "20.00s" {
		t.Error(len(m.cpu), len(m.wall), first)
	}
	if summary := m.seen().Summary; !strings.Contains(summary, "cut short") {
		t.Error(summary)
	}
}

func TestTheScreenAlwaysFitsAndHoldsOnlyText(t *testing.T) {
	const hostile = "宽\x1b]0;x\a\n\r\u009b"
	keys := strings.Fields("tab enter esc up down pgdown end backspace s / c p w f x 宽")
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(Options{Interactive: true, Save: func(*profile.Profile) (string, error) { return "", errors.New(hostile) }})
		text := strings.Repeat(hostile, rapid.IntRange(1, 30).Draw(t, "length"))
		news := second(map[string]int{"main;" + text: 5, "main;sleep": 5})
		frame := report.Frame{Site: &report.Site{Kind: report.Python, Function: text, File: text, Line: 1}}
		news.warnings = []string{text}
		news.report = &report.Report{
			Findings:  []*report.Finding{{Kind: report.Deadlock, Summary: text}},
			Processes: []*report.Process{{PID: 1, Threads: []*report.Thread{{TID: 1, Name: text, Frames: []report.Frame{frame}}}}},
		}
		m.add(news)
		size := tea.WindowSizeMsg{Width: rapid.IntRange(2, 200).Draw(t, "width"), Height: rapid.IntRange(1, 60).Draw(t, "height")}
		m.Update(size)
		for _, name := range rapid.SliceOf(rapid.SampledFrom(keys)).Draw(t, "keys") {
			m.Update(key(name))
			screen := m.draw()
			if width, height := lipgloss.Size(screen); width > size.Width || height != size.Height || strings.ContainsAny(screen, "\x1b\a\r\u009b") {
				t.Fatalf("%d by %d: %q", width, height, screen)
			}
		}
	})
}
