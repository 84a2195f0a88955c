package sample

import (
	"strings"
	"testing"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/merge"
	"github.com/pystackx/pystackx/native"
)

func pythonFrame(function string) cpython.Frame {
	return cpython.Frame{Code: &cpython.Code{Name: function, File: "app.py", FirstLine: 1}}
}

// entriesOf builds a merged stack from words, outermost first. "c" and "eval" are C frames, and may end in "?" if
// unverified, "!" if interrupted or "…" if a gap follows. "unproved" is a Python frame that a kernel sample could not
// prove, and any other word is a Python function.
func entriesOf(words string) (entries []merge.Entry) {
	for word := range strings.FieldsSeq(words) {
		switch kind := strings.TrimRight(word, "?!…"); kind {
		case "c", "eval":
			frame := &native.Frame{
				Unverified:  strings.HasSuffix(word, "?"),
				Interrupted: strings.HasSuffix(word, "!"),
				Gap:         strings.HasSuffix(word, "…"),
			}
			entries = append(entries, merge.Entry{Native: frame, Eval: kind == "eval"})
		case "unproved":
			entries = append(entries, merge.Entry{Python: &cpython.Frame{}})
		default:
			entries = append(entries, merge.Entry{Python: new(pythonFrame(word))})
		}
	}
	return entries
}

func TestWhatAReadingBecomes(t *testing.T) {
	program := runningProgram(t, 1)
	for name, each := range map[string]struct {
		entries                      string
		torn, ranOn, cut, hideNative bool
		// want has "C" for each C frame. python is how many calls lead up to the last Python frame that calls the rest.
		want   string
		python int
	}{
		"mixed":                 {entries: "c eval main work c", want: "C;C;main;work;C", python: 4},
		"without C frames":      {entries: "c eval main c", hideNative: true, cut: true, want: "main", python: 1},
		"cut short":             {entries: "eval main", cut: true, want: "[stack cut short];C;main", python: 3},
		"torn":                  {entries: "eval main c", torn: true, want: "C;[Python unknown];C"},
		"a gap":                 {entries: "c… c", want: "C;[gap];C"},
		"an unverified frame":   {entries: "c c? c", want: "C;[gap];C"},
		"an unproved callee":    {entries: "eval main unproved c", want: "C;main;[Python unknown];C"},
		"an eval with no frame": {entries: "eval main eval c", want: "C;main;C;[Python unknown];C"},
		"an eval's prologue":    {entries: "eval main eval!", want: "C;main;C", python: 2},
		"perhaps its prologue":  {entries: "eval main eval!", ranOn: true, want: "C;main;C;[Python unknown]"},
	} {
		sampler := newSampler(t, program, Config{HideNative: each.hideNative, FirstLines: true}, profile.Keep{})
		got := &capture.Thread{RanOn: each.ranOn}
		got.Stack.Complete = !each.cut
		got.Merged.Entries = entriesOf(each.entries)
		if each.torn {
			got.Merged.Doubt = "torn"
		}
		described := sampler.thread(program.TIDs[0])
		sampler.describe(described, got)
		names := strings.ReplaceAll(namesOf(described.calls), "unnamed", "C")
		if names != each.want || described.python != each.python {
			t.Errorf("%s: %q with Python up to %d, want %q and %d", name, names, described.python, each.want, each.python)
		}
		sampler.Close()
	}
}

func TestWhatAGlimpseBecomes(t *testing.T) {
	program := runningProgram(t, 1)
	sampler := newSampler(t, program, Config{FirstLines: true}, profile.Keep{})
	defer sampler.Close()
	described := sampler.thread(program.TIDs[0])
	inside := func(function string) []cpython.Frame {
		return []cpython.Frame{pythonFrame(function), pythonFrame("main")}
	}
	stacks := map[profile.Stack]bool{}
	for _, each := range []struct {
		glimpse capture.Glimpse
		want    string
	}{
		{capture.Glimpse{Frames: inside("read"), Whole: true}, "main;read"},
		{capture.Glimpse{Frames: inside("parse"), Whole: true, Unchanged: true}, "main;parse"},
		{capture.Glimpse{Frames: inside("parse")}, "main;parse;[Python unknown]"},
	} {
		sampler.describePython(described, &each.glimpse)
		stack := sampler.stackOf(described)
		if got := namesOf(described.calls); got != each.want || stacks[stack] {
			t.Errorf("%q in the stack %v, want %q in a new one", got, stack, each.want)
		}
		stacks[stack] = true
	}
}

func TestWorkerIsCountedUnderItsCaller(t *testing.T) {
	program := runningProgram(t, 2)
	sampler := newSampler(t, program, Config{}, profile.Keep{})
	defer sampler.Close()
	blas := []*native.Module{{}}
	multiply := &profile.Call{}
	kernel := &profile.Call{}
	caller := sampler.thread(program.TIDs[0])
	caller.reading = reading{calls: []*profile.Call{multiply, {}}, python: 1, libraries: blas}
	worker := sampler.thread(program.TIDs[1])
	worker.reading = reading{calls: []*profile.Call{kernel}, libraries: blas, running: true, isWorker: true}
	worker.counts = true

	sampler.countAll([]*thread{caller, worker})
	if sampler.into.Samples != 1 || worker.stack != (profile.Stack{}) {
		t.Errorf("%d samples; the worker's own stack is %v", sampler.into.Samples, worker.stack)
	}
	want := sampler.into.Extend(profile.Stack{}, multiply, sampler.into.Inferred, kernel)
	if got := sampler.stackUnder(caller, worker); got != want {
		t.Errorf("stack %v, want %v", got, want)
	}
}
