package pystackx

import (
	"cmp"
	"context"
	"time"

	"github.com/pystackx/pystackx/cpython"
	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/read/debuginfod"
	"github.com/pystackx/pystackx/internal/read/symbolize"
	"github.com/pystackx/pystackx/native/core"
	"github.com/pystackx/pystackx/report"
)

// Options say what to read. The zero value gives the stacks of all threads, with names and lines.
type Options struct {
	// Thread selects threads by id or name. The others are not touched.
	Thread string
	// MainThread selects the thread whose id is the process's, if Thread is empty.
	MainThread bool
	Detail     Detail

	// Locals adds the variables of each Python frame, and of the program's own C frames that have DWARF.
	Locals bool
	// LocalsDepth is how many containers, one inside another, are opened. Zero means [DefaultLocalsDepth].
	LocalsDepth int
	// LocalsLength is about how many characters a value gets. Zero means [DefaultLocalsLength].
	LocalsLength int
	// Tasks adds all suspended tasks and greenlets. Without it, a report has only those that a finding names.
	Tasks bool
	// ShowSecrets leaves passwords and tokens as they are. Without it, each becomes [report.Mask].
	ShowSecrets bool

	// Stop holds all the threads of a running process still at one instant.
	Stop bool
	// PythonOnly leaves out the C frames. No thread is stopped, and no ptrace call is made. It overrides Stop.
	PythonOnly bool
	// Tree adds a running process's descendants.
	Tree bool
	// Watch is for how long a running process is watched first, to learn whether each thread moves.
	Watch time.Duration

	// Helpers are functions that a crash is never blamed on, as patterns for [path.Match].
	// Packages are those in site-packages whose Python lines count as the project's own, in every
	// finding, verdict and signature.
	Helpers, Packages []string

	// Files applies to cores.
	Files Files
}

// The limits on a variable's text, where [Options] sets none.
const (
	DefaultLocalsDepth  = 3
	DefaultLocalsLength = 300
)

// Detail is how much is looked up for each frame.
type Detail int

const (
	// Usual is names for all frames, and source positions for the program's own.
	Usual = Detail(symbolize.Usual)
	// AddressesOnly is the quickest. It gives stack addresses, with no C names, waits or findings.
	AddressesOnly = Detail(symbolize.AddressesOnly)
	// Everything adds source positions in the interpreter and the system's libraries.
	Everything = Detail(symbolize.Everything)
)

// Files say where the program and libraries of a core are, if not at the paths that it records.
// A file of another build than the one that was running is never used.
type Files struct {
	// Executable is tried first for the main program.
	Executable string
	// Sysroot is a copy of the file system on which the process ran.
	Sysroot string
	// LibPaths are folders that hold libraries under their own names.
	LibPaths []string
	// Debuginfod has the URLs of servers to ask last. With none, the network is not used.
	Debuginfod []string

	// MaxSize limits, in bytes, a compressed or piped core, which is unpacked to a temporary file.
	// Zero means [core.DefaultMaxSize].
	MaxSize uint64
	// Progress, if set, is called as that goes on.
	Progress func(done, total uint64)
}

func (o *Options) inspect() inspect.Options {
	options := inspect.Options{
		Threads: capture.Selection{Name: o.Thread, Main: o.MainThread}, Detail: symbolize.Detail(o.Detail), Tasks: o.Tasks,
		Rules: owner.Rules{Helpers: o.Helpers, Packages: o.Packages}, Unstopped: o.PythonOnly,
		ShowSecrets: o.ShowSecrets,
	}
	if o.Locals {
		options.Locals = &cpython.Limits{
			Depth:  cmp.Or(max(o.LocalsDepth, 0), DefaultLocalsDepth),
			Length: cmp.Or(max(o.LocalsLength, 0), DefaultLocalsLength),
		}
	}
	return options
}

// trim passes on an error, and drops from a report what was not wanted.
func (o *Options) trim(r *report.Report, err error) (*report.Report, error) {
	if err == nil && o.PythonOnly {
		inspect.DropCFrames(r)
	}
	return r, err
}

func (f *Files) core(ctx context.Context) core.Options {
	return core.Options{
		Executable: f.Executable, Sysroot: f.Sysroot, LibPaths: f.LibPaths, MaxSize: f.MaxSize, Progress: f.Progress,
		Fetch: debuginfod.Fetcher(ctx, f.Debuginfod),
	}
}
