package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/sys/terminal"
	"github.com/pystackx/pystackx/report"
)

// outputFlags are shared by the commands that print a report.
type outputFlags struct {
	secretFlags
	formats   []string
	format    string
	json      bool
	allFrames bool
	brief     bool
}

func (f *outputFlags) register(command *cobra.Command) {
	f.registerFormats(command, render.Formats()...)
	command.Flags().BoolVarP(&f.allFrames, "all-frames", "a", false, "hide and fold nothing")
	command.Flags().BoolVar(&f.brief, "brief", false, "the findings and the summary, with no stacks")
}

func (f *outputFlags) registerFormats(command *cobra.Command, formats ...string) {
	f.formats = formats
	f.registerRedact(command)
	command.Flags().StringVar(&f.format, "format", "", "`FORMAT`: "+strings.Join(formats, ", "))
	command.Flags().BoolVar(&f.json, "json", false, "short for --format json")
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlags) check(command *cobra.Command) error {
	if f.json && command.Flags().Changed("format") && f.format != "json" {
		return errors.New("--json contradicts --format " + f.format)
	}
	if f.json {
		f.format = "json"
	}
	f.format = cmp.Or(f.format, "text")
	if !slices.Contains(f.formats, f.format) {
		return fmt.Errorf("--format is one of %s, not %q", strings.Join(f.formats, ", "), f.format)
	}
	return nil
}

func detailFor(allFrames bool) pystackx.Detail {
	if allFrames {
		return pystackx.Everything
	}
	return pystackx.Usual
}

// display returns how every command shows a report on a stream.
func (f *outputFlags) display(stream *os.File) render.TextOptions {
	options := textOptionsFor(stream)
	options.AllFrames = f.allFrames
	options.Brief = f.brief
	return options
}

func (f *outputFlags) print(reports ...*report.Report) error {
	return failedToWrite("the report", render.Write(os.Stdout, f.format, reports, f.display(os.Stdout)))
}

// failedToWrite returns nil for nil.
func failedToWrite(what string, err error) error {
	if err == nil {
		return nil
	}
	return failure{fmt.Errorf("cannot write %s: %w", what, err)}
}

func textOptionsFor(stream *os.File) render.TextOptions {
	columns, rows := terminal.Size(stream)
	wantsColour := os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return render.TextOptions{Width: columns, Height: rows, Colour: columns > 0 && wantsColour}
}
