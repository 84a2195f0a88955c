package inspect

import (
	"iter"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/native"
	"github.com/pystackx/pystackx/report"
)

// sites holds each distinct place in code once, however many frames are there.
type sites struct {
	// A C frame has one site for its function, then one for each call inlined there.
	native map[nativeKey][]*report.Site
	python map[pythonKey]*report.Site
}

type nativeKey struct {
	module *native.Module
	pc     native.Addr
	// traits packs three flags in a word, since a key with no padding hashes twice as fast.
	traits uint64
}

const (
	afterCall = 1 << iota
	evalFrame
	signalFrame
)

func (k nativeKey) site() native.Addr { return k.pc - native.Addr(k.traits&afterCall) }

type pythonKey struct {
	code *cpython.Code
	line int
}

func keyOfNative(f *native.Frame, eval bool) nativeKey {
	key := nativeKey{f.Module, f.PC, uint64(f.PC - f.Site())}
	if eval {
		key.traits |= evalFrame
	}
	if f.Signal {
		key.traits |= signalFrame
	}
	return key
}

func keyOfPython(f *cpython.Frame) pythonKey { return pythonKey{f.Code, f.Line()} }

// resolveSites looks up names and source lines, now that no thread is held.
func (in *inspection) resolveSites(captures []*capture) sites {
	s := sites{map[nativeKey][]*report.Site{}, map[pythonKey]*report.Site{}}
	for _, c := range captures {
		for _, entry := range c.merged.Entries {
			if entry.Python == nil {
				s.native[keyOfNative(entry.Native, entry.Eval)] = nil
			} else {
				s.addPython(entry.Python)
			}
		}
	}
	for _, task := range in.tasks {
		for i := range task.Frames {
			s.addPython(&task.Frames[i])
		}
	}
	sourcesRead := in.meanwhile(func() {
		if in.Detail != AddressesOnly {
			in.addSourceLines(s.python)
		}
	})
	defer sourcesRead()
	in.nameNativeSites(s)
	return s
}

func (in *inspection) nameNativeSites(s sites) {
	located := in.locate(s)
	for key := range s.native {
		s.native[key] = in.nativeSites(key, located[key.module][key.site()])
	}
	in.translateCython(s)
}

func (s sites) addPython(frame *cpython.Frame) {
	if key := keyOfPython(frame); s.python[key] == nil {
		s.python[key] = &report.Site{Kind: report.Python, Function: key.code.Name, Qualname: key.code.Qualname, File: key.code.File, Line: key.line}
	}
}

func (in *inspection) locate(s sites) map[*native.Module]map[native.Addr][]native.Location {
	addrs := map[*native.Module][]native.Addr{}
	for key := range s.native {
		if key.module != nil && in.Detail != AddressesOnly {
			addrs[key.module] = append(addrs[key.module], key.site())
		}
	}
	modules := slices.Collect(maps.Keys(addrs))
	results := make([]map[native.Addr][]native.Location, len(modules))
	workers := in.idleProcessors
	if in.Detail == Everything {
		workers = runtime.GOMAXPROCS(0)
	}
	inParallel(len(modules), workers, func(indexes iter.Seq[int]) {
		for i := range indexes {
			// The DWARF of the interpreter and of libc takes ten times as long as all the rest.
			module := modules[i]
			withSource := in.Detail == Everything || in.roleOf(module) == ""
			if err := guard(func() { results[i] = module.Locate(addrs[module], withSource) }); err != nil {
				in.warnf("%s: %v", module.Path, err)
			}
		}
	})
	located := map[*native.Module]map[native.Addr][]native.Location{}
	for i, module := range modules {
		located[module] = results[i]
	}
	return located
}

func (in *inspection) nativeSites(key nativeKey, locations []native.Location) []*report.Site {
	common := report.Site{Kind: report.Native, SignalFrame: key.traits&signalFrame != 0}
	// Only a frame that was found from its anchor has a module but no pc.
	if key.pc != 0 || key.module == nil {
		common.PC = new(report.Addr(key.pc))
	}
	if key.module != nil {
		common.Module, common.Role = key.module.Path, in.roleOf(key.module)
		if key.pc != 0 {
			common.Offset = report.Addr(key.pc - key.module.Bias())
		}
	}
	if len(locations) == 0 {
		locations = []native.Location{{}}
	}
	chain := make([]*report.Site, len(locations))
	for depth, location := range locations {
		site := common
		site.Function, site.File, site.Line, site.Inlined = location.Function, location.File, location.Line, depth > 0
		if location.Symbol != location.Function {
			site.Symbol = location.Symbol
		}
		chain[depth] = &site
	}
	if key.traits&evalFrame != 0 && chain[0].Function == "" {
		chain[0].Function = in.python.runtime.EvalName()
	}
	return chain
}

// roleOf decides only what is shown and looked up by default, so file names are evidence enough.
func (in *inspection) roleOf(module *native.Module) report.Role {
	if rt := in.python.runtime; rt != nil && (module == rt.Module || path.Base(path.Dir(module.Path)) == "lib-dynload") {
		return report.Interpreter
	}
	name := path.Base(module.Path)
	if end := strings.IndexAny(name, ".-"); end > 0 {
		name = name[:end]
	}
	switch name {
	case "libc", "ld", "libpthread", "libm", "libdl", "librt", "libgcc_s", "libstdc++", "libffi", "[vdso]":
		return report.System
	}
	return ""
}
