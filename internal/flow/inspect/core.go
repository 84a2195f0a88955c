package inspect

import (
	"cmp"
	"context"
	"os"

	"github.com/pystackx/pystackx/internal/diagnose/hang"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/core"
	"github.com/pystackx/pystackx/report"
)

// Core inspects a core file.
func Core(ctx context.Context, input *os.File, files core.Options, options Options) (*report.Report, error) {
	var target *core.File
	var err error
	problem := work.Guard(func() { target, err = core.OpenContext(ctx, input, files) })
	if err := cmp.Or(problem, err); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	defer target.Close()
	options = options.withMasker()
	process, err := Process(ctx, target, options)
	if err != nil {
		return nil, err
	}
	process.Core = input.Name()
	process.CoreTruncated = target.Truncated()
	process.Time = target.Process().Dumped.UTC()
	process.Warnings = append(append([]string{}, target.Warnings()...), process.Warnings...)
	if lacksPython(process) {
		process.Warnings = append(process.Warnings, noPython)
	}
	r := report.New(process)
	// All of a core's threads are of one instant, so nothing needs confirming.
	hang.Explain(r, options.Rules)
	if !options.Tasks {
		dropOtherTasks(r)
	}
	options.Masker.Mask(r)
	return r, nil
}
