package tests

import (
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

// This is the diagram in docs/architecture.md.
func TestImportsPointDown(t *testing.T) {
	const module = "github.com/pystackx/pystackx/"
	mayImport := map[string][]string{
		"native":              {},
		"native/live":         {"native", "internal/sigaction"},
		"native/perf":         {"native"},
		"internal/prefault":   {},
		"internal/sigaction":  {},
		"internal/profile":    {"report", "internal/render"},
		"internal/record":     {"native/live", "native/perf", "internal/inspect", "internal/ipc", "internal/profile", "internal/render"},
		"offsets":             {},
		"cpython":             {"native", "offsets"},
		"merge":               {"native", "cpython"},
		"report":              {},
		"internal/inspect":    {"native", "native/live", "cpython", "merge", "report", "native/core", "internal/diagnose", "internal/ipc", "internal/profile", "native/perf"},
		"native/core":         {"native"},
		"internal/known":      {"report"},
		"internal/diagnose":   {"report", "internal/known"},
		"internal/ipc":        {"native/live", "report"},
		"internal/debuginfod": {},
		"internal/render":     {"report"},
		"cmd/pystackx":        {"internal/inspect", "report", "internal/render", "native/core", "internal/debuginfod", "internal/supervise", "internal/archive", "internal/triage", "internal/diagnose", "internal/profile", "internal/record", "internal/prefault"},
		"internal/supervise":  {"native", "native/live", "report", "internal/diagnose", "internal/inspect", "internal/ipc", "internal/sigaction"},
		"internal/archive":    {"report", "internal/render"},
		"internal/triage":     {"report", "internal/archive"},
	}
	listing := testbed.Run(t, "go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../cmd/pystackx")
	for line := range strings.Lines(listing) {
		imports := strings.Fields(line)
		importer, ours := strings.CutPrefix(imports[0], module)
		allowed, listed := mayImport[importer]
		if ours && !listed && !strings.HasPrefix(importer, "native/internal/") {
			t.Errorf("%s has no place in the architecture", importer)
		}
		for _, path := range imports[1:] {
			if name, internal := strings.CutPrefix(path, module); internal && !slices.Contains(allowed, name) && !strings.HasPrefix(name, "native/internal/") {
				t.Errorf("%s imports %s", importer, name)
			}
		}
	}
}

func TestBinaryIsStatic(t *testing.T) {
	if headers := testbed.Run(t, "readelf", "--program-headers", binary); strings.Contains(headers, "INTERP") || !strings.Contains(headers, "LOAD") {
		t.Error(headers)
	}
}
