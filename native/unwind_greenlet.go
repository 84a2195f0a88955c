package native

import (
	"path"
	"slices"
	"strings"
)

// The greenlet library runs all of a thread's greenlets on its one stack, and copies them in and out.
// Above the running greenlet's first frame lies whatever other greenlets have left there.

// A greenletRole is what a function does in that library.
type greenletRole uint8

const (
	notGreenlet greenletRole = iota
	// startsGreenlet calls a greenlet's function, and never returns.
	startsGreenlet
	// switchesState exchanges the interpreter's frames, before and after the stack.
	switchesState
	// savesStack copies a greenlet's stack out, and leaves it whole.
	savesStack
	// replacesStack moves sp, and copies another greenlet's stack in above its own frame.
	replacesStack
	// unreadGreenlet is a function that may have any role, as the library's file is missing.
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
	case named("g_switchstack"):
		return switchesState
	case named("slp_save_state"):
		return savesStack
	case named("slp_switch", "slp_restore_state"):
		return replacesStack
	// Before version 2 the library exports none of those functions, so a stripped copy is known by an error message.
	case symbol == "" && u.mentions(s.function, "greenlets cannot continue"):
		return startsGreenlet
	}
	return notGreenlet
}

// mentions reports whether a function's code refers to a string constant.
func (u *Unwinder) mentions(function Range, text string) bool {
	return slices.ContainsFunc(u.space.DataReferences(function), func(addr Addr) bool {
		return string(readUpTo(u.space, addr, len(text))) == text
	})
}

// endsAtGreenlet reports whether the callers of the frame just recorded belong to other greenlets, and if so ends the walk.
func (w *walk) endsAtGreenlet(role greenletRole, result stepResult, caller *position) bool {
	switch {
	case role == notGreenlet || w.isHost:
		return false
	case role == startsGreenlet || role == unreadGreenlet:
		w.stack.Complete = role == startsGreenlet
	case w.searched > 0: // a search may land on what an earlier switch has left
		return false
	default:
		// The stack is saved before it is replaced, so it is still whole if an inner frame is saving it.
		whole := role != replacesStack || w.stack.Switching
		w.stack.Switching = true
		if whole {
			return false
		}
	}
	host := walk{Unwinder: w.Unwinder, mem: w.mem, anchors: Anchors{Function: w.anchors.Function}, isHost: true}
	if result.found && role != replacesStack && !w.anchors.SkipHost {
		host.run(caller)
	}
	w.stack.Host = &host.stack
	return true
}
