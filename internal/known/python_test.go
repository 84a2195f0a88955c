package known

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestIsOwn(t *testing.T) {
	const installed = "/venv/lib/python3.12/site-packages/shop/cart.py"
	for name, test := range map[string]struct {
		site report.Site
		want bool
	}{
		"a script":                {report.Site{Kind: report.Python, File: "/srv/app.py"}, true},
		"an installed package":    {report.Site{Kind: report.Python, File: installed}, false},
		"the same, under a rule":  {report.Site{Kind: report.Python, File: installed, Origin: report.FromProject}, true},
		"the standard library":    {report.Site{Kind: report.Python, File: "/usr/lib/python3.12/queue.py"}, false},
		"a launcher":              {report.Site{Kind: report.Python, File: "/venv/bin/shop", Function: "<module>"}, false},
		"a checkout of pytest":    {report.Site{Kind: report.Python, File: "/src/_pytest/main.py"}, false},
		"C code with source text": {report.Site{Kind: report.Native, File: "/srv/fast.c"}, false},
	} {
		if got := IsOwn(&test.site); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
