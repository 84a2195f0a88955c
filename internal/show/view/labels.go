package view

import (
	"path"
	"strconv"
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Interpreter is such as "(CPython 3.12.1)".
func Interpreter(p *report.Process) string {
	switch {
	case p.PythonVersion == "":
		return ""
	case p.FreeThreaded:
		return "(CPython " + Escape(p.PythonVersion) + ", free-threaded)"
	}
	return "(CPython " + Escape(p.PythonVersion) + ")"
}

// Address is where a frame is on the C stack.
func Address(f *report.Frame) string {
	if f.CFA == 0 {
		return "?"
	}
	return f.CFA.String()
}

// Name never returns nothing: a frame with no symbol is its module and offset.
func Name(f *report.Frame) string {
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

// ShortName is [Name] without the template arguments and outer scopes of a long one.
func ShortName(f *report.Frame) string {
	const room = 64
	if f.Kind != report.Native || f.Function == "" || f.Qualname != "" || f.SignalFrame {
		return Name(f)
	}
	return Clip(Escape(known.ShortName(f.Function, room)), room)
}

// Position gives a frame's file and line, shortened to fit room columns if that is not 0.
func Position(f *report.Frame, room int) string {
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
	return ShortenPath(file, room-len(line)) + line
}

// ShortenPath drops as few directories as it must, beyond those that lead to the installed packages.
func ShortenPath(file string, room int) string {
	file = known.ImportPath(file)
	for rest := file; lipgloss.Width(file) > room; {
		var found bool
		_, rest, found = strings.Cut(rest, "/")
		if !found {
			break
		}
		file = "…/" + rest
	}
	return file
}

// Origin says where a C frame's code is, and anything unusual about how it was found.
func Origin(f *report.Frame) string {
	var facts []string
	switch {
	case f.Kind == report.Python, f.SignalFrame:
	case f.Inlined:
		facts = append(facts, "inlined")
	case f.Module == "" && f.PC != nil && *f.PC < 1<<16:
		facts = append(facts, "no code here")
	case f.Module == "" && f.Function != "":
		facts = append(facts, "generated")
	case f.Module == "":
		facts = append(facts, "not in any file")
	case f.Function != "":
		facts = append(facts, Escape(known.ModuleName(f.Module)))
	}
	if f.Package != "" && !f.Inlined {
		facts = append(facts, Escape(Join(" ", f.Package, f.PackageVersion)))
	}
	if f.SourceChanged {
		facts = append(facts, "file changed since")
	}
	if f.Unverified {
		facts = append(facts, "unverified: may have returned")
	} else if f.UnwoundBy == report.UnwoundByScan && !f.Inlined {
		facts = append(facts, "found by scanning")
	}
	if len(facts) == 0 {
		return ""
	}
	return "(" + strings.Join(facts, ", ") + ")"
}

// Source is a frame's line of source.
func Source(f *report.Frame) string { return Escape(strings.ReplaceAll(f.Source, "\t", " ")) }

// CallMarker goes beneath a frame's source, under the call that is running. It is empty if the line has only one.
func CallMarker(f *report.Frame) string {
	if f.CallStart < 0 || f.CallStart >= f.CallEnd || f.CallEnd > len(f.Source) {
		return ""
	}
	widthTo := func(end int) int { return lipgloss.Width(Escape(strings.ReplaceAll(f.Source[:end], "\t", " "))) }
	return strings.Repeat(" ", widthTo(f.CallStart)) + strings.Repeat("^", max(widthTo(f.CallEnd)-widthTo(f.CallStart), 0))
}

// Language is "py", "cy" or "C".
func Language(f *report.Frame) string {
	switch {
	case f.Kind == report.Python:
		return "py"
	case f.Generated != nil:
		return "cy"
	}
	return "C"
}

// LocalLabel comes before a variable's value.
func LocalLabel(local report.Local) string {
	if local.Argument {
		return "arg " + Escape(local.Name) + " = "
	}
	return "var " + Escape(local.Name) + " = "
}
