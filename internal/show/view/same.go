package view

import (
	"hash/maphash"
	"slices"

	"github.com/pystackx/pystackx/report"
)

// This file says when two frames or two stacks count as the same.

// A place is what two sites must share to count as the same.
type place struct {
	function, file, module string
	line                   int
	// offset is set only where there is no name: a function's clones, and its calls on one line, differ in offset.
	offset report.Addr
}

func placeOf(site *report.Site) place {
	p := place{function: site.Function, file: site.File, module: site.Module, line: site.Line}
	if site.Function == "" {
		p.offset = site.Offset
	}
	return p
}

// looksTheSame is true if two frames would have the same row, but for their addresses.
func looksTheSame(f, g *report.Frame) bool {
	samePlace := f.Site == g.Site || f.Line == g.Line && placeOf(f.Site) == placeOf(g.Site)
	return samePlace && f.Unverified == g.Unverified && slices.EqualFunc(f.Locals, g.Locals, isSameLocal)
}

func isSameLocal(a, b report.Local) bool { return a.Name == b.Name && a.Value == b.Value }

func isSameStack(a, b []report.Frame) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		if a[i].Gap != b[i].Gap || !looksTheSame(&a[i], &b[i]) {
			return false
		}
	}
	return true
}

// checksumOf is cheap to take, and nearly always tells different stacks apart. It also parts those that run
// different calls of one line.
func checksumOf(seed maphash.Seed, frames []report.Frame) uint64 {
	const prime = 1_000_003
	var sum uint64
	for i := range frames {
		f := &frames[i]
		sum = prime*sum + uint64(f.Line+len(f.Function)+f.CallStart<<16+f.CallEnd<<8)
		// Without these, stacks that differ only in a variable would each be compared with all the others.
		for _, local := range f.Locals {
			sum = prime*sum + maphash.String(seed, local.Value)
		}
	}
	return sum
}
