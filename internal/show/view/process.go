package view

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pystackx/pystackx/internal/show/table"
	"github.com/pystackx/pystackx/internal/words"
	"github.com/pystackx/pystackx/report"
)

// This file has the parts of a process's heading.

// Title is such as "Process 7 (rank 2)".
func Title(p *report.Process) string {
	rank := ""
	if p.Rank != nil {
		rank = fmt.Sprintf("(rank %d)", *p.Rank)
	}
	return words.Join(" ", fmt.Sprint("Process ", p.PID), rank, words.Escape(p.Name))
}

// Interpreter is such as "(CPython 3.12.1)".
func Interpreter(p *report.Process) string { return inBrackets(interpreterOf(p)) }

func interpreterOf(p *report.Process) string {
	if p.PythonVersion == "" {
		return ""
	}
	name := "CPython " + words.Escape(p.PythonVersion)
	if p.FreeThreaded {
		name += ", free-threaded"
	}
	return name
}

// Vitals is such as "(CPython 3.12.1, up 3d2h, 412 MB)".
func Vitals(p *report.Process) string {
	const megabyte = 1 << 20
	facts := []string{interpreterOf(p)}
	if !p.StartTime.IsZero() && p.Time.After(p.StartTime) {
		facts = append(facts, "up "+words.Duration(p.Time.Sub(p.StartTime).Seconds()))
	}
	if megabytes := (p.MemoryBytes + megabyte - 1) / megabyte; megabytes > 0 {
		facts = append(facts, words.Commas(int(megabytes))+" MB")
	}
	if p.Exiting {
		facts = append(facts, "exiting")
	}
	return inBrackets(facts...)
}

// inBrackets is empty if all the facts are.
func inBrackets(facts ...string) string {
	text := words.Join(", ", facts...)
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}

// When says where and when a process was read.
func When(p *report.Process) string {
	var host, when string
	if p.Host != "" {
		host = "on " + words.Escape(p.Host)
	}
	if !p.Time.IsZero() {
		when = p.Time.UTC().Format(time.DateTime) + " UTC"
	}
	return words.Join(", ", host, when)
}

// Command is a process's whole command line.
func Command(p *report.Process) string { return joinArguments(argumentsOf(p)) }

// ShortCommand drops directories, the program's first, before it cuts anything.
func ShortCommand(p *report.Process, room int) string {
	const mostArguments = 40
	const leastRoom = 40
	arguments := argumentsOf(p)
	arguments = slices.Clone(arguments[:min(len(arguments), mostArguments)])
	for i, argument := range arguments {
		isPath := strings.HasPrefix(argument, "/") && !strings.Contains(argument, " ")
		if isPath && (i == 0 || table.Width(joinArguments(arguments)) > room) {
			arguments[i] = path.Base(argument)
		}
	}
	return table.Clip(joinArguments(arguments), max(room, leastRoom))
}

func argumentsOf(p *report.Process) []string {
	if len(p.Command) == 0 {
		return []string{p.Executable}
	}
	return p.Command
}

func joinArguments(arguments []string) string { return words.Escape(strings.Join(arguments, " ")) }
