package profile

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"
)

// gilTrack is added to a process's id, for a track that no thread can have: the kernel's ids end at 1<<22.
const gilTrack = 1 << 23

// An event is one of Chrome's Trace Event format. Its times are in microseconds.
type event struct {
	Name     string `json:"name"`
	Category string `json:"cat"`
	Phase    string `json:"ph"`
	PID      int    `json:"pid"`
	TID      int    `json:"tid"`
	Time     int64  `json:"ts"`
	Duration *int64 `json:"dur,omitempty"`
	ID       string `json:"id,omitempty"`
	Args     object `json:"args,omitempty"`
}

type traceWriter struct {
	*Profile
	events *list
	// ids numbers the nodes from 1, with no gaps, as the Firefox Profiler needs.
	ids map[int32]int
}

// writeTrace writes the timeline, with a slice for each call.
func writeTrace(p *Profile, w io.Writer) error {
	out := &list{Writer: bufio.NewWriter(w)}
	t := traceWriter{Profile: p, events: out, ids: map[int32]int{}}
	end := "]"
	if p.style.PySpy {
		fmt.Fprint(out.Writer, "[")
	} else {
		about := object{"command": p.Title, "summary": p.Summary, "start": p.Start.UTC().Format(time.RFC3339Nano)}
		t.events = out.open(object{"displayTimeUnit": "ms", "otherData": about}, "traceEvents")
		end = "]}"
	}
	named := map[*Process]bool{}
	for _, each := range p.tracks() {
		each.spans = slices.DeleteFunc(each.spans, t.leavesOut)
		if !named[each.process] && !p.style.PySpy {
			named[each.process] = true
			t.metadata(each.process.PID, each.process.PID, "process_name", each.process.shortCommand())
		}
		switch {
		case len(each.spans) == 0:
		case each.thread == nil:
			t.gil(each)
		case p.style.PySpy:
			t.calls(each)
		default:
			t.metadata(each.process.PID, each.thread.TID, "thread_name", cmp.Or(each.thread.Name, "thread"))
			t.calls(each)
			t.samples(each)
		}
	}
	fmt.Fprintln(out.Writer, end)
	return out.Flush()
}

// leavesOut is true of a span from before the part of the timeline that is whole, and in py-spy's style of a sleep.
func (t *traceWriter) leavesOut(s span) bool {
	return s.end <= t.TimelineFrom || t.style.PySpy && !s.counted
}

func (t *traceWriter) metadata(pid, tid int, kind, name string) {
	t.events.add(event{Name: kind, Category: "__metadata", Phase: "M", PID: pid, TID: tid, Args: object{"name": name}})
}

// clip is for a span that began before the part of the timeline that is whole.
func (t *traceWriter) clip(at time.Duration) int64 { return max(at, t.TimelineFrom).Microseconds() }

func (t *traceWriter) gil(each *track) {
	pid := each.process.PID
	t.metadata(pid, pid+gilTrack, "thread_name", "GIL")
	for _, s := range each.spans {
		start := t.clip(s.start)
		duration := t.clip(s.end) - start
		t.events.add(event{
			Name:     s.thread.label(),
			Category: "gil",
			Phase:    "X",
			PID:      pid,
			TID:      pid + gilTrack,
			Time:     start,
			Duration: &duration,
		})
	}
}

// calls takes a function that is at the same depth in two samples in a row, under the same callers, for one call.
func (t *traceWriter) calls(each *track) {
	var open, stack []int32
	var lastEnd time.Duration
	returnTo := func(depth int) {
		for _, index := range slices.Backward(open[depth:]) {
			t.callEvent(each, "E", index, lastEnd)
		}
		open = open[:depth]
	}
	for _, s := range each.spans {
		stack = t.tree.path(s.node, stack)
		kept := 0
		if s.start == lastEnd {
			kept = t.commonCalls(open, stack)
		}
		returnTo(kept)
		for _, index := range stack[kept:] {
			t.callEvent(each, "B", index, s.start)
		}
		open = append(open, stack[kept:]...)
		lastEnd = s.end
	}
	returnTo(0)
}

