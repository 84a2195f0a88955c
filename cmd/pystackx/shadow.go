package main

import (
	"debug/elf"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/native/core"
)

// unshadow removes a command whose name is meant as an argument of the root command.
// These names were free in release 0.1, and a call that worked there keeps its meaning.
func unshadow(root *cobra.Command, args []string) {
	command, _, _ := root.Find(args)
	name := command.Name()
	if !slices.Contains([]string{"cluster", "dump", "merge", "node", "ps", "top"}, name) {
		return
	}
	// The root command says how to write "--stack-base top PID".
	isBound := name == "top" && slices.Contains(args[:slices.Index(args, name)], "--stack-base")
	if isBound || opensCore(name, args) {
		root.RemoveCommand(command)
	}
}

// opensCore reports whether the root command would take args as "FILE [EXE]", for a core of this name.
func opensCore(name string, args []string) bool {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return false
	}
	trial := newRootCommand()
	set := trial.Flags()
	if trial.ParseFlags(args) != nil || set.Arg(0) != name || set.NArg() > 2 || set.ArgsLenAtDash() > 0 {
		return false
	}
	if set.NArg() == 2 && !isProgram(set.Arg(1)) {
		return false
	}
	input, err := os.Open(name)
	if err != nil {
		return false
	}
	defer func() { _ = input.Close() }()
	file, err := core.Open(input, core.Options{})
	if err == nil {
		file.Close()
	}
	return err == nil
}

func isProgram(name string) bool {
	file, err := elf.Open(name)
	if err == nil {
		_ = file.Close()
	}
	return err == nil
}
