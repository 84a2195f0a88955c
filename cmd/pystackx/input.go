package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/pystackx/pystackx/internal/sys/terminal"
)

// withInput opens a file, or standard input for "-", and puts its name on any error.
func withInput(name string, read func(*os.File) error) (err error) {
	input := os.Stdin
	switch {
	case name != "-":
		input, err = os.Open(name)
		defer func() { _ = input.Close() }()
	case terminal.Is(input):
		return errors.New("standard input is a terminal; pipe a file into pystackx, or name it")
	default:
		name = "standard input"
	}
	if err == nil {
		err = read(input)
	}
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // only a bare PathError repeats the name
		err = pathErr.Err
	}
	if err != nil {
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
	return nil
}
