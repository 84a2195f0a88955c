package top

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// A theme uses only the terminal's own colours, as a dump does. Its zero value is plain text.
type theme struct{ bold, faint, python, native, selected, alarm, doubt lipgloss.Style }

func newTheme(colour bool) theme {
	if !colour {
		return theme{}
	}
	plain := lipgloss.NewStyle()
	return theme{
		bold: plain.Bold(true), faint: plain.Faint(true), selected: plain.Reverse(true),
		python: plain.Foreground(lipgloss.Green), native: plain.Foreground(lipgloss.Cyan),
		alarm: plain.Bold(true).Foreground(lipgloss.Red), doubt: plain.Foreground(lipgloss.Yellow),
	}
}

func (m *model) View() tea.View {
	screen := tea.NewView(m.draw())
	screen.AltScreen = true
	return screen
}

func (m *model) draw() string {
	lines := append(m.banner(), m.heading()...)
	if room := max(m.height-len(lines)-2, 1); m.page != nil {
		lines = append(lines, m.pageLines(room)...)
	} else {
		lines = append(lines, m.tableLines(m.shown, room)...)
	}
	lines = append(lines, make([]string, max(m.height-1-len(lines), 0))...)
	lines = append(lines[:m.height-1], m.footer())
	for i, line := range lines {
		lines[i] = view.Clip(line, m.width)
	}
	return strings.Join(lines, "\n")
}

// plainTable is for a log, which has no keys to reach the rest with, and no edge.
func (m *model) plainTable() string {
	const mostRows, width = 15, 120
	m.width = width
	m.shown.cursor = -1
	var lines []string
	for _, f := range m.findings() {
		lines = append(lines, view.Heading(f)+": "+view.Escape(f.Summary))
	}
	return strings.Join(slices.Concat(lines, m.heading(), m.tableLines(m.shown, mostRows)), "\n") + "\n"
}

func (m *model) findings() []*report.Finding {
	if m.report == nil {
		return nil
	}
	return m.report.Findings
}

func (m *model) banner() []string {
	const mostLines = 2
	findings := m.findings()
	if len(findings) == 0 || m.page != nil {
		return nil
	}
	style := m.theme.alarm
	more := "f: details"
	if findings[0].Kind == report.Contention {
		style = m.theme.doubt
	}
	if len(findings) > 1 {
		more = fmt.Sprintf("f: this and %d more", len(findings)-1)
	}
	lines := strings.Split(lipgloss.Wrap(view.Heading(findings[0])+": "+view.Escape(findings[0].Summary), m.width, ""), "\n")
	if len(lines) > mostLines {
		lines = append(lines[:mostLines-1], strings.Join(lines[mostLines-1:], " "))
	}
	last := len(lines) - 1
	if lipgloss.Width(lines[last])+len(more)+2 > m.width && len(lines) < mostLines {
		lines = append(lines, "")
		last = last + 1
	}
	lines[last] = view.Clip(lines[last], m.width-len(more)-2)
	for i, line := range lines {
		lines[i] = style.Render(line)
	}
	lines[last] += "  " + m.theme.faint.Render(more)
	return lines
}

func (m *model) heading() []string {
	title := fmt.Sprint("Process ", m.options.PID)
	vitals := ""
	members := ""
	if m.report != nil {
		threads := 0
		for _, p := range m.report.Processes {
			threads += len(p.Threads)
		}
		vitals = view.Vitals(m.report.Processes[0])
		members = view.Counted(threads, "thread")
		if m.options.Tree {
			members += " in " + view.Counted(len(m.report.Processes), "process")
		}
	}
	command := view.Clip(m.merged.Title, max(m.width-len(title)-len(vitals)-4, 16))
	gil := 0.0
	lost := ""
	state := string(m.ended)
	for _, share := range m.gil {
		gil += share
	}
	if m.tally.Lost > 0 {
		lost = view.Commas(m.tally.Lost) + " lost"
	}
	if m.paused && state == "" {
		state = "paused"
	}
	facts := view.Join(", ", fmt.Sprintf("running %.0f%%, GIL %.0f%%", 100*m.busy, 100*gil), members,
		fmt.Sprintf("%s at %.0f Hz", seconds(m.merged.Duration.Seconds()), m.rate()), lost)
	return []string{
		view.Join("  ", m.theme.bold.Render(title), command, paint(m.theme.faint, vitals)),
		view.Join("  ", paint(m.theme.doubt, state), m.theme.bold.Render(m.clock(m.onCPU).Describe()), facts),
	}
}

