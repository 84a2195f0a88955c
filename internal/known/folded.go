package known

import "github.com/pystackx/pystackx/report"

// foldedFrames are a library's frames that only start a thread or turn an event loop, and so are shown as one line.
type foldedFrames struct {
	name    string
	places  []Place
	modules pattern
}

const theEventLoop = "the event loop"

// MachineryOf names what a site is part of, if the site only starts a thread or turns an event loop.
func MachineryOf(site *report.Site) string {
	if site.Kind == report.Python && !InLibrary(site) {
		return ""
	}
	for _, library := range pythonLibraries {
		folded := library.folded
		if folded != nil && (isAt(folded.places, site) || folded.modules.matches(site.Module)) {
			return folded.name
		}
	}
	return ""
}
