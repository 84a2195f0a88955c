package pystackx

import (
	"context"
	"fmt"
	"os"

	"github.com/pystackx/pystackx/internal/flow/inspect"
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/native/live"
	"github.com/pystackx/pystackx/report"
)

// Test for these with errors.Is. The error's own text names the cause and the remedy.
var (
	// ErrNoProcess is for an id that names no living process, or one that exited while it was read.
	ErrNoProcess = live.ErrNoProcess
	// ErrPermission is for a process that the caller may not read.
	ErrPermission = live.ErrPermission
	// ErrNoThread is for an [Options.Thread] that matches none.
	ErrNoThread = capture.ErrNoThread
)

// Dump reads a running process. If ctx ends first, it lets go of the process and returns ctx.Err().
func Dump(ctx context.Context, pid int, options Options) (*report.Report, error) {
	return DumpAll(ctx, []int{pid}, options)
}

// DumpAll reads several processes into one report, whose findings follow waits from one to another. A process that
// cannot be read costs a warning. If none can be, the error joins the causes.
func DumpAll(ctx context.Context, pids []int, options Options) (*report.Report, error) {
	if len(pids) == 0 {
		return nil, fmt.Errorf("%w: no id was given", ErrNoProcess)
	}
	scope := inspect.Scope{PIDs: pids, Tree: options.Tree, Together: options.Stop && !options.PythonOnly, Watch: options.Watch}
	return options.trim(inspect.Running(ctx, scope, options.inspect()))
}

// Core reads a core file, which may be compressed with gzip, zstd, xz or lz4.
func Core(ctx context.Context, path string, options Options) (*report.Report, error) {
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = input.Close() }()
	r, err := CoreFrom(ctx, input, options)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return r, nil
}

// CoreFrom is [Core] for an open file or a pipe, which it leaves open.
func CoreFrom(ctx context.Context, input *os.File, options Options) (*report.Report, error) {
	return options.trim(inspect.Core(ctx, input, options.Files.core(ctx), options.inspect()))
}
