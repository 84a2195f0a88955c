package pyspy

import (
	"path"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
)

// Shortener returns a function that leaves of a Python file's path only its packages and its name. As py-spy does, it
// takes a folder for a package if there is an __init__.py in it, which it learns from exists.
func Shortener(exists func(file string) bool) func(file string) string {
	// A target may name any number of folders, and each question is a system call.
	const mostAsked = 4096
	answers := map[string]bool{}
	isPackage := func(folder string) bool {
		answer, asked := answers[folder]
		if !asked && len(answers) < mostAsked {
			answer = exists(folder + "/__init__.py")
			answers[folder] = answer
		}
		return answer
	}
	return func(file string) string {
		if short := known.ImportPath(file); short != file {
			return short
		}
		folder := path.Dir(file)
		for folder != "/" && folder != "." && isPackage(folder) {
			folder = path.Dir(folder)
		}
		return strings.TrimPrefix(file, strings.TrimSuffix(folder, "/")+"/")
	}
}
