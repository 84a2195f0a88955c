package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/inspect"
	"github.com/pystackx/pystackx/internal/render"
	"github.com/pystackx/pystackx/internal/report"
)

// outputFlags are shared by the commands that print a report.
type outputFlags struct {
	format    string
	json      bool
	allFrames bool
}

func (f *outputFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.format, "format", "text", "print as `text|json`")
	set.BoolVar(&f.json, "json", false, "short for --format json")
	set.BoolVarP(&f.allFrames, "all-frames", "a", false, "hide and fold nothing; find all C source lines")
	_ = command.RegisterFlagCompletionFunc("format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (f *outputFlags) check(command *cobra.Command) error {
	if f.json && command.Flags().Changed("format") && f.format != "json" {
		return errors.New("--json contradicts --format " + f.format)
	}
	if f.json {
		f.format = "json"
	}
	if f.format != "text" && f.format != "json" {
		return fmt.Errorf("--format is text or json, not %q", f.format)
	}
	return nil
}

func (f *outputFlags) detail() inspect.Detail {
	if f.allFrames {
		return inspect.Everything
	}
	return inspect.Usual
}

func (f *outputFlags) print(r *report.Report) (err error) {
	options := textOptionsFor(os.Stdout)
	switch options.AllFrames = f.allFrames; {
	case f.format == "text":
		err = render.Text(os.Stdout, r, options)
	case options.Width > 0:
		err = render.IndentedJSON(os.Stdout, r)
	default:
		err = render.JSON(os.Stdout, r)
	}
	if err != nil {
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
	options := render.TextOptions{Width: int(size.Col), Colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	if options.Width == 0 {
		options.Width = 80
	}
	return options
}
