package render

import (
	"bytes"
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	gfm "github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

func TestJSONIsWhatEncodingJSONGives(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawReport(t)
		want := string(newEncoder().encode(r)) + "\n"
		var got bytes.Buffer
		if err := JSON(&got, r); err != nil || got.String() != want {
			t.Fatalf("%v\n%s\n%s", err, &got, want)
		}
	})
}

func TestTargetTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		r := drawReport(t)
		options := TextOptions{Width: rapid.SampledFrom([]int{0, 1, 80}).Draw(t, "width"), AllFrames: rapid.Bool().Draw(t, "all")}
		if Text(&out, r, options) != nil || JSON(&out, r) != nil || !utf8.Valid(out.Bytes()) || strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && words.IsUnsafe(r) }) {
			t.Fatalf("%q", &out)
		}
	})
}

func TestTargetTextStaysTextInMarkup(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := drawReport(t)
		incidents := len(view.Incidents([]*report.Report{r}))
		written := func(format string) string {
			var out strings.Builder
			if err := Write(&out, format, []*report.Report{r}, TextOptions{}); err != nil {
				t.Fatal(err)
			}
			return out.String()
		}
		var suites struct {
			Cases []struct{} `xml:"testsuite>testcase"`
		}
		if err := xml.Unmarshal([]byte(written("junit")), &suites); err != nil || len(suites.Cases) != incidents {
			t.Fatal(err, written("junit"))
		}
		if page := written("html"); strings.Contains(page, "<img") || strings.Count(page, "</script>") != 1 {
			t.Fatal(page)
		}
		// goldmark stands for GitHub's renderer, here with raw HTML let through.
		var rendered bytes.Buffer
		if err := goldmark.New(goldmark.WithExtensions(gfm.Table), goldmark.WithRendererOptions(html.WithUnsafe())).Convert([]byte(written("markdown")), &rendered); err != nil ||
			strings.Contains(rendered.String(), "<img") || strings.Contains(rendered.String(), "<em>") {
			t.Fatal(err, rendered.String())
		}
		annotations := Annotation(r, "/")
		log := WithoutWorkflowCommands(written("text")) + regexp.MustCompile(`(?m)^::error `).ReplaceAllString(annotations, "error ")
		if regexp.MustCompile(`(?m)^\s*::|\r`).MatchString(log) || strings.Count(annotations, "\n") > incidents {
			t.Fatal(log)
		}
	})
}
