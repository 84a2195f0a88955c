package render

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/hang"
	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/internal/testbed/replay"
	"github.com/pystackx/pystackx/report"
)

func written(t *testing.T, format string, r *report.Report, options TextOptions) string {
	t.Helper()
	var out strings.Builder
	testbed.Check(t, Write(&out, format, []*report.Report{r}, options))
	return out.String()
}

func TestEveryFormatHasTheAnswerOfEveryScenario(t *testing.T) {
	for _, name := range replay.Names(t) {
		r := replay.Load(t, name)
		var answers []string
		for _, f := range r.Findings {
			answers = append(answers, strings.Fields(hang.About(f.Kind).Heading)[0][1:]) // a page has it in small letters
		}
		if r.Hang != nil {
			answers = append(answers, r.Hang.Signature)
		}
		if crash := r.Processes[0].Crash; crash != nil {
			answers = append(answers, crash.Signature)
		}
		for _, format := range []string{"text", "markdown", "html", "junit"} {
			text := written(t, format, r, TextOptions{Brief: true})
			for _, answer := range answers {
				if !strings.Contains(text, answer) {
					t.Errorf("%s as %s lacks %q", name, format, answer)
				}
			}
		}
	}
}

func TestBriefLeavesTheStacksOutOfEveryFormat(t *testing.T) {
	r := replay.Load(t, "crash-null-read")
	address := r.Processes[0].Crash.Frame.CFA.String()
	for _, format := range []string{"text", "markdown", "html", "junit"} {
		inWhole := strings.Contains(written(t, format, r, TextOptions{}), address)
		inBrief := strings.Contains(written(t, format, r, TextOptions{Brief: true}), address)
		if !inWhole || inBrief {
			t.Errorf("%s has the frame's row: whole %v, brief %v", format, inWhole, inBrief)
		}
	}
}

func TestAMergedReportShowsEachIncident(t *testing.T) {
	var parts []*report.Report
	var signatures []string
	for _, name := range []string{"crash-null-read", "crash-divide", "timeout-deadlock", "timeout-no-finding"} {
		part := replay.Load(t, name)
		parts = append(parts, part)
		if part.Hang != nil {
			signatures = append(signatures, part.Hang.Signature)
		} else {
			signatures = append(signatures, part.Processes[0].Crash.Signature)
		}
	}
	merged := hang.Merge(parts, owner.Rules{})
	var suites struct {
		Failures int      `xml:"failures,attr"`
		Texts    []string `xml:"testsuite>testcase>failure"`
	}
	testbed.Check(t, xml.Unmarshal([]byte(written(t, "junit", merged, TextOptions{})), &suites))
	if suites.Failures != len(parts) || len(suites.Texts) != len(parts) {
		t.Fatalf("%d failures in %d cases", suites.Failures, len(suites.Texts))
	}
	for i, text := range suites.Texts {
		inCase := slices.DeleteFunc(slices.Clone(signatures), func(s string) bool { return !strings.Contains(text, s) })
		if !slices.Equal(inCase, signatures[i:i+1]) {
			t.Errorf("case %d has the signatures %v:\n%s", i, inCase, text)
		}
	}
	for text, mark := range map[string]string{
		written(t, "markdown", merged, TextOptions{}): "\n## ",
		written(t, "html", merged, TextOptions{}):     "<h2>",
		"\n" + MarkdownSection(merged):                "\n## ",
		Annotation(merged, "/"):                       "::error ",
	} {
		if got := strings.Count(text, mark); got != len(parts) {
			t.Errorf("%d of %q in:\n%s", got, mark, text)
		}
	}
	text := written(t, "text", merged, TextOptions{})
	for _, signature := range signatures {
		if !strings.Contains(text, signature) {
			t.Errorf("the text lacks %s", signature)
		}
	}
}
