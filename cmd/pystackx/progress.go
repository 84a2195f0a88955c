package main

import (
	"fmt"
	"os"
	"time"

	"github.com/pystackx/pystackx/native/core"
)

// A progress is one line on a terminal, for work that turns out to be long.
type progress struct {
	what       string
	onTerminal bool
	next       time.Time
	shown      bool
}

func newProgress(what string) *progress {
	return &progress{what: what, onTerminal: textOptionsFor(os.Stderr).Width > 0, next: time.Now().Add(300 * time.Millisecond)}
}

func (p *progress) update(done, total uint64) {
	if now := time.Now(); p.onTerminal && now.After(p.next) {
		p.next, p.shown = now.Add(100*time.Millisecond), true
		fmt.Fprintf(os.Stderr, "\r%s: %d%% of %s\x1b[K", p.what, 100*done/max(total, 1), core.Size(total))
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
