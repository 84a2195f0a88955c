package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// markup escapes for XML and HTML what Escape has already made safe for a terminal.
// The standard library's encoders would slow the start of every run.
func markup(text string) string {
	for _, pair := range [][2]string{{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {`"`, "&quot;"}, {"'", "&#39;"}} {
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// JUnit writes one test case for each report, failed if it is of a crash or a hang.
func JUnit(w io.Writer, reports []*report.Report, allFrames bool) error {
	incidents, failures := incidentsOf(reports), 0
	for _, i := range incidents {
		if i.failed() {
			failures++
		}
	}
	out := bufio.NewWriter(w)
	counts := fmt.Sprintf(`name="pystackx" tests="%d" failures="%d" errors="0"`, len(incidents), failures)
	fmt.Fprintf(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n<testsuite %s>\n", counts, counts)
	for _, i := range incidents {
		fmt.Fprintf(out, `<testcase classname="pystackx.%s" name="%s"`, strings.ToLower(i.label), markup(cmp.Or(i.test, i.title)))
		if i.frame != nil {
			fmt.Fprintf(out, ` file="%s" line="%d"`, markup(Escape(i.frame.File)), i.frame.Line)
		}
		if text := markup(i.text(allFrames)); i.failed() {
			fmt.Fprintf(out, ">\n<failure type=\"%s\" message=\"%s\">%s</failure>\n</testcase>\n", markup(i.kind), markup(i.title), text)
		} else {
			fmt.Fprintf(out, ">\n<system-out>%s</system-out>\n</testcase>\n", text)
		}
	}
	fmt.Fprint(out, "</testsuite>\n</testsuites>\n")
	return out.Flush()
}