// paint leaves nothing as nothing.
func paint(style lipgloss.Style, text string) string {
	if text == "" {
		return ""
	}
	return style.Render(text)
}

func (m *model) clock(onCPU bool) profile.Clock {
	if onCPU {
		return profile.CPU
	}
	return m.merged.Clock
}

// tableLines has the titles, and then no more than room rows.
func (m *model) tableLines(t *table, room int) []string {
	widths := t.widths(m.width)
	titles := make([]string, len(t.columns))
	for i, c := range t.columns {
		titles[i] = c.title
		if i == t.sortedBy {
			titles[i] = "▼" + c.title
		}
	}
	layOut := func(cells []string) []string {
		placed := make([]string, len(cells))
		for i, cell := range cells {
			side := lipgloss.Left
			if i < t.sortable {
				side = lipgloss.Right
			}
			if t.columns[i].title == "FILE" {
				cell = view.ShortenPath(cell, widths[i])
			}
			placed[i] = lipgloss.PlaceHorizontal(widths[i], side, view.Clip(cell, widths[i]))
		}
		return placed
	}
	lines := []string{m.theme.bold.Render(strings.TrimRight(" "+strings.Join(layOut(titles), " "), " "))}
	t.first = max(min(t.first, t.cursor, len(t.rows)-room), t.cursor-room+1, 0)
	for i := t.first; i < min(len(t.rows), t.first+room); i++ {
		cells := layOut(t.rows[i].cells)
		if i == t.cursor {
			lines = append(lines, m.theme.selected.Render(">"+strings.Join(cells, " ")))
			continue
		}
		if name := len(cells) - 2; t.name == "functions" && t.rows[i].python {
			cells[name] = m.theme.python.Render(cells[name])
		} else if t.name == "functions" {
			cells[name] = m.theme.native.Render(cells[name])
		}
		lines = append(lines, strings.TrimRight(" "+strings.Join(cells, " "), " "))
	}
	if len(t.rows) == 0 {
		lines = append(lines, " "+m.whyEmpty())
	}
	return lines
}

func (m *model) whyEmpty() string {
	switch {
	case m.filter != "":
		return "Nothing matches; esc shows all."
	case m.shown.name == "threads":
		return "No thread could be read."
	case m.onCPU && m.options.Interactive:
		return "No thread has been seen running. Press c for wall time, or tab for the waits."
	case m.onCPU:
		return "No thread has been seen running; --idle counts sleeping threads too."
	}
	return "No thread has been seen."
}

func (m *model) pageLines(room int) []string {
	lines := m.page.lines(render.TextOptions{Colour: m.options.Colour, Width: m.width, AllFrames: m.options.Style.AllFrames})
	m.page.first = max(min(m.page.first, len(lines)-room), 0)
	end := min(len(lines), m.page.first+room)
	where := ""
	if len(lines) > room {
		where = fmt.Sprintf("  lines %d-%d of %d", m.page.first+1, end, len(lines))
	}
	title := m.theme.bold.Render(view.Clip(m.page.title, m.width-len(where))) + paint(m.theme.faint, where)
	return append([]string{title}, lines[m.page.first:end]...)
}

func (m *model) footer() string {
	pause := map[bool]string{false: "p pause", true: "p go on"}[m.paused]
	keys := []string{"tab " + m.other.name, "enter stack", "s sort", "/ filter", "c " + string(m.clock(!m.onCPU)), pause, "w save", "q quit"}
	switch {
	case m.typing:
		return "/" + m.filter + "_"
	case m.note != "":
		return m.theme.doubt.Render(m.note)
	case m.page != nil:
		keys = []string{"↑↓ scroll", "esc back", "q quit"}
	case m.filter != "":
		keys = slices.Replace(keys, 3, 4, "esc /"+view.Clip(m.filter, 6))
	}
	for i, key := range keys {
		name, does, _ := strings.Cut(key, " ")
		keys[i] = m.theme.bold.Render(name) + " " + m.theme.faint.Render(does)
	}
	return strings.Join(keys, "  ")
}
