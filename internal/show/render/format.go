// Package render writes reports for people and for programs. Package view has decided what they show.
package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Formats lists the values of --format.
func Formats() []string { return []string{"text", "json", "markdown", "html", "junit"} }

// Write writes reports in one of the Formats. JSON is one document for each.
func Write(w io.Writer, format string, reports []*report.Report, options TextOptions) (err error) {
	switch format {
	case "markdown":
		return Markdown(w, reports, options.AllFrames)
	case "html":
		return HTML(w, reports, options.AllFrames)
	case "junit":
		return JUnit(w, reports, options.AllFrames)
	}
	for i := 0; i < len(reports) && err == nil; i++ {
		switch {
		case format == "text":
			if i > 0 {
				_, _ = fmt.Fprintln(w) // the next write meets the same failure
			}
			err = Text(w, reports[i], options)
		case options.Width > 0:
			err = IndentedJSON(w, reports[i])
		default:
			err = JSON(w, reports[i])
		}
	}
	return err
}

// textOf is the text that the other formats quote.
func textOf(i *view.Incident, allFrames bool) string {
	var text strings.Builder
	_ = Text(&text, i.Report, TextOptions{AllFrames: allFrames}) // a Builder cannot fail
	return text.String()
}
