package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/pystackx/pystackx/internal/show/redact"
	"github.com/pystackx/pystackx/internal/words"
)

const (
	exitFailure   = 1
	exitWrongCall = 2
)

// A failure is an error in doing what was asked. Any other error is in the asking.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks an error as a failure, and returns nil for nil.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// failedFor returns a failure with one line for each reason.
func failedFor(reasons ...string) error {
	var causes []error
	for _, reason := range reasons {
		causes = append(causes, errors.New(reason))
	}
	return failed(errors.Join(causes...))
}

// causes undoes errors.Join, as each cause gets a line.
func (f failure) causes() []error {
	if joined, ok := f.error.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return []error{f.error}
}

// An exitStatus ends the program with nothing more to say.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// say writes a line to standard error. It always masks, as an error may repeat an argument before any flag has been understood.
func say(format string, args ...any) {
	text := learnOwnSecrets(redact.New()).Text(fmt.Sprintf(format, args...))
	fmt.Fprintln(os.Stderr, "pystackx:", words.Escape(text))
}

func warnOf(warnings ...string) {
	for _, warning := range warnings {
		say("warning: %s", warning)
	}
}
