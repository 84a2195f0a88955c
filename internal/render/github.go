package render

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pystackx/pystackx/report"
)

// Annotation returns the workflow command with which GitHub Actions marks the line
// that led to a crash or hang. It is empty for any other report.
func Annotation(r *report.Report, workspace string) string {
	i := incidentsOf([]*report.Report{r})[0]
	if !i.failed() {
		return ""
	}
	message := strings.NewReplacer("%", "%25", "\n", "%0A")
	property := strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	place := ""
	if i.frame != nil {
		file := i.frame.File
		if inside, err := filepath.Rel(workspace, file); err == nil && filepath.IsLocal(inside) {
			file = inside
		}
		place = fmt.Sprintf("file=%s,line=%d,", property.Replace(Escape(file)), i.frame.Line)
	}
	var lines []string
	for _, f := range i.facts {
		if f.text != "" {
			lines = append(lines, strings.TrimPrefix(f.label+": "+f.text, ": "))
		}
	}
	return fmt.Sprintf("::error %stitle=%s::%s\n", place, property.Replace(i.label+": "+i.title), message.Replace(strings.Join(lines, "\n")))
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
