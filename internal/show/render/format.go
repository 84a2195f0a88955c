// Package render writes reports for people and for programs. Package view has decided what they show, and package
// table how it is aligned and coloured.
//
// It only reads a report, and writes only to the writer that it is given. Begin at [Write], and then [Text], which the
// other formats quote.
package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Formats lists the values of --format.
func Formats() []string { return []string{"text", "json", "markdown", "html", "junit"} }

// Write writes reports in one of the [Formats]. JSON is one document for each report.
func Write(w io.Writer, format string, reports []*report.Report, options TextOptions) error {
	switch format {
	case "text":
		return writeTexts(w, reports, options)
	case "markdown":
		return writeMarkdown(w, reports, options)
	case "html":
		return writeHTML(w, reports, options)
	case "junit":
		return writeJUnit(w, reports, options)
	}
	return writeJSONs(w, reports, options)
}

func writeTexts(w io.Writer, reports []*report.Report, options TextOptions) error {
	for i, r := range reports {
		if i > 0 {
			_, _ = fmt.Fprintln(w) // the next write meets the same failure
		}
		if err := Text(w, r, options); err != nil {
			return err
		}
	}
	return nil
}

// writeJSONs indents only on a terminal.
func writeJSONs(w io.Writer, reports []*report.Report, options TextOptions) (err error) {
	for _, r := range reports {
		if options.Width > 0 {
			err = IndentedJSON(w, r)
		} else {
			err = JSON(w, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// quotedText is the text that another format quotes. It has no colour and is not wrapped, wherever that format goes.
func quotedText(r *report.Report, options TextOptions) string {
	var text strings.Builder
	_ = Text(&text, r, TextOptions{AllFrames: options.AllFrames, Brief: options.Brief}) // a Builder cannot fail
	return text.String()
}
