package native

import (
	"path"
	"slices"
	"strings"
)

// The greenlet library runs all of a thread's greenlets on its one stack, and copies them in and out.
// Above the running one's first frame lies whatever the others have left there.

// A greenletRole is what a function does in that library.
type greenletRole uint8

const (
	notGreenlet greenletRole = iota
	// startsGreenlet calls a greenlet's function, and never returns.
	startsGreenlet
	// switchesGreenlets replaces the stack above its own frame.
	switchesGreenlets
	// unreadGreenlet may do either, as the library's file is missing.
	unreadGreenlet
)

func (u *Unwinder) greenletRoleOf(s *site) greenletRole {
	if s.module == nil {
		return notGreenlet
	}
	name := strings.TrimPrefix(path.Base(s.module.Path), "_")
	if !strings.HasPrefix(name, "greenlet.") {
		return notGreenlet
	}
	if !s.module.open() {
		return unreadGreenlet
	}
	symbol := s.module.Locate([]Addr{s.addr}, false)[s.addr][0].Symbol
	named := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(symbol, part) })
	}
	switch {
	case named("inner_bootstrap", "g_initialstub"):
		return startsGreenlet
	case named("g_switchstack", "slp_switch", "slp_restore_state"):
		return switchesGreenlets
	// Before version 2 these functions are not exported, so a stripped library has no names for them.
	case symbol == "" && u.mentions(s.function, "greenlets cannot continue"):
		return startsGreenlet
	}
	return notGreenlet
}

func (u *Unwinder) mentions(function Range, text string) bool {
	return slices.ContainsFunc(u.space.DataReferences(function), func(addr Addr) bool {
		return string(readUpTo(u.space, addr, len(text))) == text
	})
}

// endAtGreenlet ends a walk at a frame whose callers belong to other greenlets. caller is nil if none was found.
func (w *walk) endAtGreenlet(role greenletRole, caller *position) {
	w.stack.Complete, w.stack.Switching = role == startsGreenlet, role == switchesGreenlets
	host := walk{Unwinder: w.Unwinder, mem: w.mem, anchors: Anchors{Function: w.anchors.Function}, isHost: true}
	if caller != nil && role != switchesGreenlets {
		host.run(caller)
	}
	w.stack.Host = &host.stack
}
