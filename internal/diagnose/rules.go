package diagnose

import (
	"path"
	"slices"
	"strings"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Rules are what a project says of its own code.
type Rules struct {
	// Helpers are functions that are never to blame, as patterns for [path.Match]. One matches a whole name or its last part.
	Helpers []string
	// Packages are the project's own, by the names that they are imported under, wherever they are installed.
	Packages []string
}

func (r Rules) isHelper(site *report.Site) bool {
	return site.Function != "" && slices.ContainsFunc(r.Helpers, func(pattern string) bool {
		return slices.ContainsFunc([]string{known.PlainName(site.Function), known.BaseName(site.Function), site.Qualname},
			func(name string) bool {
				matches, _ := path.Match(pattern, name)
				return matches && name != ""
			})
	})
}

func (r Rules) isOwn(site *report.Site) bool {
	_, inside, installed := known.SplitAtPackages(site.File)
	if !installed {
		return !known.InLibrary(site) && !known.InTestRunner(site)
	}
	return slices.ContainsFunc(r.Packages, func(name string) bool {
		folder := strings.NewReplacer(".", "/", "-", "_").Replace(name)
		return strings.HasPrefix(inside, folder+"/") || inside == folder+".py" || strings.EqualFold(site.Package, folder)
	})
}

func (r Rules) runsOwnPython(site *report.Site) bool {
	return site.Kind == report.Python && r.isOwn(site) && !known.IsLauncher(site)
}
