package cfi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

var registerNames = strings.Fields("rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra")

// asReadelf writes a rule as "readelf -wF" does.
func asReadelf(rule Rule, isCFA bool) string {
	switch {
	case isCFA && rule.Kind == InRegister:
		return fmt.Sprintf("%s%+d", registerNames[rule.Register], rule.Offset)
	case isCFA, rule.Kind == AtExpression:
		return "exp"
	}
	return map[Kind]string{
		Unspecified: "u", Undefined: "u", Same: "s", IsExpression: "vexp", InRegister: fmt.Sprint("r", rule.Register),
		AtOffset: fmt.Sprintf("c%+d", rule.Offset), IsOffset: fmt.Sprintf("v%+d", rule.Offset),
	}[rule.Kind]
}

func compareRows(t *testing.T, table *Table, listing string) (rows int) {
	var columns []string
	var end uint64
	for line := range strings.Lines(listing) {
		fields := slices.DeleteFunc(strings.Fields(line), func(field string) bool { return field[0] == '(' })
		switch {
		case len(fields) < 2:
		case slices.Contains(fields, "CIE"):
			end = 0
		case slices.Contains(fields, "FDE"):
			end, _ = strconv.ParseUint(line[strings.LastIndex(line, ".")+1:len(line)-1], 16, 64)
		case fields[0] == "LOC":
			columns = fields[2:]
		case len(fields[0]) == 16:
			pc, _ := strconv.ParseUint(fields[0], 16, 64)
			if pc >= end {
				continue
			}
			fde, err := table.Find(pc)
			testbed.Check(t, err)
			row, err := fde.Row(pc)
			testbed.Check(t, err)
			got := []string{fields[0], asReadelf(row.CFA, true)}
			for _, name := range columns {
				got = append(got, asReadelf(row.Rules[slices.Index(registerNames, name)], false))
			}
			rows++
			if !slices.Equal(got, fields) || fde.End != end {
				t.Fatalf("got %v up to %#x, readelf has %v up to %#x", got, fde.End, fields, end)
			}
		}
	}
	return rows
}

func TestRowsAgreeWithReadelf(t *testing.T) {
	library := func(name string) string { return strings.TrimSpace(testbed.Run(t, "cc", "-print-file-name="+name)) }
	pythons := testbed.Pythons(t)
	interpreter := pythons[max(slices.IndexFunc(pythons, func(p testbed.Python) bool { return p.Name == "3.15" }), 0)].Path
	for _, path := range []string{library("libc.so.6"), library("libstdc++.so.6"), interpreter} {
		image, err := os.ReadFile(path)
		if !filepath.IsAbs(path) {
			testbed.Missing(t, path)
		}
		testbed.Check(t, err)
		file, err := elfmap.Parse(image)
		testbed.Check(t, err)
		listing, _, _ := strings.Cut(testbed.Run(t, "readelf", "-wNF", path), "Contents of the .debug_frame")
		indexed := EHFrame(file)
		walked := EHFrame(file)
		walked.sorted = nil
		if rows := compareRows(t, indexed, listing); rows == 0 || len(indexed.sorted) == 0 || compareRows(t, walked, listing) != rows {
			t.Errorf("%s: nothing was compared", path)
		}
	}
}

func TestPLTExpression(t *testing.T) {
	// rsp + 8 + (rip&15 >= 11) * 8
	expression := []byte{0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22}
	for pc, want := range map[uint64]uint64{0x1026: 0x7008, 0x102b: 0x7010} {
		registers := map[int]uint64{7: 0x7000, 16: pc}
		got, err := Evaluate(expression, 0, func(n int) (uint64, bool) { v, ok := registers[n]; return v, ok }, nil)
		if got != want || err != nil {
			t.Errorf("at %#x: %#x, %v", pc, got, err)
		}
	}
}

func FuzzTable(f *testing.F) {
	for _, image := range testbed.SmallLibraries(f) {
		file, _ := elfmap.Parse(image)
		function, _ := file.Dynsym().Find("outer")
		f.Add(image, function.Value+9)
	}
	f.Fuzz(func(t *testing.T, image []byte, pc uint64) {
		file, err := elfmap.Parse(image)
		if err != nil {
			return
		}
		frames, _ := file.Debug("frame")
		for _, table := range []*Table{EHFrame(file), DebugFrame(frames)} {
			table.EndBefore(pc)
			if fde, err := table.Find(pc); err == nil {
				_, _ = fde.Row(pc)
				if pc < fde.Start || pc >= fde.End {
					t.Errorf("%#x is not in %+v", pc, fde)
				}
			}
		}
	})
}

func FuzzExpression(f *testing.F) {
	f.Add([]byte{0x77, 0xa0, 1, 0x06})
	f.Add([]byte{0x9e, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f})
	f.Add([]byte{0x2f, 0xfd, 0xff})
	f.Fuzz(func(_ *testing.T, expression []byte) {
		_, _ = Evaluate(expression, 8, func(n int) (uint64, bool) { return uint64(n), true }, func([]byte, uint64) error { return nil })
	})
}
