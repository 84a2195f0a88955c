// Package table lays text out in columns and gives it colour, on Lip Gloss. Dumps, lists, profiles and the live view
// all use it, so that they look alike.
//
// It knows nothing of reports, and neither writes nor asks the terminal anything. Begin at [Columns], then [Theme].
//
// A row is placed by itself, and not as part of one block as in Lip Gloss's own table: callers put source lines and
// details between rows, let one long cell overflow, and wrap or highlight single rows.
package table

import "slices"

// Gap is what separates two columns.
const Gap = "  "

// A Column says how its cells are placed.
type Column struct {
	Title string
	// Right aligns the cells on the right, as for numbers.
	Right bool
	// Width is the least that a cell takes. A wider cell pushes the rest of its row along, unless Cut is set.
	Width int
	// Widest, if set, keeps [Columns.Fit] from widening the column for a cell that is wider still.
	Widest int
	// Weight, if set, is the column's part in the room that [Columns.Share] hands out.
	Weight int
	// Cut, if set, shortens a cell to the column's width. [Clip] is the usual choice.
	Cut func(cell string, width int) string
}

// Columns are those of one table, from left to right.
type Columns []Column

// Titles returns the row of titles.
func (columns Columns) Titles() []string {
	titles := make([]string, len(columns))
	for i, column := range columns {
		titles[i] = column.Title
	}
	return titles
}

// Fit returns the columns, each widened to hold its title and its cells.
func (columns Columns) Fit(rows [][]string) Columns {
	fitted := slices.Clone(columns)
	for i := range fitted {
		column := &fitted[i]
		column.Width = max(column.Width, Width(column.Title))
		for _, row := range rows {
			width := Width(row[i])
			if column.Widest == 0 || width <= column.Widest {
				column.Width = max(column.Width, width)
			}
		}
	}
	return fitted
}

// Share returns the columns, with the room that the fixed ones leave divided among those that have a weight.
// The room does not include the gaps between columns.
func (columns Columns) Share(room int) Columns {
	const narrowest = 4
	shared := slices.Clone(columns)
	weights := 0
	for _, column := range shared {
		room -= column.Width
		weights += column.Weight
	}
	for i := range shared {
		column := &shared[i]
		if column.Weight == 0 {
			continue
		}
		column.Width = max(room*column.Weight/weights, narrowest)
		room -= column.Width
		weights -= column.Weight
	}
	return shared
}

// Place pads each cell of a row to the width of its column. The cells may already be painted.
func (columns Columns) Place(row []string) []string {
	placed := make([]string, len(row))
	for i, cell := range row {
		column := columns[i]
		if column.Cut != nil {
			cell = column.Cut(cell, column.Width)
		}
		if column.Right {
			placed[i] = Right(column.Width, cell)
		} else {
			placed[i] = Left(column.Width, cell)
		}
	}
	return placed
}

// Start returns how far from the left edge a column begins.
func (columns Columns) Start(index int) int {
	start := 0
	for _, column := range columns[:index] {
		start += column.Width + len(Gap)
	}
	return start
}
