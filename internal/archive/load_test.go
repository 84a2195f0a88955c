package archive

import (
	"bytes"
	"io"
	"testing"

	"github.com/pystackx/pystackx/internal/render"
	"github.com/pystackx/pystackx/internal/report"
)

func FuzzLoad(f *testing.F) {
	f.Add([]byte(`{"schema":1,"hang":{"stuck":[{"python_frame":{"kind":"python"}}]},"processes":[{"crash":{"cycle":["f"],"frame":{"pc":"0x0"}},` +
		`"threads":[{"frames":[{"kind":"native","gap":true,"cfa":"0x10"},{"kind":"python","file":"/pluggy/a.py"}]}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = LoadVerdicts(bytes.NewReader(data))
		r, err := Load(bytes.NewReader(data))
		if err != nil {
			return
		}
		for _, format := range render.Formats() {
			if err := render.Write(io.Discard, format, []*report.Report{r}, render.TextOptions{}); err != nil {
				t.Error(err)
			}
		}
	})
}
