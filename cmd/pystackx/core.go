package main

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx/internal/debuginfod"
	"github.com/pystackx/pystackx/internal/diagnose"
	"github.com/pystackx/pystackx/internal/inspect"
	"github.com/pystackx/pystackx/native/core"
	"github.com/pystackx/pystackx/report"
)

const serversFromEnvironment = "env"

// coreFlags say where the files of a core are.
type coreFlags struct {
	sysroot    string
	libPaths   []string
	debuginfod string
	maxSize    uint64
}

func (f *coreFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.sysroot, "sysroot", "", "find a core's files under `DIR`")
	set.StringArrayVar(&f.libPaths, "lib-path", nil, "look for libraries in `DIR` too")
	set.StringVar(&f.debuginfod, "debuginfod", "", "fetch files from `URL`, or $DEBUGINFOD_URLS")
	set.Lookup("debuginfod").NoOptDefVal = serversFromEnvironment
	set.Uint64Var(&f.maxSize, "max-size", core.DefaultMaxSize>>30, "unpack no more than `GB`")
	_ = command.MarkFlagDirname("sysroot")
	_ = command.MarkFlagDirname("lib-path")
}

func (f *coreFlags) options() (core.Options, error) {
	options := core.Options{Sysroot: f.sysroot, MaxSize: min(f.maxSize, 1<<30) << 30}
	for _, list := range f.libPaths {
		options.LibPaths = append(options.LibPaths, filepath.SplitList(list)...)
	}
	if f.maxSize == 0 {
		return options, errors.New("--max-size must be at least 1")
	}
	if servers := f.debuginfod; servers != "" {
		if servers == serversFromEnvironment {
			servers = os.Getenv("DEBUGINFOD_URLS")
		}
		if strings.TrimSpace(servers) == "" {
			return options, errors.New("--debuginfod needs a server: set DEBUGINFOD_URLS, or write --debuginfod=URL")
		}
		options.Fetch = debuginfod.NewClient(strings.Fields(servers)).Fetch
	}
	return options, nil
}

func newCoreCommand() *cobra.Command {
	flags := &dumpFlags{}
	command := &cobra.Command{
		Use:   "core [flags] FILE [EXE]",
		Short: "Say why a process crashed, from its core file",
		Long: `Print why a process crashed, then the stacks of all its threads.

FILE may be compressed with gzip, zstd, xz or lz4; "-" is standard input. EXE is
needed only if the program has moved. A file that is not the same build as the
one that was running is never used.`,
		Example: `  pystackx core core.4242
  coredumpctl dump | pystackx core -
  pystackx core --sysroot image/ core.zst
  pystackx core --lib-path build/ core build/python`,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) > 2 {
				return errors.New("give a core file, and optionally its executable")
			}
			if err := flags.check(command); err != nil {
				return err
			}
			return flags.runCore(command, args)
		},
	}
	flags.registerCommon(command)
	flags.cores.register(command)
	return command
}

func (f *dumpFlags) runCore(command *cobra.Command, args []string) error {
	files, err := f.cores.options()
	if err != nil {
		return err
	}
	if len(args) > 1 {
		files.Executable = args[1]
	}
	signal.Ignore(syscall.SIGPIPE)
	read := func(options inspect.Options) (*report.Process, error) { return readCore(args[0], files, options) }
	if command.Flags().Changed("stack-base") {
		return f.printBound(read)
	}
	options := f.options()
	options.LeaveMapped = true
	process, err := read(options)
	if err != nil {
		return failure{err}
	}
	r := report.New(process)
	r.Findings = diagnose.Findings(r.Processes)
	return f.print(r)
}

func readCore(name string, files core.Options, options inspect.Options) (process *report.Process, err error) {
	err = withInput(name, func(input *os.File) error {
		bar := newProgress()
		defer bar.clear()
		files.Progress = func(done, total uint64) {
			bar.show("unpacking the core: %d%% of %s", 100*done/max(total, 1), core.Size(total))
		}
		process, err = inspect.Core(input, files, options)
		return err
	})
	return process, err
}
