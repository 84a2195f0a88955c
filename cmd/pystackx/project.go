package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/flow/archive"
)

// projectFlags say what a verdict should know of a project's own code.
type projectFlags struct{ helpers, packages []string }

func (f *projectFlags) register(command *cobra.Command) {
	command.Flags().StringSliceVar(&f.helpers, "helper", nil, "never blame the functions that match `PATTERN`")
	command.Flags().StringSliceVar(&f.packages, "package", nil, "the installed package `NAME` is the project's own")
}

// rules adds the flags to the table in pyproject.toml. A fault in that file is only a warning, since it may have nothing
// to do with us.
func (f *projectFlags) rules() (diagnose.Rules, error) {
	var rules diagnose.Rules
	if name := findProjectFile(); name != "" {
		err := withInput(name, func(input *os.File) (err error) {
			rules, err = readProjectTable(input)
			return err
		})
		if err != nil {
			complain(fmt.Errorf("warning: %w; its [tool.pystackx] is not used", err))
			rules = diagnose.Rules{}
		}
	}
	rules.Helpers, rules.Packages = slices.Concat(rules.Helpers, f.helpers), slices.Concat(rules.Packages, f.packages)
	return rules, checkPatterns(f.helpers)
}

func checkPatterns(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the helper %q is not a pattern such as mylib::fail_*", pattern)
		}
	}
	return nil
}

// findProjectFile returns the nearest, from the working directory upward.
func findProjectFile() string {
	dir, err := os.Getwd()
	for ; err == nil; dir = filepath.Dir(dir) {
		name := filepath.Join(dir, "pyproject.toml")
		if stat, err := os.Stat(name); err == nil && stat.Mode().IsRegular() {
			return name
		}
		if dir == "/" {
			break
		}
	}
	return ""
}

func readProjectTable(input *os.File) (diagnose.Rules, error) {
	text, err := archive.ReadText(input)
	if err != nil || !bytes.Contains(text, []byte("pystackx")) {
		return diagnose.Rules{}, err
	}
	var file struct {
		Tool struct{ Pystackx diagnose.Rules }
	}
	found, err := toml.Decode(string(text), &file)
	for _, key := range found.Undecoded() {
		if len(key) == 3 && key[0] == "tool" && key[1] == "pystackx" {
			err = errors.Join(err, fmt.Errorf(`%q is not "helpers" or "packages"`, key[2]))
		}
	}
	return file.Tool.Pystackx, errors.Join(err, checkPatterns(file.Tool.Pystackx.Helpers))
}
