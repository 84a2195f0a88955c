package top

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// A column with a weight shares the room that those with a width leave.
type column struct {
	title         string
	width, weight int
}

// A row has a cell for each column, and a number for each of those that it can be sorted by.
type row struct {
	// id lets the cursor stay on it as it moves.
	id      string
	cells   []string
	numbers []float64
	python  bool
	title   string
	stack   func() *report.Thread
}

// A table is one of the two views. Its first columns are the sortable ones.
type table struct {
	name     string
	columns  []column
	sortable int
	sortedBy int
	rows     []row
	// cursor is an index in rows, and first that of the top one on the screen. moved is set once the user has chosen a row.
	cursor, first int
	moved         bool
}

func newFunctionTable() *table {
	return &table{name: "functions", sortable: 4, columns: []column{
		{title: "%OWN", width: 6}, {title: "%TOTAL", width: 7}, {title: "OWN", width: 7}, {title: "TOTAL", width: 7},
		{width: 2}, {title: "FUNCTION", weight: 3}, {title: "FILE", weight: 2},
	}}
}

func newThreadTable() *table {
	return &table{name: "threads", sortable: 4, columns: []column{
		{title: "CPU", width: 4}, {title: "GIL", width: 4}, {title: "AGE", width: 6}, {title: "ID", width: 7},
		{title: "NAME", weight: 4}, {title: "DOING", weight: 7}, {title: "WHERE", weight: 7},
	}}
}

func percent(share float64) string {
	if share == 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}

func seconds(s float64) string {
	switch {
	case s == 0:
		return "-"
	case s < 100:
		return fmt.Sprintf("%.2fs", s)
	}
	return known.Duration(s)
}

func functionRows(functions map[profile.Function]*times) (rows []row) {
	for name, f := range functions {
		rows = append(rows, row{
			id: name.Name + " " + name.Place, python: name.Language == "py", numbers: []float64{f.ownNow, f.totalNow, f.own, f.total},
			cells: []string{percent(f.ownNow), percent(f.totalNow), seconds(f.own), seconds(f.total), name.Language,
				known.LocalName(name.ShortName()), name.Place},
			title: "A sample with " + name.Name, stack: f.example.Thread,
		})
	}
	return rows
}

func threadRows(t *totals) (rows []row) {
	for _, a := range t.activities {
		tid := a.Stack.TID
		r := row{
			id: a.Who + " " + a.Where, numbers: []float64{t.running[tid], t.gil[tid], a.Waited, -(1 << 30)},
			cells: []string{"", "", "", "", a.Who, a.Doing, strings.Replace(a.Where, "  ", " ", 1)},
			title: a.Title, stack: func() *report.Thread { return a.Stack },
		}
		if tid != 0 {
			r.id = strconv.Itoa(tid)
			r.numbers[3] = -float64(tid)
			r.cells[0], r.cells[1], r.cells[3] = percent(t.running[tid]), percent(t.gil[tid]), r.id
		}
		if a.Waited > 0 {
			r.cells[2] = known.Duration(a.Waited)
		}
		rows = append(rows, r)
	}
	return rows
}

// set keeps the rows that have some text in them, in any case.
func (t *table) set(rows []row, filter string) {
	selected := ""
	if t.moved && t.cursor < len(t.rows) {
		selected = t.rows[t.cursor].id
	}
	filter = strings.ToLower(filter)
	t.rows = slices.DeleteFunc(rows, func(r row) bool {
		return !strings.Contains(strings.ToLower(r.id+" "+view.Join(" ", slices.Clone(r.cells[t.sortable:])...)), filter)
	})
	slices.SortFunc(t.rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(b.numbers[t.sortedBy], a.numbers[t.sortedBy]), slices.Compare(b.numbers, a.numbers), cmp.Compare(a.id, b.id))
	})
	t.cursor = max(slices.IndexFunc(t.rows, func(r row) bool { return r.id == selected }), 0)
}

func (t *table) move(by int) {
	t.cursor = max(min(t.cursor+by, len(t.rows)-1), 0)
	t.moved = true
}

// widths has one for each column, in a line of some columns that begins with the cursor's.
func (t *table) widths(room int) []int {
	widths := make([]int, len(t.columns))
	weights := 0
	for i, c := range t.columns {
		widths[i] = c.width
		room = room - c.width - 1
		weights = weights + c.weight
	}
	for i, c := range t.columns {
		if c.weight > 0 {
			widths[i] = max(room*c.weight/weights, 4)
			room = room - widths[i]
			weights = weights - c.weight
		}
	}
	return widths
}
