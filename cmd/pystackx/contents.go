package main

import (
	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/symbolize"
)

// contentFlags ask for more than the threads' stacks.
type contentFlags struct {
	locals, tasks bool
	length, depth bounded
}

func (f *contentFlags) register(command *cobra.Command) {
	f.length = bounded{value: pystackx.DefaultLocalsLength, most: 1 << 24}
	f.depth = bounded{value: pystackx.DefaultLocalsDepth, most: 100}
	set := command.Flags()
	set.BoolVarP(&f.locals, "locals", "l", false, "arguments and local variables")
	set.Var(&f.length, "locals-length", "cut a value after about `N` characters")
	set.Var(&f.depth, "locals-depth", "open containers `N` levels deep")
	set.BoolVar(&f.tasks, "tasks", false, "suspended asyncio tasks and greenlets too")
}

func (f *contentFlags) wantsLocals() bool { return f.locals || f.length.given || f.depth.given }

// options returns the part of a dump's options that these flags decide.
func (f *contentFlags) options() pystackx.Options {
	return pystackx.Options{Tasks: f.tasks, Locals: f.wantsLocals(), LocalsDepth: f.depth.value, LocalsLength: f.length.value}
}

// forRun is for the supervisor, which inspects processes that it already traces.
func (f *contentFlags) forRun(detail pystackx.Detail) inspect.Options {
	options := inspect.Options{Detail: symbolize.Detail(detail), Tasks: f.tasks}
	if f.wantsLocals() {
		options.Locals = &cpython.Limits{Depth: f.depth.value, Length: f.length.value}
	}
	return options
}
