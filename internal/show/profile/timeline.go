package profile

import (
	"cmp"
	"slices"
	"time"
)

// MaxSpans bounds the timeline, at 20 MB. Beyond that the oldest spans are dropped: what made a user stop recording came last.
const MaxSpans = 1 << 19

// maxSamples is the most in one span.
const maxSamples = 1 << 30

// A span is a time for which a thread was seen with one stack or, if gil is set, holding the GIL.
type span struct {
	thread *Thread
	// start and end count from the start of the recording. While the span is open, end is the time of its last sample.
	start, end   time.Duration
	samples      int32
	node         int32
	gil, counted bool
}

type timeline struct {
	// spans is a ring. Once it is full, next is the index of the oldest span.
	spans []span
	next  int
	// from is the time before which spans may have been dropped.
	from time.Duration
	// A sample taken at now continues a span whose last sample is no older than since. A span's last sample lasts
	// for period.
	now, since, period time.Duration
}

// SetTime says when the next samples are taken. A thread that was last seen before since has a gap.
func (r *Recording) SetTime(now, since, period time.Duration) {
	r.timeline.now = now
	r.timeline.since = since
	r.timeline.period = period
}

// EndThread must be called for each thread, and EndProcess for each process, once it will have no more samples.
func (r *Recording) EndThread(t *Thread) { r.timeline.close(&t.open, t.open.end+r.timeline.period) }

// EndProcess is as for [Recording.EndThread].
func (r *Recording) EndProcess(p *Process) { r.timeline.close(&p.open, p.open.end+r.timeline.period) }

// add extends the span that is open for a thread or a GIL, or else closes that span and opens the next.
func (l *timeline) add(open *span, next span) {
	isSamePlace := open.thread == next.thread && open.node == next.node && open.counted == next.counted
	switch {
	case open.end < l.since:
		l.close(open, min(open.end+l.period, l.now))
	case !isSamePlace || open.samples == maxSamples:
		l.close(open, l.now)
	}
	if open.thread == nil {
		*open = next
		open.start = l.now
	}
	open.end = l.now
	open.samples++
}

// inOrder returns a copy of the spans, oldest first.
func (l *timeline) inOrder() []span { return slices.Concat(l.spans[l.next:], l.spans[:l.next]) }

func (l *timeline) close(open *span, end time.Duration) {
	if open.thread == nil {
		return
	}
	open.end = end
	if len(l.spans) < MaxSpans {
		l.spans = append(l.spans, *open)
	} else {
		l.from = max(l.from, l.spans[l.next].end)
		l.spans[l.next] = *open
		l.next = (l.next + 1) % MaxSpans
	}
	*open = span{}
}

// A track is the spans of one thread, or of one process's GIL, in order of time.
type track struct {
	process *Process
	// thread is nil for the GIL.
	thread *Thread
	spans  []span
	// samples is how many count under the profile's clock.
	samples int
}

// tracks has the busiest first.
func (p *Profile) tracks() (tracks []*track) {
	type owner struct {
		process *Process
		thread  *Thread
	}
	byOwner := map[owner]*track{}
	for _, s := range p.spans {
		key := owner{s.thread.Process, s.thread}
		if s.gil {
			key.thread = nil
		}
		if byOwner[key] == nil {
			byOwner[key] = &track{process: key.process, thread: key.thread}
			tracks = append(tracks, byOwner[key])
		}
		t := byOwner[key]
		t.spans = append(t.spans, s)
		if s.counted {
			t.samples += int(s.samples)
		}
	}
	slices.SortStableFunc(tracks, func(a, b *track) int { return cmp.Compare(b.samples, a.samples) })
	return tracks
}
