// Package owner decides whose code a frame runs, and which line of a stack stands for it.
//
// [Classify] applies a project's [Rules] to a report once, and all other code then asks known.IsOwn. Begin there.
// The package also has what the conclusions about hangs and crashes share. It does no I/O.
package owner

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/BurntSushi/toml"

	"github.com/pystackx/pystackx/internal/known"
	"github.com/pystackx/pystackx/report"
)

// Rules are what a project says of its own code.
type Rules struct {
	// Helpers are functions that are never to blame, as patterns for [path.Match].
	// A pattern matches a whole name or its last part.
	Helpers []string
	// Packages are the project's own, by the names that they are imported under, wherever they are installed.
	Packages []string
}

// ParseProject returns the table [tool.pystackx] of a pyproject.toml, given as UTF-8. On an error the rules are empty.
func ParseProject(text []byte) (Rules, error) {
	// A file that does not mention us is none of our business, even if it is malformed.
	if !bytes.Contains(text, []byte("pystackx")) {
		return Rules{}, nil
	}
	var file struct {
		Tool struct{ Pystackx Rules }
	}
	decoded, err := toml.Decode(string(text), &file)
	for _, key := range decoded.Undecoded() {
		inOurTable := len(key) == 3 && key[0] == "tool" && key[1] == "pystackx"
		if inOurTable {
			err = errors.Join(err, fmt.Errorf(`%q is not "helpers" or "packages"`, key[2]))
		}
	}
	rules := file.Tool.Pystackx
	if err := errors.Join(err, rules.Check()); err != nil {
		return Rules{}, err
	}
	return rules, nil
}

// Check returns an error for the first helper that is not a pattern.
func (r Rules) Check() error {
	for _, pattern := range r.Helpers {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("the helper %q is not a pattern such as mylib::fail_*", pattern)
		}
	}
	return nil
}

// With returns both sets of rules together.
func (r Rules) With(more Rules) Rules {
	return Rules{Helpers: slices.Concat(r.Helpers, more.Helpers), Packages: slices.Concat(r.Packages, more.Packages)}
}

// IsEmpty reports whether the project has said nothing.
func (r Rules) IsEmpty() bool { return len(r.Helpers) == 0 && len(r.Packages) == 0 }

// IsHelper reports whether the project has said that a function is never to blame.
func (r Rules) IsHelper(site *report.Site) bool {
	if len(r.Helpers) == 0 || site.Function == "" {
		return false
	}
	for _, name := range []string{known.PlainName(site.Function), known.BaseName(site.Function), site.Qualname} {
		for _, pattern := range r.Helpers {
			matches, _ := path.Match(pattern, name) // a malformed pattern matches nothing
			if matches && name != "" {
				return true
			}
		}
	}
	return false
}
