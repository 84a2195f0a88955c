package render

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// Annotation returns the workflow command with which GitHub Actions marks the line
// that led to a crash or hang. It is empty for any other report.
func Annotation(r *report.Report, workspace string) string {
	i := view.Incidents([]*report.Report{r})[0]
	if !i.Failed() {
		return ""
	}
	message := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	place := ""
	if i.Frame != nil {
		file := i.Frame.File
		if inside, err := filepath.Rel(workspace, file); err == nil && filepath.IsLocal(inside) {
			file = inside
		}
		place = fmt.Sprintf("file=%s,line=%d,", property.Replace(view.Escape(file)), i.Frame.Line)
	}
	var lines []string
	for _, f := range i.Facts {
		if f.Text != "" {
			lines = append(lines, strings.TrimPrefix(f.Label+": "+f.Text, ": "))
		}
	}
	return fmt.Sprintf("::error %stitle=%s::%s\n", place, property.Replace(i.Label+": "+i.Title),
		message.Replace(strings.Join(lines, "\n")))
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
