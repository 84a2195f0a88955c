package render

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// Annotation returns a workflow command for each crash or hang of a report, with which GitHub Actions marks the line
// that led there. It is empty for any other report.
func Annotation(r *report.Report, workspace string) string {
	var commands strings.Builder
	for _, incident := range view.Incidents([]*report.Report{r}) {
		if incident.Failed() {
			commands.WriteString(errorCommand(&incident, workspace))
		}
	}
	return commands.String()
}

func errorCommand(incident *view.Incident, workspace string) string {
	asMessage := strings.NewReplacer("%", "%25", "\n", "%0A")
	asProperty := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	place := ""
	if f := incident.Frame; f != nil {
		file := words.Escape(relativeTo(workspace, f.File))
		place = fmt.Sprintf("file=%s,line=%d,", asProperty.Replace(file), f.Line)
	}
	var lines []string
	for _, fact := range incident.Facts {
		if fact.Text != "" {
			lines = append(lines, words.Join(": ", fact.Label, fact.Text))
		}
	}
	title := asProperty.Replace(incident.Label + ": " + incident.Title)
	message := asMessage.Replace(strings.Join(lines, "\n"))
	return fmt.Sprintf("::error %stitle=%s::%s\n", place, title, message)
}

// relativeTo leaves a file that is outside the folder as it is.
func relativeTo(folder, file string) string {
	inside, err := filepath.Rel(folder, file)
	if err != nil || !filepath.IsLocal(inside) {
		return file
	}
	return inside
}

// WithoutWorkflowCommands keeps GitHub Actions from obeying a line of a target's text.
func WithoutWorkflowCommands(text string) string {
	var safe strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(text, "##[", `#\x23[`)) {
		if strings.HasPrefix(strings.TrimSpace(line), "::") {
			line = strings.Replace(line, "::", `\x3a:`, 1)
		}
		safe.WriteString(line)
	}
	return safe.String()
}
