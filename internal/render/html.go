package render

import (
	"bufio"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/report"
)

//go:embed page.html
var page string

// HTML writes one page that needs nothing else.
func HTML(w io.Writer, reports []*report.Report, allFrames bool) error {
	before, after, _ := strings.Cut(page, "<!-- reports -->")
	h := htmlWriter{bufio.NewWriter(w), allFrames}
	h.printf("%s", before)
	for _, i := range incidentsOf(reports) {
		h.printf("<section class=\"%s\">\n<h2><b>%s</b> %s</h2>\n<dl>\n", strings.ToLower(i.label), i.label, markup(i.title))
		for _, f := range i.facts {
			if f.text != "" {
				h.printf("<dt>%s</dt><dd>%s</dd>\n", markup(f.label), markup(f.text))
			}
		}
		h.printf("</dl>\n")
		h.warnings("warning", i.report.Warnings...)
		for _, process := range i.report.Processes {
			h.process(process)
		}
		h.printf("</section>\n")
	}
	h.printf("%s", after)
	return h.out.Flush()
}

type htmlWriter struct {
	out       *bufio.Writer
	allFrames bool
}

func (h htmlWriter) printf(format string, args ...any) { fmt.Fprintf(h.out, format, args...) }

func (h htmlWriter) warnings(label string, texts ...string) {
	for _, text := range texts {
		if text != "" {
			h.printf("<p class=\"doubt\">%s: %s</p>\n", label, markup(Escape(text)))
		}
	}
}

func (h htmlWriter) process(p *report.Process) {
	command := clip(Escape(cmp.Or(strings.Join(p.Command, " "), p.Executable)), 300)
	h.printf("<h3>Process %d <span>%s</span> <small>%s</small></h3>\n", p.PID, markup(command), markup(interpreterOf(p)))
	h.warnings("warning", p.Warnings...)
	for n, g := range groupsOf(p, h.allFrames) {
		open := ""
		if n == 0 && (p.Crash != nil || p.PythonVersion != "") {
			open = " open"
		}
		h.printf("<details%s><summary><b>%s</b> %s</summary>\n", open, markup(g.title()), markup(joinPresent(", ", g.states(p.Crash)...)))
		h.stack(g[0])
	}
	for _, g := range groupTasks(p.Tasks, h.allFrames) {
		h.printf("<details><summary><b>%s</b> %s</summary>\n", markup(g.title), markup(joinPresent(", ", g.awaits, g.awaitedBy)))
		h.stack(g.stack)
	}
}

func (h htmlWriter) stack(t *report.Thread) {
	h.warnings("unsure", t.Unsure)
	h.printf("<table>\n")
	for _, r := range shownRows(t, h.allFrames) {
		h.row(r)
	}
	h.printf("</table></details>\n")
}

func (h htmlWriter) row(r row) {
	f := r.frame
	if f == nil {
		h.printf("<tr class=\"note\"><td></td><td>…</td><td colspan=\"2\">%s</td></tr>\n", markup(r.note))
		return
	}
	const room = 70
	code := []string{markup(sourceOf(f))}
	for _, local := range f.Locals {
		code = append(code, markup(labelOf(local)+Escape(local.Value)))
	}
	h.printf("<tr class=\"%s\"><td>%s</td><td>%[1]s</td><td>%[3]s</td><td>%s<code>%s</code></td></tr>\n",
		languageOf(f), addressOf(f), markup(NameOf(f)), markup(joinPresent("  ", positionOf(f, room), originOf(f))), joinPresent("<br>", code...))
}
