package render

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/report"
)

func interpreterOf(p *report.Process) string {
	switch {
	case p.PythonVersion == "":
		return ""
	case p.FreeThreaded:
		return "(CPython " + Escape(p.PythonVersion) + ", free-threaded)"
	}
	return "(CPython " + Escape(p.PythonVersion) + ")"
}

func addressOf(f *report.Frame) string {
	if f.CFA == 0 {
		return "?"
	}
	return f.CFA.String()
}

// NameOf never returns nothing: a frame with no symbol is its module and offset.
func NameOf(f *report.Frame) string {
	switch {
	case f.SignalFrame:
		return "<signal handler called>"
	case f.Qualname != "":
		return Escape(f.Qualname)
	case f.Function != "":
		return Escape(f.Function)
	case f.Module != "":
		return Escape(path.Base(f.Module)) + "+" + f.Offset.String()
	case f.PC != nil:
		return f.PC.String()
	}
	return "?"
}

// positionOf gives a frame's file and line, shortened to fit room columns if that is not 0.
func positionOf(f *report.Frame, room int) string {
	if f.File == "" {
		return ""
	}
	line := ""
	if f.Line > 0 {
		line = ":" + strconv.Itoa(f.Line)
	}
	file := Escape(f.File)
	switch {
	case room == 0:
		return file + line
	case f.Kind == report.Native:
		return path.Base(file) + line
	}
	return shortenPath(file, room-len(line)) + line
}

// ImportPath drops the directories that lead to the standard library or to installed packages.
func ImportPath(file string) string {
	for _, root := range []string{"/site-packages/", "/dist-packages/", "/lib/python"} {
		if at := strings.LastIndex(file, root); at >= 0 {
			if _, module, found := strings.Cut(file[at+len(root)-1:], "/"); found {
				return module
			}
		}
	}
	return file
}

// shortenPath drops as few more directories as it must.
func shortenPath(file string, room int) string {
	file = ImportPath(file)
	for rest := file; width(file) > room; {
		var found bool
		if _, rest, found = strings.Cut(rest, "/"); !found {
			break
		}
		file = "…/" + rest
	}
	return file
}

// originOf says where a C frame's code is, and anything unusual about how it was found.
func originOf(f *report.Frame) string {
	var facts []string
	switch {
	case f.Kind == report.Python:
		if f.SourceChanged {
			facts = append(facts, "file changed since")
		}
	case f.SignalFrame:
	case f.Inlined:
		facts = append(facts, "inlined")
	case f.Module == "" && f.PC != nil && *f.PC < 1<<16:
		facts = append(facts, "no code here")
	case f.Module == "":
		facts = append(facts, "not in any file")
	case f.Function != "":
		facts = append(facts, Escape(ModuleName(f.Module)))
	}
	if f.Unverified {
		facts = append(facts, "unverified: may have returned")
	} else if f.UnwoundBy == "scan" && !f.Inlined {
		facts = append(facts, "found by scanning")
	}
	if len(facts) == 0 {
		return ""
	}
	return "(" + strings.Join(facts, ", ") + ")"
}

// ModuleName drops an extension's ABI tag, which is long and the same for all.
func ModuleName(module string) string {
	name := path.Base(module)
	if stem, _, tagged := strings.Cut(name, ".cpython-"); tagged {
		return stem + ".so"
	}
	return name
}

func sourceOf(f *report.Frame) string { return Escape(strings.ReplaceAll(f.Source, "\t", " ")) }

func joinPresent(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func languageOf(f *report.Frame) string {
	switch {
	case f.Kind == report.Python:
		return "py"
	case f.Generated != nil:
		return "cy"
	}
	return "C"
}

func labelOf(local report.Local) string {
	if local.Argument {
		return "arg " + Escape(local.Name) + " = "
	}
	return "var " + Escape(local.Name) + " = "
}
