package tests

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

var (
	fencedCode   = regexp.MustCompile("(?ms)^```.*?^```")
	inlineCode   = regexp.MustCompile("`[^`\n]*`")
	linkTarget   = regexp.MustCompile(`\]\(([^)]*)\)`)
	headingText  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksInTheDocsResolve(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob("../docs/*.md")
	testbed.Check(t, err)
	pages = append(pages, "../README.md", "../CHANGELOG.md")
	checked := 0
	for _, page := range pages {
		for _, link := range relativeLinks(readFile(t, page)) {
			checked++
			file, anchor, _ := strings.Cut(link, "#")
			target := page
			if file != "" {
				target = filepath.Join(filepath.Dir(page), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", page, link, err)
				continue
			}
			if anchor != "" && !slices.Contains(anchorsOf(readFile(t, target)), anchor) {
				t.Errorf("%s links to %s, but that page has no such heading", page, link)
			}
		}
	}
	if checked == 0 {
		t.Error("no links were found")
	}
}

func relativeLinks(page string) []string {
	prose := fencedCode.ReplaceAllString(page, "")
	prose = inlineCode.ReplaceAllString(prose, "")
	var links []string
	for _, match := range linkTarget.FindAllStringSubmatch(prose, -1) {
		if !strings.Contains(match[1], "://") {
			links = append(links, match[1])
		}
	}
	return links
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(page string) []string {
	prose := fencedCode.ReplaceAllString(page, "")
	var anchors []string
	for _, match := range headingText.FindAllStringSubmatch(prose, -1) {
		heading := notInAnchors.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(heading, " ", "-"))
	}
	return anchors
}
