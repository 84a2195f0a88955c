package diagnose

import (
	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Rules are what a project says of its own code.
type Rules = owner.Rules

func isOwn(rules Rules, site *report.Site) bool {
	classified := *site
	classified.Origin = rules.OriginOf(site)
	return !known.InLibrary(&classified)
}

func runsOwnPython(site *report.Site) bool {
	return site.Kind == report.Python && isOwn(Rules{}, site) && !known.IsLauncher(site)
}
