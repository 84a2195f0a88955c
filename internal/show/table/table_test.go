package table

import (
	"slices"
	"strings"
	"testing"
)

func layOut(columns Columns, rows [][]string) string {
	var lines []string
	for _, row := range append([][]string{columns.Titles()}, rows...) {
		lines = append(lines, Line(Gap, columns.Place(row)))
	}
	return strings.Join(lines, "\n")
}

func TestFitAlignsWideCharactersAndLetsOneLongCellOverflow(t *testing.T) {
	rows := [][]string{{"7", "计算", "a"}, {"1,200", "run", ""}, {"3", "a very long name", "c"}}
	columns := Columns{{Title: "N", Right: true}, {Title: "WHO", Widest: 8}, {Title: "AT"}}.Fit(rows)
	const want = `    N  WHO   AT
    7  计算  a
1,200  run
    3  a very long name  c`
	if got := layOut(columns, rows); got != want {
		t.Error("\n" + got)
	}
	if start := columns.Start(2); start != len("1,200  run   ") {
		t.Errorf("the last column starts at %d", start)
	}
}

func TestShareFillsTheRoomAndCutsTheCells(t *testing.T) {
	columns := Columns{{Width: 5}, {Weight: 2, Cut: Clip}, {Weight: 1, Cut: Clip}}
	row := []string{"1", "abcdefghijklmnop", "abcdefghijklmnop"}
	for room, want := range map[int][]string{
		20: {"1    ", "abcdefghi…", "abcd…"},
		1:  {"1    ", "abc…", "abc…"},
	} {
		if got := columns.Share(room).Place(row); !slices.Equal(got, want) {
			t.Errorf("in %d: %q", room, got)
		}
	}
}

func TestColourTakesNoRoom(t *testing.T) {
	theme := NewTheme(true)
	painted := theme.Paint(Alarm, "ab")
	if painted == "ab" || Left(4, painted) != painted+"  " {
		t.Errorf("%q", Left(4, painted))
	}
	unpainted := theme.Paint(Alarm, "") + theme.Paint(Plain, "a") + NewTheme(false).Paint(Alarm, "b")
	if unpainted != "ab" {
		t.Errorf("%q", unpainted)
	}
}

func TestWrap(t *testing.T) {
	if got := Wrap("two threads wait", 11); !slices.Equal(got, []string{"two threads", "wait"}) {
		t.Errorf("%q", got)
	}
}
