package render

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

type junitCounts struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
}

type junitSuites struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suite struct {
		junitCounts
		Cases []junitCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitCase struct {
	Class   string     `xml:"classname,attr"`
	Name    string     `xml:"name,attr"`
	File    string     `xml:"file,attr,omitempty"`
	Line    int        `xml:"line,attr,omitempty"`
	Failure *junitText `xml:"failure"`
	Output  *junitText `xml:"system-out"`
}

type junitText struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr,omitempty"`
	// As character data, each line break would be written as a number.
	Text string `xml:",cdata"`
}

// JUnit writes one test case for each report, failed if it is of a crash or a hang.
func JUnit(w io.Writer, reports []*report.Report, allFrames bool) error {
	suites := junitSuites{junitCounts: junitCounts{Name: "pystackx", Tests: len(reports)}}
	taken := map[string]int{}
	for _, i := range view.Incidents(reports) {
		c := junitCase{Class: "pystackx." + strings.ToLower(i.Label), Name: uniqueName(&i, taken)}
		if i.Frame != nil {
			c.File = view.Escape(i.Frame.File)
			c.Line = i.Frame.Line
		}
		if i.Failed() {
			c.Failure = &junitText{Type: i.Kind, Message: i.Title, Text: textOf(&i, allFrames)}
			suites.Failures++
		} else {
			c.Output = &junitText{Text: textOf(&i, allFrames)}
		}
		suites.Suite.Cases = append(suites.Suite.Cases, c)
	}
	suites.Suite.junitCounts = suites.junitCounts
	document, err := xml.MarshalIndent(suites, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, document)
	}
	return err
}

// uniqueName is needed because GitLab keeps only the first case of a name. taken counts the uses of each.
func uniqueName(i *view.Incident, taken map[string]int) string {
	name := cmp.Or(i.Test, i.Title)
	if taken[name] > 0 && i.Signature != "" {
		name += " [" + i.Signature + "]"
	}
	for stem := name; taken[name] > 0; {
		taken[stem]++
		name = fmt.Sprintf("%s (%d)", stem, taken[stem])
	}
	taken[name]++
	return name
}
