package verdict

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/report"
)

func abortedWith(message, function string) *report.Report {
	frames := []report.Frame{
		{Site: &report.Site{Kind: report.Python, Function: "main", File: "app.py"}},
		{Site: &report.Site{Kind: report.Native, Function: function, Module: "/srv/fast.so", FunctionOffset: 0x40}},
	}
	process := &report.Process{
		Modules: []report.Module{{Path: "/srv/fast.so"}}, Threads: []*report.Thread{{TID: 1, Frames: frames}},
		Crash: &report.Crash{TID: 1, Signal: "SIGABRT", SentBy: report.Itself, Message: message},
	}
	Draw(process, owner.Rules{}, "")
	return report.New(process)
}

func TestSignatureOutlastsMasking(t *testing.T) {
	for _, c := range []struct{ message, secret, firstName string }{
		{"login refused for hunter2 today", "hunter2", "login"},
		{"login refused for swordfish", "swordfish", "login"},
		{"a.c:1: login: Assertion `is(\"hunter2\")' failed.", "hunter2", "login"},
		// These are of a stripped library, whose names come later.
		{"login refused for token=hunter2 today", "hunter2", ""},
		{"*** stack smashing detected ***: terminated", "none", ""},
	} {
		want := abortedWith(c.message, "login").Processes[0].Crash.Signature
		saved := abortedWith(c.message, c.firstName)
		process := saved.Processes[0]
		masked := strings.ReplaceAll(c.message, c.secret, report.Mask)
		process.Crash.Message = masked
		process.Threads[0].Frames[1].Function = "login"
		for range 2 {
			Revise(process, owner.Rules{})
			if process.Crash.Signature != want || process.Crash.Message != masked {
				t.Errorf("%s: %+v, want the signature %s", c.message, process.Crash, want)
			}
		}
	}
}

func TestKeptStderrBeginsWithNoPartOfASecret(t *testing.T) {
	for _, between := range []string{"\n", " "} {
		for padding := 4080; padding < 4096; padding++ {
			rest := strings.Repeat("x", padding)
			if kept := endOfStderr("a long line that ends in password=hunter2" + between + rest); kept != rest {
				t.Fatalf("it begins with %.20q", kept)
			}
		}
	}
}
