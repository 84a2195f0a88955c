package archive

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/show/render"
)

func TestSeveralReportsInAFile(t *testing.T) {
	const line = `{"schema":1,"processes":[]}`
	const indented = "{\r\n  \"schema\": 1,\r\n  \"processes\": []\r\n}\r\n"
	for _, c := range []struct {
		text                string
		reports, otherLines int
		problem             string
	}{
		{line + "\n" + line + "\n", 2, 0, ""},
		{line + line, 2, 0, ""},
		{"\ufeff" + indented + "\ufeff" + indented, 2, 0, ""},
		{`{"processes":[],"schema":1} {"processes":[],"schema":1}`, 2, 0, ""},
		{"\n" + line + "\n\npystackx: saved a.json\n::error::x\n" + indented, 2, 0, ""},
		{"12 passed\n{\"level\": 1}\n{ cut\n" + line + "\nAborted\n", 1, 4, ""},
		{line + "\n" + line[:20], 0, 0, "line 2: unexpected end"},
		{line + "\n" + line[:12] + "\n" + line, 0, 0, "line 3"},
		{line + "\n" + `{"schema":2}`, 0, 0, "upgrade"},
		{line + "\n" + `{"schema":1,"groups":[]}`, 0, 0, `no "processes"`},
		{"\n\nonly a log\n", 0, 0, "line 3"},
	} {
		for _, load := range []func(io.Reader) (Contents, error){Load, LoadVerdicts} {
			got, err := load(strings.NewReader(c.text))
			if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("%q: %v, want %q", c.text, err, c.problem)
			}
			if c.problem == "" && (len(got.Reports) != c.reports || got.OtherLines != c.otherLines) {
				t.Errorf("%q: %+v", c.text, got)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add([]byte(`{"schema":1,"hang":{"stuck":[{"python_frame":{"kind":"python"}}]},"processes":[{"crash":{"cycle":["f"],"frame":{"pc":"0x0"}},` +
		`"threads":[{"frames":[{"kind":"native","gap":true,"cfa":"0x10"},{"kind":"python","file":"/pluggy/a.py"}]}]}]}`))
	f.Add([]byte("log\n{\"schema\":1,\"processes\":[]}\npystackx: saved\n{\n \"schema\":1,\"processes\":[]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = LoadVerdicts(bytes.NewReader(data))
		_ = isForeignText("any.json", data)
		contents, err := Load(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, format := range render.Formats() {
			if err := render.Write(io.Discard, format, contents.Reports, render.TextOptions{}); err != nil {
				t.Error(err)
			}
		}
	})
}

func TestNoCutReportPassesAsForeign(t *testing.T) {
	for _, whole := range []string{
		`{"schema":1,"version":"0.2.0","processes":[{"pid":7}]}`,
		"{\r\n  \"schema\": 1,\r\n  \"processes\": [\r\n    {}\r\n  ]\r\n}",
		`{"findings":[],"processes":[{"pid":7}],"schema":1}`,
	} {
		for size := range len(whole) + 1 {
			if isForeignText("any.json", []byte(whole[:size])) {
				t.Errorf("%q", whole[:size])
			}
		}
	}
}
