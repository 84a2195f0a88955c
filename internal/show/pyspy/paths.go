package pyspy

import (
	"os"
	"path"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/native/live"
)

// Shortener returns a function that leaves of a Python file's path only its packages and its name.
// As py-spy does, it looks for them in our own file system.
func Shortener() func(file string) string {
	const mostAsked = 4096
	isPackage := map[string]bool{}
	return func(file string) string {
		if short := known.ImportPath(file); short != file {
			return short
		}
		dir := path.Dir(file)
		for ; dir != "/" && dir != "." && len(isPackage) < mostAsked; dir = path.Dir(dir) {
			if _, asked := isPackage[dir]; !asked {
				isPackage[dir] = exists(dir + "/__init__.py")
			}
			if !isPackage[dir] {
				break
			}
		}
		return strings.TrimPrefix(file, strings.TrimSuffix(dir, "/")+"/")
	}
}

// exists has a deadline, as a target may name a mount that does not answer.
func exists(file string) bool {
	self, err := live.Open(os.Getpid())
	if err != nil {
		return false
	}
	defer self.Close()
	opened := self.OpenSources([]string{file})[0]
	return opened != nil && opened.Close() == nil
}
