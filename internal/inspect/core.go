package inspect

import (
	"cmp"
	"os"

	"github.com/pystackx/pystackx/native/core"
	"github.com/pystackx/pystackx/report"
)

// Core inspects a core file.
func Core(input *os.File, files core.Options, options Options) (process *report.Process, err error) {
	var target *core.File
	if problem := guard(func() { target, err = core.Open(input, files) }); problem != nil || err != nil {
		return nil, cmp.Or(problem, err)
	}
	defer target.Close()
	if process, err = Process(target, options); err != nil {
		return nil, err
	}
	process.Core, process.Time = input.Name(), target.Process().Dumped.UTC()
	process.Warnings = append(append([]string{}, target.Warnings()...), process.Warnings...)
	if process.PythonVersion == "" {
		process.Warnings = append(process.Warnings, noPython)
	}
	return process, nil
}
