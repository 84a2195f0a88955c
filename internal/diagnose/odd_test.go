package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// job has a process for each word, on a host of its own and with the same id. A word is a function and its line.
// "~" after it means that it has only just got there, and "-" stands for a rank that is missing.
func job(words string) (reports []*report.Report) {
	places := strings.Fields(words)
	for rank, place := range places {
		if place == "-" {
			continue
		}
		place, moving := strings.CutSuffix(place, "~")
		function, line, _ := strings.Cut(place, ":")
		main := &thread{TID: 1, Frames: stack("py:train py:" + function), AsleepSeconds: map[bool]float64{false: 2}[moving]}
		main.Frames[0].Line = len(line)
		if function == "all_reduce" {
			main.Frames[1].File = "/v/site-packages/torch/distributed/distributed_c10d.py"
		}
		reports = append(reports, report.New(&report.Process{
			PID: 1, Host: fmt.Sprint("n", rank), PythonVersion: "3", Rank: &rank, WorldSize: len(places), Threads: []*thread{main},
		}))
	}
	return reports
}

func TestOddOneOut(t *testing.T) {
	for words, want := range map[string]string{
		"a a b a":                    "[2] rank 2 (n2) in b at main.py:1; ranks 0-1, 3 in a at main.py:1",
		"a a a:x":                    "[2] rank 2 (n2) in a",
		"a b c a a":                  "[1 2] rank 1 (n1) in b at main.py:1; rank 2 (n2) in c",
		"b all_reduce":               "[0] rank 0 (n0) in b at main.py:1; rank 1 (n1) in all_reduce at main.py:0",
		"all_reduce~ all_reduce~ b":  "[2] rank 2",
		"a a - a":                    "[2] rank 2 is missing, and probably awaited by ranks 0-1, 3 in a",
		"a a a a":                    "",
		"a a b~":                     "",
		"a~ a~ b":                    "",
		"a a b b":                    "",
		"a b c":                      "",
		"a a - -":                    "",
		"a~ a~ - a~":                 "",
		"all_reduce~ all_reduce~ b~": "",
	} {
		got := ""
		if findings := Merge(job(words)).Findings; len(findings) > 0 {
			got = fmt.Sprint(findings[0].Ranks, " ", findings[0].Summary)
		}
		if !strings.HasPrefix(cmp.Or(got, "none"), cmp.Or(want, "none")) {
			t.Errorf("%s: %s, want %s", words, got, want)
		}
	}
}

func TestMergeBringsBackNoCycleThatWasRejected(t *testing.T) {
	for asleep, want := range map[float64]string{0: "", 5: "deadlock[1 2]"} {
		p := processOf("x", waiting(1, wait{Kind: report.OnMutex, OwnerTID: 2}), waiting(2, wait{Kind: report.OnMutex, OwnerTID: 1}))
		p.Threads[0].AsleepSeconds, p.Threads[1].AsleepSeconds = asleep, asleep
		merged := Merge([]*report.Report{report.New(p), report.New(p)})
		if got := summarise(merged.Findings); got != want || len(merged.Processes) != 1 || len(merged.Warnings) != 1 {
			t.Errorf("%q, want %q; %v", got, want, merged.Warnings)
		}
	}
}
