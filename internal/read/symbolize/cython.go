package symbolize

import (
	"bytes"
	"context"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// translateCython gives the functions that Cython has generated their names and lines in the source that it was given.
func (t *Table) translateCython(ctx context.Context) {
	byFile := map[string][]*report.Site{}
	for _, chain := range t.native {
		for _, site := range chain {
			if nameCython(site) && site.Line > 0 && !strings.HasSuffix(site.File, ".pyx") {
				// Wheels are built elsewhere, and some bring the generated file along.
				for _, file := range slices.Compact([]string{site.File,
					path.Join(path.Dir(site.Module), path.Base(site.File))}) {
					byFile[file] = append(byFile[file], site)
				}
			}
		}
	}
	type origins map[*report.Site]cythonOrigin
	for _, found := range readSources(ctx, t.process, byFile, func(file *os.File, sites []*report.Site) origins {
		text, _ := readStart(file)
		lines := bytes.Split(text, []byte("\n"))
		found := origins{}
		for _, site := range sites {
			if origin, ok := findOrigin(lines, *site.Generated); ok {
				found[site] = origin
			}
		}
		return found
	}) {
		for site, origin := range found {
			site.File = origin.file
			site.Line = origin.line
			site.Source = origin.source
			if origin.generator != "" {
				site.Function = origin.generator
				site.Qualname = origin.generator
			}
		}
	}
}

// nameCython gives a site its name in the source, and reports whether it is Cython's.
func nameCython(site *report.Site) bool {
	qualname, found := cythonName(site.Function, site.Module)
	if found {
		site.Generated = &report.Generated{Function: site.Function, File: site.File, Line: site.Line}
		site.Function = qualname[strings.LastIndexByte(qualname, '.')+1:]
		site.Qualname = qualname
	}
	return found
}

// cythonName reads such as __pyx_pf_3pkg_3mod_5Class_2method. Each scope is led by its
// length. The function is led by a count, which is odd for a wrapper, even for a body, and missing for a cdef function.
func cythonName(function, module string) (qualname string, found bool) {
	if strings.HasPrefix(function, "__pyx_pymod_exec_") {
		return "<module>", true
	}
	if strings.HasPrefix(function, "__pyx_fuse_") {
		_, function, _ = strings.Cut(function[1:], "__pyx_")
		function = "__pyx_" + function
	}
	rest, generated := strings.CutPrefix(function, "__pyx_")
	role, rest, _ := strings.Cut(rest, "_")
	if !generated || role != "f" && role != "pf" && role != "pw" && role != "gb" || !startsWithDigit(rest) {
		return "", false
	}
	stem, _, _ := strings.Cut(path.Base(module), ".")
	inPackage := strings.Contains(rest, strconv.Itoa(len(stem))+stem+"_")
	var scopes []string
	for first := true; ; first = false {
		name := strings.TrimLeft(rest, "0123456789")
		length, _ := strconv.Atoi(rest[:len(rest)-len(name)])
		if length == 0 || length >= len(name)-1 || name[length] != '_' ||
			!first && !inPackage && !isScope(role, name[:length], name[length+1:]) {
			return strings.Join(append(scopes, name), "."), name != ""
		}
		rest = name[length+1:]
		if !first && !inPackage {
			scopes = append(scopes, name[:length])
		}
		inPackage = inPackage && name[:length] != stem
	}
}

func startsWithDigit(text string) bool { return text != "" && text[0] >= '0' && text[0] <= '9' }

// isScope tells "4Pool_take" from "2do_it", whose count happens to be the length of its first word.
func isScope(role, word, rest string) bool {
	switch role {
	case "f":
		return true
	case "pf":
		return startsWithDigit(rest) || len(word)%2 == 1 || word != strings.ToLower(word) || strings.HasPrefix(rest, "__")
	}
	return startsWithDigit(rest)
}

type cythonOrigin struct {
	file, source string
	line         int
	// generator is the name of one, which its body's symbol lacks.
	generator string
}

// findOrigin reads the comment that Cython puts before the code for each line.
// It gives nothing unless the file has the right function there, as it may have been generated anew.
func findOrigin(lines [][]byte, at report.Generated) (origin cythonOrigin, found bool) {
	const marker = "# <<<<<<<<<<<<<<"
	if at.Line > len(lines) {
		return origin, false
	}
	inFunction := false
	for i := at.Line - 1; i >= 0 && (!inFunction || origin.file == ""); i-- {
		line := bytes.TrimSpace(lines[i])
		if place, isComment := bytes.CutPrefix(line, []byte(`/* "`)); isComment && origin.file == "" {
			file, number, _ := strings.Cut(string(place), `":`)
			origin.file = file
			origin.line, _ = strconv.Atoi(number)
		} else if source, marked := bytes.CutSuffix(line, []byte(marker)); marked && origin.file == "" {
			origin.source = shorten(strings.TrimPrefix(string(source), "*"))
		} else if bytes.HasPrefix(lines[i], []byte("static ")) && !inFunction {
			inFunction = bytes.Contains(line, []byte(at.Function+"("))
			if !inFunction {
				return origin, false
			}
		}
	}
	for i := at.Line; strings.Contains(at.Function, "_gb_") && i < len(lines) &&
		!bytes.HasPrefix(lines[i], []byte("static ")); i++ {
		if _, rest, named := bytes.Cut(lines[i], []byte(`__Pyx_AddTraceback("`)); named {
			origin.generator, _, _ = strings.Cut(string(rest), `"`)
		}
	}
	return origin, inFunction && origin.line > 0
}
