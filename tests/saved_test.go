package tests

import (
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/pystackx/pystackx/internal/testbed"
)

// These were saved by commit dc74c86, from fixtures/installed. They are never regenerated: every release must open them whole.
const (
	savedEarlier = "../testdata/reports/dc74c86/"
	earlierList  = savedEarlier + "known-crashes.txt"
)

func TestEarlierReportsOpenWhole(t *testing.T) {
	t.Parallel()
	for name, verdict := range map[string]string{
		"crash.json":              "null pointer dereference in read_header",
		"hang-refresh-cache.json": "probably deadlock in check",
		"hang-write-ledger.json":  "probably deadlock in check",
		"merged.json":             "null pointer dereference in read_header",
	} {
		path := savedEarlier + name
		var saved, shown any
		testbed.Check(t, json.Unmarshal([]byte(readFile(t, path)), &saved))
		testbed.Check(t, json.Unmarshal([]byte(pystackx(t, "show", "--json", path).success(t)), &shown))
		if !reflect.DeepEqual(saved, shown) {
			t.Errorf("%s has changed on its way through", path)
		}
		for _, format := range []string{"text", "markdown", "html", "junit"} {
			mustContain(t, pystackx(t, "show", "--format", format, path).success(t), verdict, "suite.py")
		}
	}
}

func TestEarlierReportsAreMatchedByTheirOwnSignatures(t *testing.T) {
	t.Parallel()
	paths := []any{savedEarlier + "crash.json", savedEarlier + "hang-refresh-cache.json", savedEarlier + "hang-write-ledger.json"}
	// The rules have the reports revised, which changes the hangs' signatures.
	for _, rules := range []string{"--package=", "--package=mylib"} {
		r := pystackx(t, append([]any{"triage", "--known", earlierList, rules}, paths...)...)
		if r.status != 0 || strings.Contains(r.stdout, "(new)") {
			t.Errorf("%s: %+v", rules, r)
		}
	}
	// That commit left a hang out when it merged the hang with a crash, so the gate cannot trust such a report.
	r := pystackx(t, "triage", "--known", earlierList, savedEarlier+"merged.json")
	if r.status != 1 || strings.Contains(r.stdout, "(new)") || !strings.Contains(r.stderr, "merge its parts again") {
		t.Errorf("%+v", r)
	}
}

// pprof compares two profiles only if it can merge them.
func TestEarlierProfileMergesWithANewOne(t *testing.T) {
	t.Parallel()
	_, pid := startDeadlock(t, installed("refresh_cache"))
	fresh := t.TempDir() + "/profile.pb.gz"
	pystackx(t, "record", "--idle", "--duration", "0.05", "-o", fresh, pid)
	var profiles []*pprof.Profile
	for _, path := range []string{savedEarlier + "profile.pb.gz", fresh} {
		p, err := pprof.ParseData([]byte(readFile(t, path)))
		testbed.Check(t, err)
		profiles = append(profiles, p)
	}
	merged, err := pprof.Merge(profiles)
	testbed.Check(t, err)
	mustContain(t, merged.String(), `refresh_cache /srv/project/\S+`, `refresh_cache \S+/fixtures/\S+`)
}

// updateCommand returns the command that CHANGELOG.md gives for bringing a list up to date, to be run in dir.
func updateCommand(t *testing.T, dir string) *exec.Cmd {
	found := regexp.MustCompile("`pystackx (triage [^`]*--update[^`]*)`").FindStringSubmatch(readFile(t, "../CHANGELOG.md"))
	if found == nil {
		t.Fatal("CHANGELOG.md has no command that updates a list")
	}
	c := exec.Command(binary, strings.Fields(found[1])...)
	c.Dir = dir
	return c
}

// earlierProject has the reports of both earlier versions, and a list that accepts all but the first release's hang.
func earlierProject(t *testing.T) (dir, list string) {
	dir = t.TempDir()
	shell(t, dir, "mkdir crashes; cp "+absolute(t, savedEarlier)+"/*.json "+absolute(t, "../testdata/reports")+"/*.json crashes")
	list = readFile(t, earlierList) + signatureIn(t, savedCrash) + "\n"
	testbed.Check(t, os.WriteFile(dir+"/known-crashes.txt", []byte(list), 0o644))
	return dir, list
}

func TestUpdatedListAcceptsTheOldBugsAndNoOther(t *testing.T) {
	t.Parallel()
	dir, oldList := earlierProject(t)
	known := dir + "/known-crashes.txt"
	if r := runCommand(t, updateCommand(t, dir)); r.status != 0 {
		t.Fatalf("%+v", r)
	}
	updated := readFile(t, known)
	added := regexp.MustCompile(`(?m)^\w{12}  # hang, .* \(was 4ba9eaf37d0d\)\n`)
	if added.ReplaceAllString(updated, "") != oldList || len(added.FindAllString(updated, -1)) != 2 {
		t.Errorf("want the old list, and one line for each of two deadlocks:\n%s", updated)
	}

	runCommand(t, supervised(underShell(`exec "$@"`, installed("read_header")), "--out", dir+"/read_header"))
	for _, bug := range []string{"refresh_cache", "write_ledger", "archive_logs"} {
		runUntilStuck(t, supervised(installed(bug), "--out", dir+"/"+bug))
	}
	for path, status := range map[string]int{
		"read_header": 0, "refresh_cache": 0, "write_ledger": 0, "crashes/hang-write-ledger.json": 0, "crashes/schema1-crash.json": 0,
		"archive_logs": 1, "crashes/schema1-hang.json": 1,
	} {
		if r := pystackx(t, "triage", "--known", known, dir+"/"+path); r.status != status || !strings.Contains(r.stdout, "SIGNATURE") {
			t.Errorf("%s: %+v", path, r)
		}
	}

	if r := runCommand(t, updateCommand(t, dir)); r.status != 0 || readFile(t, known) != updated {
		t.Errorf("a second update has changed the list: %+v", r)
	}
}

func TestUpdateThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	for script, status := range map[string]int{
		"rm -r crashes": 1,
		"head -c 999 crashes/crash.json > crashes/cut.json": 1,
		"echo 3f9a >> known-crashes.txt":                    2,
	} {
		dir, _ := earlierProject(t)
		shell(t, dir, script)
		before := readFile(t, dir+"/known-crashes.txt")
		if r := runCommand(t, updateCommand(t, dir)); r.status != status || readFile(t, dir+"/known-crashes.txt") != before {
			t.Errorf("%s: %+v", script, r)
		}
	}
	pystackx(t, "triage", "--update", savedEarlier).refusal(t, 2, "--known FILE")
}
