// Package top is the live view: it samples, dumps now and then for waits and findings, and shows both.
package top

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/flow/record"
	"github.com/pystackx/pystackx/internal/show/profile"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/report"
)

// Options say what to show, and where.
type Options struct {
	record.Options
	PID int
	// Command is set for one that was just started.
	Command []string
	// Interactive is false if there is no terminal, and tables are printed.
	Interactive, Colour bool
	// Save writes a profile, and says where.
	Save func(*profile.Profile) (string, error)
}

// An update is the news of one interval. Its report is nil if there was no dump.
type update struct {
	record.Window
	report   *report.Report
	warnings []string
}

// An ending says why no more updates will come.
type ending string

// Run shows a process until the user has had enough. signals must be the options' own. The result has all that was shown.
func Run(o Options, signals chan os.Signal) (result record.Result, err error) {
	m := newModel(o)
	updates := make(chan update)
	go func() {
		defer close(updates)
		// A panic here would leave the terminal as it is.
		problem := work.Guard(func() { result, err = feed(o, updates) })
		err = cmp.Or(problem, err)
	}()
	first, started := <-updates
	if !started {
		return result, cmp.Or(err, errors.New("it ended before a sample could be taken"))
	}
	m.add(first)
	var shown error
	if o.Interactive {
		shown = interact(m, updates, signals, func() (ending, bool) { return endingOf(o, result), result.Signal == nil && err == nil })
	} else {
		shown = printTables(m, updates, os.Stdout)
	}
	select {
	case signals <- syscall.SIGTERM:
	default: // it has enough of them to end
	}
	for range updates {
	}
	result.Profile, result.Warnings = m.seen(), append(result.Warnings, m.warnings...)
	return result, cmp.Or(err, shown)
}

func endingOf(o Options, result record.Result) ending {
	if o.Duration > 0 && result.Profile != nil && result.Duration >= o.Duration {
		return "time is up"
	}
	return "the process has ended"
}

// feed dumps on the sampler's own thread, between two samples, since a thread can have only one tracer.
func feed(o Options, updates chan<- update) (record.Result, error) {
	var warnings []string
	dumping := work.Pace{Ratio: 9}
	o.Idle = true // both clocks are kept, so that the user can switch
	o.Warn = func(warning string) { warnings = append(warnings, warning) }
	o.Progress = func(time.Duration, profile.Tally) {}
	o.Live = func(window record.Window) {
		next := update{Window: window, warnings: warnings}
		warnings = nil
		if !window.Last {
			dumping.Do(func() { next.report = dump(o) })
		}
		updates <- next
	}
	recorder, err := record.New(o.Options)
	if err != nil {
		return record.Result{}, err
	}
	return recorder.Record(o.PID, o.Command)
}

// dump gives nil if it fails, as the recorder will say why.
func dump(o Options) *report.Report {
	options := inspect.Options{SomeTasks: true, Unstopped: o.PythonOnly, ShowSecrets: o.ShowSecrets}
	r, _ := inspect.Running(context.Background(), inspect.Scope{PIDs: []int{o.PID}, Tree: o.Tree}, options)
	if r != nil && (o.PythonOnly || o.HideNative) {
		inspect.DropCFrames(r)
	}
	return r
}

// interact calls ended once there are no more updates, to learn whether the last picture is to stay.
func interact(m *model, updates <-chan update, signals <-chan os.Signal, ended func() (ending, bool)) error {
	program := tea.NewProgram(m, tea.WithoutSignalHandler(), tea.WithFPS(30))
	left := make(chan struct{})
	defer close(left)
	go func() {
		defer program.Quit()
		for next := range updates {
			program.Send(next)
		}
		why, stays := ended()
		for program.Send(why); stays; {
			select {
			case <-left:
				return
			case signal := <-signals:
				stays = signal == syscall.SIGTSTP
				if stays {
					_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
				}
			}
		}
	}()
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("cannot use the terminal: %w", err)
	}
	return nil
}

func printTables(m *model, updates <-chan update, out io.Writer) error {
	for {
		if _, err := fmt.Fprintln(out, m.plainTable()); err != nil {
			return err
		}
		next, more := <-updates
		if !more {
			return nil
		}
		m.add(next)
	}
}
