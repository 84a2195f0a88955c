package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/internal/flow/inspect"
)

func (f *dumpFlags) printBound(read reader) error {
	switch {
	case f.stackBase != "eval" && f.stackBase != "top":
		return fmt.Errorf("--stack-base is eval or top, not %q", f.stackBase)
	case f.format != "text":
		return errors.New("--stack-base prints only an address; without it, --json has stack_base and stack_top for every thread")
	}
	r, err := read(pystackx.Options{Thread: f.thread, MainThread: true, Detail: pystackx.AddressesOnly, Stop: f.stop})
	if err != nil {
		return failure{err}
	}
	bound, err := inspect.StackBound(r.Processes[0], f.stackBase == "top")
	if err != nil {
		return failure{err}
	}
	_, err = fmt.Println(bound)
	return failed(err)
}

// explainStackBaseTop is for the errors in the flags of "top", which "--stack-base top PID" calls by mistake.
func explainStackBaseTop(_ *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedName() == "stack-base" {
		return errors.New("write --stack-base=top, with the equals sign")
	}
	return err
}
