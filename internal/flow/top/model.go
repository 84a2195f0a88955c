package top

import (
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/words"
)

// A model is what is on the screen, and what the keys do to it.
type model struct {
	totals
	options       Options
	theme         table.Theme
	width, height int
	// shown is either functions or threads.
	functions, threads, shown *list
	// page, if set, covers the list.
	page           *page
	onCPU          bool
	filter         string
	typing, paused bool
	ended          ending
	// note takes the place of the list of keys, until a key is pressed.
	note     string
	warnings []string
}

// A page is a stack or the findings, as they were when it was opened.
type page struct {
	title string
	lines func(render.TextOptions) []string
	// topLine is the index of the first line on the screen. Drawing keeps it within the page.
	topLine int
}

// pastTheEnd is more lines than any page or list has.
const pastTheEnd = 1 << 30

func newModel(o Options) *model {
	m := &model{
		options:   o,
		theme:     table.NewTheme(o.Colour),
		width:     80,
		height:    24,
		functions: newFunctionList(),
		threads:   newThreadList(),
		onCPU:     !o.Idle && !o.GIL,
	}
	m.shown = m.functions
	return m
}

func (m *model) otherList() *list {
	if m.shown == m.functions {
		return m.threads
	}
	return m.functions
}

func (m *model) add(u update) {
	m.totals.add(u, m.options.Style)
	m.noteWarnings(u.warnings)
	m.refill()
}

func (m *model) noteWarnings(warnings []string) {
	const mostKept = 20
	for _, warning := range warnings {
		m.note = "warning: " + words.Escape(warning)
		if len(m.warnings) < mostKept {
			m.warnings = append(m.warnings, warning)
		}
	}
}

// seen is the profile of all that has been shown.
func (m *model) seen() *profile.Profile { return m.profile(m.onCPU) }

func (m *model) refill() {
	switch {
	case m.shown == m.threads:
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
	name := key.String()
	distance := m.scrollDistance(name)
	switch {
	case name == "ctrl+c", name == "ctrl+\\", name == "q" && !m.typing:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.typing:
		m.edit(key)
	case m.page != nil && (name == "esc" || name == "enter"):
		m.page = nil
	case m.page != nil:
		m.page.topLine += distance
	case distance != 0:
		m.shown.move(distance)
	default:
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
			m.filter += words.Escape(key.Text)
		}
	}
}

// scrollDistance is how many lines down a key moves. It is 0 for any other key.
func (m *model) scrollDistance(key string) int {
	const linesAroundRows = 5
	screenful := max(m.height-linesAroundRows, 1)
	switch key {
	case "up", "k":
		return -1
	case "down", "j":
		return 1
	case "pgup":
		return -screenful
	case "pgdown":
		return screenful
	case "home":
		return -pastTheEnd
	case "end":
		return pastTheEnd
	}
	return 0
}

func (m *model) command(key string) {
	switch key {
	case "tab", "shift+tab":
		m.shown = m.otherList()
	case "enter":
		m.openStack()
	case "f":
		m.openFindings()
	case "s":
		m.shown.sortedBy = (m.shown.sortedBy + 1) % sortable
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
		m.save()
	}
}

// openStack shows the end of a long stack, which is where the thread is.
func (m *model) openStack() {
	if len(m.shown.rows) == 0 {
		return
	}
	selected := m.shown.rows[m.shown.cursor]
	stack := selected.stack()
	lines := func(o render.TextOptions) []string { return render.Stack(stack, o) }
	m.page = &page{title: selected.title, lines: lines, topLine: pastTheEnd}
}

func (m *model) openFindings() {
	findings := m.findings()
	if len(findings) == 0 {
		return
	}
	lines := func(o render.TextOptions) []string { return render.Findings(findings, o) }
	m.page = &page{title: "Findings", lines: lines}
}

func (m *model) save() {
	where, err := m.options.Save(m.seen())
	if err != nil {
		m.note = words.Escape(err.Error())
		return
	}
	m.note = "wrote " + words.Escape(where)
}
