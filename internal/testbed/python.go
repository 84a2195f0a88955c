// Package testbed finds real interpreters and runs fixture programs on them,
// for the tests, the benchmark and the layout generator. The product does not use it.
package testbed

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// A Python is an installed interpreter.
type Python struct {
	// Name is such as "3.12", "3.14t", "debian" or "pyenv-3.9.18".
	Name, Path      string
	Release         string // as platform.python_version() gives it
	Version         int    // 100*major+minor
	FreeThreaded    bool
	Prefix, Include string
	JIT             bool
	Greenlet        bool
}

// matrix is what CI must have: conda-forge's builds, then Debian's stripped and debug builds.
func matrix() []string {
	return []string{"2.7", "3.6", "3.7", "3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15",
		"debian", "debian-debug"}
}

// CacheDir holds what the install scripts fetch.
func CacheDir() string {
	if dir := os.Getenv("PYSTACKX_CACHE"); dir != "" {
		return dir
	}
	cache, _ := os.UserCacheDir()
	return filepath.Join(cache, "pystackx")
}

// InstallDir is where scripts/install-pythons puts interpreters.
func InstallDir() string { return filepath.Join(CacheDir(), "pythons") }

const describe = `
import json, platform, sys, sysconfig
try:
    import greenlet
except ImportError:
    greenlet = None
free = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
assert platform.python_implementation() == "CPython"
print(json.dumps(dict(
    Path=sys.executable, Release=platform.python_version(), Version=100 * sys.version_info[0] + sys.version_info[1],
    FreeThreaded=free, Prefix=sys.prefix, Include=sysconfig.get_paths()["include"], 
    Greenlet=bool(greenlet), JIT="experimental-jit=yes" in (sysconfig.get_config_var("CONFIG_ARGS") or "") and not free)))
`

func candidates() []Python {
	var all []Python
	for _, name := range matrix() {
		path := map[string]string{"debian": "/usr/bin/python3", "debian-debug": "/usr/bin/python3-dbg"}[name]
		if path == "" {
			path = filepath.Join(InstallDir(), name, "bin", "python")
		}
		all = append(all, Python{Name: name, Path: path})
	}
	home, _ := os.UserHomeDir()
	pyenv, _ := filepath.Glob(filepath.Join(home, ".pyenv", "versions", "*", "bin", "python"))
	for _, path := range pyenv {
		all = append(all, Python{Name: "pyenv-" + filepath.Base(filepath.Dir(filepath.Dir(path))), Path: path})
	}
	return append(all, Python{Name: "python3", Path: "python3"})
}

// ask fills in what an interpreter says of itself. One that is missing keeps the version 0.
func (p *Python) ask() {
	if output, err := exec.Command(p.Path, "-c", describe).Output(); err == nil {
		_ = json.Unmarshal(output, p)
	}
}

func (p *Python) supported() bool { return p.Version == 207 || p.Version >= 306 && p.Version <= 315 }

// FindPythons returns the supported interpreters on this machine, or the one that the quick suite uses.
func FindPythons(quick bool) ([]Python, error) {
	if quick {
		return findOnePython()
	}
	all := candidates()
	var asking sync.WaitGroup
	for i := range all {
		asking.Go(all[i].ask)
	}
	asking.Wait()
	var found []Python
	seen := map[string]bool{}
	for _, p := range all {
		resolved, _ := filepath.EvalSymlinks(p.Path)
		switch {
		case p.supported() && !seen[resolved]:
			seen[resolved] = true
			found = append(found, p)
		case !p.supported() && Strict() && slices.Contains(matrix(), p.Name):
			return nil, fmt.Errorf("interpreter %s is missing (%s); run .ci/install", p.Name, p.Path)
		}
	}
	if len(found) == 0 {
		return nil, noPythonError()
	}
	return found, nil
}

// findOnePython prefers the system's interpreter, so that installing others does not change the quick suite.
func findOnePython() ([]Python, error) {
	all := candidates()
	for _, wanted := range []string{"debian", "python3", "3.12", ""} {
		for _, p := range all {
			if wanted != "" && p.Name != wanted {
				continue
			}
			p.ask()
			if p.supported() {
				return []Python{p}, nil
			}
		}
	}
	return nil, noPythonError()
}

func noPythonError() error {
	return fmt.Errorf("no CPython 2.7 or 3.6 to 3.15 found on PATH, in pyenv or in %s", InstallDir())
}
