package top

import (
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/view"
)

// A model is what is on the screen, and what the keys do to it.
type model struct {
	totals
	options       Options
	theme         theme
	width, height int
	// shown and other are the two tables.
	shown, other *table
	// page, if set, covers them.
	page           *page
	onCPU          bool
	filter         string
	typing, paused bool
	ended          ending
	// note takes the place of the keys, until the next is pressed.
	note     string
	warnings []string
}

// A page is a stack or the findings, as they were when it was opened.
type page struct {
	title string
	lines func(render.TextOptions) []string
	first int
}

func newModel(o Options) *model {
	return &model{
		options: o, theme: newTheme(o.Colour), width: 80, height: 24, onCPU: !o.Idle && !o.GIL,
		shown: newFunctionTable(), other: newThreadTable(),
	}
}

func (m *model) add(u update) {
	m.totals.add(u, m.options.Style)
	m.noteWarnings(u.warnings)
	m.refill()
}

func (m *model) noteWarnings(warnings []string) {
	const mostKept = 20
	for _, warning := range warnings {
		m.note = "warning: " + view.Escape(warning)
		if len(m.warnings) < mostKept {
			m.warnings = append(m.warnings, warning)
		}
	}
}

func (m *model) seen() *profile.Profile { return m.profile(m.onCPU) }

func (m *model) refill() {
	switch {
	case m.shown.name == "threads":
		m.shown.set(threadRows(&m.totals), m.filter)
	case m.onCPU:
		m.shown.set(functionRows(m.cpu), m.filter)
	default:
		m.shown.set(functionRows(m.wall), m.filter)
	}
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case tea.WindowSizeMsg:
		if message.Width > 0 && message.Height > 0 {
			m.width = message.Width
			m.height = message.Height
		}
	case update:
		if m.paused { // but a disturbance of the target is never kept from the user
			m.noteWarnings(message.warnings)
		} else {
			m.add(message)
		}
	case ending:
		m.ended = message
		m.note = ""
	case tea.KeyPressMsg:
		return m, m.press(message)
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.note = ""
	switch name := key.String(); {
	case name == "ctrl+c", name == "ctrl+\\", name == "q" && !m.typing:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.typing:
		m.edit(key)
	case m.scroll(name):
	case m.page != nil && (name == "esc" || name == "enter"):
		m.page = nil
	case m.page == nil:
		m.command(name)
	}
	m.refill()
	return nil
}

func (m *model) edit(key tea.KeyPressMsg) {
	const longest = 200
	switch key.String() {
	case "esc":
		m.filter = ""
		m.typing = false
	case "enter":
		m.typing = false
	case "backspace":
		_, size := utf8.DecodeLastRuneInString(m.filter)
		m.filter = m.filter[:len(m.filter)-size]
	default:
		if len(m.filter) < longest {
			m.filter += view.Escape(key.Text)
		}
	}
}

func (m *model) scroll(key string) bool {
	const far = 1 << 30
	screen := max(m.height-5, 1)
	by := map[string]int{"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -screen, "pgdown": screen, "home": -far, "end": far}[key]
	switch {
	case by == 0:
	case m.page != nil:
		m.page.first += by // drawing keeps it within the page
	default:
		m.shown.move(by)
	}
	return by != 0
}

func (m *model) command(key string) {
	switch key {
	case "tab", "shift+tab":
		m.shown, m.other = m.other, m.shown
	case "enter":
		m.openStack()
	case "f":
		if findings := m.findings(); len(findings) > 0 {
			m.page = &page{title: "Findings", lines: func(o render.TextOptions) []string { return render.Findings(findings, o) }}
		}
	case "s":
		m.shown.sortedBy = (m.shown.sortedBy + 1) % m.shown.sortable
		m.shown.moved = false
	case "/":
		m.filter = ""
		m.typing = true
	case "esc":
		m.filter = ""
		m.shown.moved = false
	case "c":
		m.onCPU = !m.onCPU
	case "p", "space":
		m.paused = !m.paused
	case "w":
		where, err := m.options.Save(m.seen())
		m.note = "wrote " + view.Escape(where)
		if err != nil {
			m.note = view.Escape(err.Error())
		}
	}
}

// openStack shows the end of a long one, which is where the thread is.
func (m *model) openStack() {
	if len(m.shown.rows) > 0 {
		selected := m.shown.rows[m.shown.cursor]
		stack := selected.stack()
		m.page = &page{title: selected.title, first: 1 << 30, lines: func(o render.TextOptions) []string { return render.Stack(stack, o) }}
	}
}
