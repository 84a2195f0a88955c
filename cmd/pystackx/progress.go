package main

import (
	"fmt"
	"os"
	"time"

	"github.com/pystackx/pystackx/internal/sys/terminal"
)

// A progress is one line on a terminal, for work that turns out to be long.
type progress struct {
	onTerminal bool
	next       time.Time
	shown      bool
}

func newProgress() *progress {
	return &progress{onTerminal: terminal.Is(os.Stderr), next: time.Now().Add(300 * time.Millisecond)}
}

func (p *progress) show(format string, args ...any) {
	now := time.Now()
	if p.onTerminal && now.After(p.next) {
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
