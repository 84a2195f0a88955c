package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/show/render"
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

func (f *outputFlags) detail() pystackx.Detail {
	if f.allFrames {
		return pystackx.Everything
	}
	return pystackx.Usual
}

func (f *outputFlags) print(reports ...*report.Report) error {
	options := textOptionsFor(os.Stdout)
	options.AllFrames = f.allFrames
	options.Brief = f.brief
	if err := render.Write(os.Stdout, f.format, reports, options); err != nil {
		return failure{fmt.Errorf("cannot write the report: %w", err)}
	}
	return nil
}

// textOptionsFor asks the kernel about the terminal, never the terminal itself, which may not answer.
func textOptionsFor(out *os.File) render.TextOptions {
	size, err := unix.IoctlGetWinsize(int(out.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return render.TextOptions{}
	}
	options := render.TextOptions{Width: int(size.Col), Height: int(size.Row), Colour: os.Getenv("NO_COLOR") == "" &&
		os.Getenv("TERM") != "dumb"}
	if options.Width == 0 {
		options.Width = 80
	}
	return options
}
