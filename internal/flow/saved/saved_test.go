package saved

import (
	"os"
	"slices"
	"testing"

	"github.com/pystackx/pystackx/internal/diagnose/owner"
	"github.com/pystackx/pystackx/internal/flow/archive"
	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

const reports = "../../../testdata/reports/"

func TestRevisedReportKeepsTheSignatureThatItCameWith(t *testing.T) {
	mylib := owner.Rules{Packages: []string{"mylib"}}
	revised := func(name string, options Options) (before, after report.Hang) {
		r := archive.LoadAll([]string{reports + name}).Reports[0]
		before = *r.Hang
		reviser := NewReviser(t.Context(), options)
		defer reviser.Close()
		reviser.Revise(r)
		return before, *r.Hang
	}
	before, after := revised("dc74c86/hang-write-ledger.json", Options{Rules: mylib})
	if after.Title != "probably deadlock in write_ledger" || after.Signature == before.Signature || after.PreviousSignature != before.Signature {
		t.Errorf("%+v has become %+v", before, after)
	}
	before, after = revised("dc74c86/hang-write-ledger.json", Options{})
	if after.Title != before.Title || after.Signature != before.Signature {
		t.Errorf("with no rules, %+v has become %+v", before, after)
	}
}

func TestMergeNamesWhatItCouldNotRead(t *testing.T) {
	dir := t.TempDir()
	testbed.Check(t, os.WriteFile(dir+"/cut.json", []byte(`{"schema":1,"proc`), 0o644))
	testbed.Check(t, os.WriteFile(dir+"/coverage.json", []byte(`{"files":[]}`), 0o644))
	const doubtful = reports + "dc74c86/merged.json"
	merged := Merge(archive.LoadAll([]string{dir, reports + "dc74c86/crash.json", doubtful}), owner.Rules{})
	if !slices.Equal(merged.Unread, []string{dir + "/cut.json", doubtful}) {
		t.Error(merged.Unread)
	}
}

func TestNearestProjectFileIsRead(t *testing.T) {
	dir := t.TempDir()
	testbed.Check(t, os.MkdirAll(dir+"/inner/tests/pyproject.toml", 0o755))
	testbed.Check(t, os.WriteFile(dir+"/pyproject.toml", []byte("[tool.pystackx]\npackages = ['outer']"), 0o644))
	testbed.Check(t, os.WriteFile(dir+"/inner/pyproject.toml", []byte("\ufeff[tool.pystackx]\r\npackages = ['inner']"), 0o644))
	t.Chdir(dir + "/inner/tests")
	rules, err := ProjectRules()
	if err != nil || !slices.Equal(rules.Packages, []string{"inner"}) {
		t.Error(rules, err)
	}
}
