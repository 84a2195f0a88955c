package supervise

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/pystackx/pystackx/internal/show/render"
	"github.com/pystackx/pystackx/internal/sys/wholefile"
	"github.com/pystackx/pystackx/report"
)

// A summaryKind is one of the files that sum up a folder. Other programs use the same names.
type summaryKind struct {
	name, format string
	// unsealed is the pattern of the whole file as earlier releases wrote it, with no seal.
	unsealed string
}

func summaryKinds() []summaryKind {
	const (
		index = `\| Count \| Bug \| Signature \| Tests \|\n(\|.*\n)+\n`
		facts = `((- \*\*|  - ).*\n)*`
		bug   = `## (Crash|Hang|Dump): .*\n\n` + facts + `\n<details><summary>Stacks</summary>\n\n` +
			"```+text\n(`{0,2}([^`\n].*)?\n)*```+\n\n</details>\n\n"
	)
	return []summaryKind{
		{"report.md", "markdown", `^(` + index + `)?(` + bug + `)+$`},
		{"report.html", "html", `^<!DOCTYPE html>\n(<.*\n){5}<title>pystackx report</title>\n(?s:.*)</html>\n*$`},
		{"junit.xml", "junit", `^<\?xml .*\n<testsuites name="pystackx" .*\n  <testsuite name="pystackx" .*\n` +
			`(    <testcase classname="pystackx\..*\n(?s:.*?)    </testcase>\n)+  </testsuite>\n</testsuites>\n$`},
	}
}

// A summary is a file that was written. The two paths differ if the usual name was someone else's.
type summary struct{ path, usualPath string }

// sealOf gives a summary's end, which is a comment in all three formats. The seal proves that pystackx wrote the
// text before it, and that nobody has changed that text since.
func sealOf(text []byte) string {
	return fmt.Sprintf("<!-- pystackx run rewrites this file unless it has been edited; sha256 %x -->\n", sha256.Sum256(text))
}

func isSealed(file []byte) bool {
	end := len(file) - len(sealOf(nil))
	return end >= 0 && string(file[end:]) == sealOf(file[:end])
}

// writeSummary replaces the folder's own summary of a kind, or else takes the first name that is free.
func (f *Folder) writeSummary(kind summaryKind, reports []*report.Report, allFrames bool) (summary, error) {
	var text bytes.Buffer
	if err := render.Write(&text, kind.format, reports, render.TextOptions{AllFrames: allFrames}); err != nil {
		return summary{}, err
	}
	text.WriteString(sealOf(text.Bytes()))
	written := summary{usualPath: filepath.Join(f.path, kind.name)}
	err := wholefile.Write(f.path, wholefile.Bytes(text.Bytes()), func(temporary string) (err error) {
		written.path, err = f.publishSummary(kind, temporary)
		return err
	})
	return written, err
}

func (f *Folder) publishSummary(kind summaryKind, temporary string) (string, error) {
	for n := 0; ; n++ {
		path := f.summaryPath(kind, n)
		if err := wholefile.RenameToNew(temporary, path); !errors.Is(err, os.ErrExist) {
			return path, err
		}
		mayBeUnsealed := n == 0 && f.mayHaveUnsealed(kind)
		isOurs := func(text []byte) bool {
			return isSealed(text) || mayBeUnsealed && regexp.MustCompile(kind.unsealed).Match(text)
		}
		if fileSatisfies(path, isOurs) {
			return path, os.Rename(temporary, path)
		}
	}
}

// summaryPath gives junit.xml, then pystackx-junit.xml, then pystackx-2-junit.xml.
func (f *Folder) summaryPath(kind summaryKind, n int) string {
	switch n {
	case 0:
		return filepath.Join(f.path, kind.name)
	case 1:
		return filepath.Join(f.path, "pystackx-"+kind.name)
	}
	return filepath.Join(f.path, fmt.Sprintf("pystackx-%d-%s", n, kind.name))
}

// mayHaveUnsealed is needed because what a user has saved from "show" looks like an unsealed summary too.
// A real summary has the reports of its run beside it, and no later summary has yet been written under another name.
func (f *Folder) mayHaveUnsealed(kind summaryKind) bool {
	_, err := os.Lstat(f.summaryPath(kind, 1))
	return f.hadReports && errors.Is(err, os.ErrNotExist)
}

// fileSatisfies is true only of a regular file, not a link, whose text passes a test and has not changed meanwhile.
func fileSatisfies(path string, test func(text []byte) bool) bool {
	const largestSummary = 1 << 30
	const tries = 10 // another run may be replacing the file
	for range tries {
		before, err := os.Lstat(path)
		if err != nil || !before.Mode().IsRegular() || before.Size() > largestSummary {
			return false
		}
		file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
		if err != nil {
			return false
		}
		text, err := io.ReadAll(io.LimitReader(file, largestSummary))
		_ = file.Close()
		if err != nil || !test(text) {
			return false
		}
		after, err := os.Lstat(path)
		if err == nil && isUnchanged(before, after) {
			return true
		}
	}
	return false
}

func isUnchanged(before, after os.FileInfo) bool {
	return os.SameFile(before, after) && after.Size() == before.Size() && after.ModTime().Equal(before.ModTime())
}
