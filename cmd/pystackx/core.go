package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pystackx/pystackx"
	"github.com/pystackx/pystackx/native/core"
	"github.com/pystackx/pystackx/report"
)

const serversFromEnvironment = "env"

// fileFlags say where the files of a core or of a saved report are.
type fileFlags struct {
	sysroot    string
	libPaths   []string
	debuginfod string
	maxSize    uint64 // in GB
}

func (f *fileFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringVar(&f.sysroot, "sysroot", "", "find a core's files under `DIR`")
	set.Uint64Var(&f.maxSize, "max-size", core.DefaultMaxSize>>30, "unpack no more than `GB`")
	_ = command.MarkFlagDirname("sysroot")
	f.registerSearch(command)
}

// registerSearch adds the flags that apply to a saved report too.
func (f *fileFlags) registerSearch(command *cobra.Command) {
	f.maxSize = core.DefaultMaxSize >> 30
	set := command.Flags()
	set.StringArrayVar(&f.libPaths, "lib-path", nil, "look for libraries in `DIR` too")
	set.StringVar(&f.debuginfod, "debuginfod", "", "fetch files from `URL`, or $DEBUGINFOD_URLS")
	set.Lookup("debuginfod").NoOptDefVal = serversFromEnvironment
	_ = command.MarkFlagDirname("lib-path")
}

func (f *fileFlags) files() (pystackx.Files, error) {
	files := pystackx.Files{Sysroot: f.sysroot, MaxSize: min(f.maxSize, 1<<30) << 30}
	for _, list := range f.libPaths {
		files.LibPaths = append(files.LibPaths, filepath.SplitList(list)...)
	}
	servers := f.debuginfod
	if servers == serversFromEnvironment {
		servers = os.Getenv("DEBUGINFOD_URLS")
	}
	files.Debuginfod = strings.Fields(servers)
	switch {
	case f.maxSize == 0:
		return files, errors.New("--max-size must be at least 1")
	case f.debuginfod != "" && len(files.Debuginfod) == 0:
		return files, errors.New("--debuginfod needs a server: set DEBUGINFOD_URLS, or write --debuginfod=URL")
	}
	return files, nil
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
	flags.fileFlags.register(command)
	return command
}

func (f *dumpFlags) runCore(command *cobra.Command, args []string) error {
	files, err := f.files()
	if err != nil {
		return err
	}
	if len(args) > 1 {
		files.Executable = args[1]
	}
	signal.Ignore(syscall.SIGPIPE)
	return f.readAndPrint(command, func(options pystackx.Options) (*report.Report, error) {
		options.Files = files
		return readCore(command.Context(), args[0], options)
	})
}

func readCore(ctx context.Context, name string, options pystackx.Options) (r *report.Report, err error) {
	err = withInput(name, func(input *os.File) error {
		bar := newProgress()
		defer bar.clear()
		options.Files.Progress = func(done, total uint64) {
			bar.show("unpacking the core: %d%% of %s", 100*done/max(total, 1), core.Size(total))
		}
		r, err = pystackx.CoreFrom(ctx, input, options)
		return err
	})
	return r, err
}
