package tests

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// These are the layers of docs/architecture.md. Names are without "internal/", and "." is the module's root.
func TestImportsPointDown(t *testing.T) {
	const module = "github.com/pystackx/pystackx"
	mayImport := map[string]string{
		"osthread": "", "procfs": "", "sigaction": "", "terminal": "", "version": "", "offsets": "",
		"confined":    "osthread procfs",
		"work":        "procfs",
		"sockdiag":    "osthread procfs",
		"debuginfod":  "version",
		"report":      "version",
		"native":      "confined work",
		"native/live": "native native/perf confined osthread procfs sigaction work",
		"native/core": "native confined procfs",
		"native/perf": "native procfs",
		"cpython":     "native offsets work",
		"merge":       "native cpython",
		"known":       "report",
		"redact":      "report",
		"ranks":       "report known",
		"cluster":     "archive report redact procfs",
		"diagnose":    "report known ranks",
		"view":        "report known ranks",
		"render":      "report known view",
		"profile":     "report known redact view version",
		"pyspy":       "report known view native native/live cpython procfs work",
		"archive":     "report redact render view work",
		"triage":      "report archive",
		"capture":     "native native/perf cpython merge report known procfs work",
		"symbolize":   "capture native cpython merge report known work",
		"waits":       "capture native cpython report known procfs sockdiag",
		"crash":       "capture diagnose native cpython report known",
		"sample":      "capture symbolize profile native native/perf cpython merge report procfs work",
		"inspect": "capture symbolize waits crash diagnose native native/live native/core cpython report known " +
			"redact procfs work",
		"record":    "sample symbolize profile view native/live native/perf procfs redact terminal work",
		"top":       "record inspect profile render view report known work",
		"supervise": "inspect diagnose symbolize waits native native/live report known confined procfs sigaction terminal work",
		".":         "inspect capture symbolize diagnose debuginfod native/live native/core cpython report",
		"cmd/pystackx": ". inspect symbolize supervise record top pyspy triage archive profile render view native/core cpython " +
			"report cluster capture work diagnose redact debuginfod confined procfs terminal version",
	}
	nameOf := func(path string) (name string, checked bool) {
		rest, ours := strings.CutPrefix(path, module)
		name = cmp.Or(strings.TrimPrefix(strings.TrimPrefix(rest, "/"), "internal/"), ".")
		return name, ours && !strings.HasPrefix(name, "native/internal/") // the compiler keeps these inside native
	}
	listing := testbed.Run(t, "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../cmd/pystackx")
	for line := range strings.Lines(listing) {
		imports := strings.Fields(line)
		importer, checked := nameOf(imports[0])
		if !checked {
			continue
		}
		allowed, listed := mayImport[importer]
		if !listed {
			t.Errorf("%s has no place in the architecture", importer)
		}
		delete(mayImport, importer)
		for _, path := range imports[1:] {
			if name, checked := nameOf(path); checked && !slices.Contains(strings.Fields(allowed), name) {
				t.Errorf("%s imports %s", importer, name)
			}
		}
	}
	if len(mayImport) > 0 {
		t.Error("listed, but not in the command:", mayImport)
	}
}

func TestBinaryIsStatic(t *testing.T) {
	if headers := testbed.Run(t, "readelf", "--program-headers", binary); strings.Contains(headers, "INTERP") || !strings.Contains(headers, "LOAD") {
		t.Error(headers)
	}
}