// commonCalls counts the functions with which two stacks both begin.
func (t *traceWriter) commonCalls(a, b []int32) (count int) {
	for count < min(len(a), len(b)) && t.frames[a[count]].function == t.frames[b[count]].function {
		count++
	}
	return count
}

// callEvent writes the beginning of a call, as phase "B", or its end, as "E".
func (t *traceWriter) callEvent(each *track, phase string, index int32, at time.Duration) {
	f := t.frames[index]
	e := event{
		Name:     f.exported().ShortName(),
		Category: f.kind,
		Phase:    phase,
		PID:      each.process.PID,
		TID:      each.thread.TID,
		Time:     t.clip(at),
	}
	if t.style.PySpy {
		e.Name = f.name
		e.Category = "py-spy"
	}
	if phase == "B" || t.style.PySpy {
		e.Args = object{"filename": cmp.Or(f.file, f.module), "line": f.line}
	}
	t.events.add(e)
}

// A chunk is some of a thread's samples, as V8 would give them.
type chunk struct {
	// nodes describes those that no earlier chunk of the thread has.
	nodes []object
	// ids has each sample's node, and deltas its time since the sample before.
	ids    []int
	deltas []int64
}

// samples repeats the samples that count, in V8's form, from which the Firefox Profiler makes its graphs and call tree.
func (t *traceWriter) samples(each *track) {
	const chunkSize = 4096
	start := t.clip(each.spans[0].start)
	t.profileEvent(each, "Profile", object{"startTime": start})
	listed := map[int32]bool{}
	previous := start
	next := chunk{nodes: []object{}}
	flush := func() {
		data := object{"cpuProfile": object{"nodes": next.nodes, "samples": next.ids}, "timeDeltas": next.deltas}
		t.profileEvent(each, "ProfileChunk", data)
		next = chunk{nodes: next.nodes[:0], ids: next.ids[:0], deltas: next.deltas[:0]}
	}
	for _, s := range each.spans {
		if !s.counted {
			continue
		}
		interval := (s.end - s.start) / time.Duration(s.samples)
		for i := range s.samples {
			at := s.start + interval*time.Duration(i)
			if at < t.TimelineFrom {
				continue
			}
			next.nodes = t.listNodes(next.nodes, listed, s.node)
			next.ids = append(next.ids, t.ids[s.node])
			next.deltas = append(next.deltas, at.Microseconds()-previous)
			previous = at.Microseconds()
			if len(next.ids) == chunkSize {
				flush()
			}
		}
	}
	if len(next.ids) > 0 {
		flush()
	}
}

func (t *traceWriter) profileEvent(each *track, name string, data object) {
	t.events.add(event{
		Name:     name,
		Category: "disabled-by-default-v8.cpu_profiler",
		Phase:    "P",
		PID:      each.process.PID,
		TID:      each.thread.TID,
		Time:     t.clip(each.spans[0].start),
		ID:       fmt.Sprintf("%#x", each.thread.TID),
		Args:     object{"data": data},
	})
}

// listNodes appends the nodes on the way to a leaf that a thread has not yet listed, callers first.
func (t *traceWriter) listNodes(nodes []object, listed map[int32]bool, leaf int32) []object {
	var missing []int32
	for at := leaf; !listed[at]; at = t.tree.nodes[at].parent {
		listed[at] = true
		missing = append(missing, at)
	}
	for _, at := range slices.Backward(missing) {
		if t.ids[at] == 0 {
			t.ids[at] = len(t.ids) + 1
		}
		nodes = append(nodes, t.describeNode(at))
	}
	return nodes
}

func (t *traceWriter) describeNode(at int32) object {
	if at == 0 {
		return object{"id": t.ids[at], "callFrame": object{"functionName": "(root)", "scriptId": 0}}
	}
	n := t.tree.nodes[at]
	f := t.frames[n.value]
	// A call frame has no line, or each line would be a function of its own.
	callFrame := object{"functionName": f.name, "scriptId": 0}
	if f.kind == pythonKind {
		callFrame["url"] = f.file
	}
	return object{"id": t.ids[at], "parent": t.ids[n.parent], "callFrame": callFrame}
}
