package main

import (
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/show/view"
	"github.com/pystackx/pystackx/report"
)

// A runSink sends reports everywhere that they are wanted. Standard error comes
// first, and no failure to write changes the exit status.
type runSink struct {
	outputFlags
	folder *archive.Folder
	// masker serves the whole run, as one process may repeat the secret of another.
	masker *redact.Masker
	// saved counts the reports in the folder, and summarised those in its summaries.
	saved, summarised int
	// announced has the summaries whose unusual names have been told.
	announced []archive.Summary
}

func onGitHub() bool { return os.Getenv("GITHUB_ACTIONS") == "true" }

func (s *runSink) write(text string) {
	if onGitHub() {
		text = render.WithoutWorkflowCommands(text)
	}
	_, _ = os.Stderr.WriteString(text)
}

func (s *runSink) note(text string) { s.write("pystackx: " + view.Escape(s.masker.Text(text)) + "\n") }

func (s *runSink) report(r *report.Report) {
	s.masker.Mask(r)
	var text strings.Builder
	text.WriteString("\n") // the command may be in mid-line
	options := textOptionsFor(os.Stderr)
	options.AllFrames = s.allFrames
	_ = render.Write(&text, s.format, []*report.Report{r}, options)
	s.write(text.String() + "\n")
	if onGitHub() {
		_, _ = os.Stderr.WriteString(render.Annotation(r, os.Getenv("GITHUB_WORKSPACE")))
		if err := appendStepSummary(r); err != nil {
			s.note("cannot write the step summary: " + err.Error())
		}
	}
	if s.folder == nil {
		return
	}
	path, err := s.folder.Save(r)
	if err != nil {
		s.note(err.Error())
		return
	}
	s.note("saved " + path)
	// After a hang we may be killed at any moment. A flood of crashes must not be summarised each time.
	s.saved++
	if r.Hang != nil || s.saved >= 2*s.summarised {
		s.summarise()
	}
}

// summarise writes even if no report is new, since the command may have put its own results in a summary's place.
func (s *runSink) summarise() {
	if s.saved == 0 {
		return
	}
	written, err := s.folder.Summarise(s.allFrames, s.masker)
	if err != nil {
		s.note(err.Error())
	}
	for _, summary := range written {
		if summary.Path != summary.Usual && !slices.Contains(s.announced, summary) {
			s.announced = append(s.announced, summary)
			s.note("left " + summary.Usual + " alone, as it is not pystackx's own; the summary is in " + summary.Path)
		}
	}
	s.summarised = s.saved
}

func appendStepSummary(r *report.Report) error {
	const largestSummary = 1 << 20 // GitHub drops the whole of a larger one
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	text := render.MarkdownSection(r)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if stat, err := file.Stat(); err == nil && stat.Size()+int64(len(text)) > largestSummary {
		return errors.New("it would pass GitHub's limit of 1 MB")
	}
	_, err = file.WriteString(text)
	return err
}
