package main

import (
	"fmt"
	"strconv"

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

// forRun is for the supervisor, which inspects processes that it already traces.
func (f *contentFlags) forRun(detail pystackx.Detail) inspect.Options {
	options := inspect.Options{Detail: symbolize.Detail(detail), Tasks: f.tasks}
	if f.wantsLocals() {
		options.Locals = &cpython.Limits{Depth: f.depth.value, Length: f.length.value}
	}
	return options
}

// bounded is a flag for a number from 1 up to a limit.
type bounded struct {
	value, most int
	given       bool
}

func (b *bounded) Type() string   { return "int" }
func (b *bounded) String() string { return strconv.Itoa(b.value) }

func (b *bounded) Set(text string) error {
	value, err := strconv.Atoi(text)
	if err != nil || value < 1 || value > b.most {
		return fmt.Errorf("write a number from 1 to %d", b.most)
	}
	b.value = value
	b.given = true
	return nil
}
