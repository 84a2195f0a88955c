package pyspy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/report"
)

// server has two Python frames in one eval call, below them a callback from C, and a frame that is in doubt.
func server(version string) *report.Process {
	python := func(function string, cfa report.Addr) report.Frame {
		return report.Frame{Site: &report.Site{Kind: report.Python, Function: function, File: "/srv/app/api.py", Line: 3}, CFA: cfa}
	}
	c := func(function string) report.Frame {
		return report.Frame{Site: &report.Site{Kind: report.Native, Function: function, Module: "/srv/fast.so"}}
	}
	doubtful := c("stale")
	doubtful.Unverified = true
	callback := python("callback", 0x10)
	callback.Locals = []report.Local{{Name: "a", Value: "1", Argument: true}, {Name: "b", Value: "2", Argument: true}, {Name: "text", Value: "'\x1b'"}}
	main := &report.Thread{
		TID: 7, Ident: 1, Name: "MainThread", State: report.Running, GIL: report.Holding,
		Frames: []report.Frame{python("main", 0x20), python("handle", 0x20), doubtful, c("parse"), callback},
	}
	native := &report.Thread{TID: 8, Frames: []report.Frame{c("spin")}}
	return &report.Process{
		PID: 7, ParentPID: 6, Command: []string{"python", "app.py"}, Executable: "/bin/python", PythonVersion: version,
		Threads: []*report.Thread{main, native},
	}
}

func unshortened(file string) string { return file }

func TestText(t *testing.T) {
	shell := &report.Process{PID: 6, Command: []string{"sh"}}
	var text strings.Builder
	if err := Text(&text, report.New(shell, server("3.12.1")), Options{Native: true, Locals: true, Shorten: unshortened}); err != nil {
		t.Fatal(err)
	}
	const want = `Process 7: python app.py
Python v3.12.1 (/bin/python)
Parent Process 6: sh

Thread 7 (active+gil): "MainThread"
    callback (/srv/app/api.py:3)
        Arguments:
            a: 1
            b: 2
        Locals:
            text: '\x1b'
    parse (fast.so)
    handle (/srv/app/api.py:3)
    main (/srv/app/api.py:3)
`
	if text.String() != want {
		t.Error(text.String())
	}
}

func TestEntriesAreMarkedAsEachVersionHasThem(t *testing.T) {
	for version, want := range map[string][]string{
		"2.7.18": {"callback true false", "handle true false", "main true true"},
		"3.10.4": {"callback true false", "handle true false", "main true true"},
		"3.11.9": {"callback true false", "handle false false", "main true true"},
		"3.12.1": {"callback false true", "handle false false", "main false true"},
	} {
		traces := Traces(report.New(server(version)), Options{Shorten: unshortened})
		var got []string
		for _, f := range traces[0].Frames {
			got = append(got, fmt.Sprint(f.Name, " ", f.Entry, " ", f.ShimEntry))
		}
		if len(traces) != 1 || !slices.Equal(got, want) {
			t.Errorf("%s: %d traces, %q", version, len(traces), got)
		}
	}
}

func TestShortenerKeepsThePackages(t *testing.T) {
	asked := map[string]int{}
	shorten := Shortener(func(file string) bool {
		asked[file]++
		return file == "/srv/app/__init__.py" || file == "/srv/app/views/__init__.py"
	})
	for file, want := range map[string]string{
		"/srv/app/views/index.py":               "app/views/index.py",
		"/srv/app/api.py":                       "app/api.py",
		"/srv/run.py":                           "run.py",
		"/run.py":                               "run.py",
		"<string>":                              "<string>",
		"/usr/lib/python3.12/asyncio/events.py": "asyncio/events.py",
	} {
		if got := shorten(file); got != want {
			t.Errorf("%s gives %s", file, got)
		}
	}
	if count := asked["/srv/app/__init__.py"]; count != 1 {
		t.Errorf("one folder was asked about %d times", count)
	}
}
