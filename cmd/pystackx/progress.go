package main

import (
	"fmt"
	"os"
	"time"
)

// A progress is one line on a terminal, for work that turns out to be long.
type progress struct {
	onTerminal bool
	next       time.Time
	shown      bool
}

func newProgress() *progress {
	return &progress{onTerminal: textOptionsFor(os.Stderr).Width > 0, next: time.Now().Add(300 * time.Millisecond)}
}

func (p *progress) show(format string, args ...any) {
	if now := time.Now(); p.onTerminal && now.After(p.next) {
		p.next = now.Add(200 * time.Millisecond)
		p.shown = true
		fmt.Fprintf(os.Stderr, "\r"+format+"\x1b[K", args...)
	}
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
