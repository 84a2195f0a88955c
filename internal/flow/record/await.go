package record

import (
	"errors"
	"time"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/sys/procfs"
)

// AwaitPython fails, as py-spy does, if no interpreter that can be read turns up soon.
// isCommand says that we have just started the process.
func (o *Options) AwaitPython(pid int, isCommand bool) error {
	const interval = 10 * time.Millisecond
	// A process that was named may still be in exec. A command may first run a script, such as a pyenv shim.
	patience := 500 * time.Millisecond
	if isCommand || o.Tree {
		patience = 3 * time.Second
	}
	deadline := time.Now().Add(patience)
	for {
		lastTry := time.Now().After(deadline) || len(o.Signals) > 0
		err := inspect.RequireInterpreter(pid, o.Tree)
		if err == nil {
			return nil
		}
		ended := !procfs.Alive(pid)
		if ended && isCommand {
			return errors.New("the command ended before a Python interpreter could be read in it")
		}
		if ended || lastTry {
			return err
		}
		time.Sleep(interval)
	}
}
