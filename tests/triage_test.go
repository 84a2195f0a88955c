package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/report"
)

// These were saved by the first release. They are never regenerated: every later one must open them whole.
const savedCrash, savedHang = "../testdata/reports/schema1-crash.json", "../testdata/reports/schema1-hang.json"

func TestSchema1ReportsOpenWhole(t *testing.T) {
	for path, verdict := range map[string]string{savedCrash: "null pointer dereference in null_read", savedHang: "stuck in test_hangs"} {
		var saved, shown any
		testbed.Check(t, json.Unmarshal([]byte(readFile(t, path)), &saved))
		testbed.Check(t, json.Unmarshal([]byte(pystackx(t, "show", "--json", path).success(t)), &shown))
		if !reflect.DeepEqual(saved, shown) {
			t.Errorf("%s has changed on its way through", path)
		}
		for _, format := range []string{"text", "markdown", "html", "junit"} {
			mustContain(t, pystackx(t, "show", "--format", format, path).success(t), verdict, "test_suite.py::test_", "frames of pytest")
		}
	}
}

func TestShowMatchesTheOriginal(t *testing.T) {
	core := coreOf(t, crashing(t, anyPython(), true, "throw_standard"))
	show := exec.Command(binary, "show", "-")
	show.Stdin = strings.NewReader("\ufeff" + pystackx(t, "--json", core).success(t))
	got := runCommand(t, show).success(t)
	want := pystackx(t, core).success(t)
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestShowRefusesWhatIsNoReport(t *testing.T) {
	for text, phrase := range map[string]string{
		"": "is empty", "{\n\"schema\": 1,": "line 2", `{"name": "package"}`: `no "schema"`, `{"schema": 2, "processes": 1}`: "upgrade", "\x7fELF\x00": "not text",
		`{"schema": 1, "processes": [null]}`: "null", `{"schema": 1, "processes": [{"threads": [{"frames": [{}]}]}]}`: `no "kind"`,
	} {
		c := exec.Command(binary, "show", "-")
		c.Stdin = strings.NewReader(text)
		runCommand(t, c).refusal(t, 1, phrase)
	}
}

func TestAllThatIsWrittenOpensAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	twice := underShell(`echo '{"level": "info"}' >&2; "$@"; "$@"`, crashing(t, anyPython(), true, "null_read"))
	c := supervised(twice, "--json", "--out", dir+"/out")
	c.Env = append(c.Env, "GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=")
	log := runCommand(t, c).stderr
	saved, _ := filepath.Glob(dir + "/out/*.json")
	if len(saved) != 2 {
		t.Fatal(log)
	}
	both := pystackx(t, "show", "--json", saved[0], saved[1]).success(t)
	want := pystackx(t, "show", saved[0], saved[1]).success(t)
	for text, warning := range map[string]string{both: "^$", log: `^pystackx: skipped lines of \S+ that are no report: \d+\n$`} {
		path := t.TempDir() + "/both.jsonl"
		testbed.Check(t, os.WriteFile(path, []byte(text), 0o644))
		shown := pystackx(t, "show", path)
		mustContain(t, shown.stderr, warning)
		if shown.stdout != want || shown.status != 0 {
			t.Errorf("got %+v\nwant %s", shown, want)
		}
		for _, name := range []string{path, filepath.Dir(path), "-"} {
			triage := exec.Command(binary, "triage", name)
			triage.Stdin = strings.NewReader(text)
			grouped := runCommand(t, triage)
			mustContain(t, grouped.stdout, ` 2  \w{12}  null pointer dereference in null_read\n`)
			mustContain(t, grouped.stderr, warning)
		}
	}
}

func TestTriage(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"null_read", "failed_assert", "null_read"} {
		c := underShell(`exec "$@"`, crashing(t, anyPython(), true, name, fmt.Sprint(i)))
		c.Env = append(c.Env, fmt.Sprintf("PYTEST_CURRENT_TEST=test_%d (call)", i))
		runCommand(t, supervised(c, "--out", fmt.Sprint(dir, "/run", i)))
	}
	shell(t, dir, fmt.Sprintf("gzip -1 < %s > run1/core.7.gz; cp %s hang.json; echo '{' > broken.json; echo log > build.log",
		coreOf(t, crashing(t, anyPython(), false, "null_read")), absolute(t, savedHang)))
	r := pystackx(t, "triage", "--json", dir, dir+"/run0", dir+"/absent")
	var result report.Triage
	testbed.Check(t, json.Unmarshal([]byte(r.stdout), &result))
	mustContain(t, r.stderr, `^pystackx: skipped \S+broken.json: .*\npystackx: skipped \S+absent: no such file.*\n$`)
	if len(result.Groups) != 3 || r.status != 0 {
		t.Fatalf("%+v", r)
	}
	first := result.Groups[0]
	if first.Count != 3 || len(first.Reports) != 3 || !slices.Equal(first.Tests, []string{"test_0", "test_2"}) || !first.FirstSeen.Before(first.LastSeen) {
		t.Errorf("%+v", first)
	}
	testbed.Check(t, os.Remove(dir+"/broken.json"))
	known := filepath.Join(t.TempDir(), "known")
	list := fmt.Sprintf("\ufeff%s # a bug\r\n\r\n# comment\r\n  %s  flaky\r\n", strings.ToUpper(first.Signature), result.Groups[1].Signature)
	for text, status := range map[string]int{list: 1, list + result.Groups[2].Signature: 0, "": 1, list + "3f9a\n": 2} {
		testbed.Check(t, os.WriteFile(known, []byte(text), 0o644))
		if r := pystackx(t, "triage", "--known", known, dir); r.status != status || strings.Contains(r.stdout, "(new)") != (status == 1) {
			t.Errorf("%q: %+v", text, r)
		}
	}
	mustContain(t, pystackx(t, "triage", dir).stdout, ` 3  `+first.Signature+`  null pointer dereference in null_read\n +tests +test_0\n +test_2\n +seen +first .*\n +example `)
	pystackx(t, "triage", dir+"/absent").refusal(t, 1, "skipped")
	mustContain(t, pystackx(t, "triage", t.TempDir()).success(t), "No crashes")
}

// The script uses the page as a person would, and leaves what it saw in the title.
const usePage = `<script>
const visible = () => [...document.querySelectorAll("tr")].filter(row => row.checkVisibility()).length;
const type = text => { search.value = text; search.dispatchEvent(new Event("input")); };
const seen = {Start: visible(), Background: getComputedStyle(document.body).backgroundColor, Injected: document.images.length};
document.querySelector("summary").click(); seen.Folded = visible();
expand.click(); seen.All = visible();
type("NULL_READ"); seen.Sections = [...document.querySelectorAll("section")].filter(s => s.checkVisibility()).length; seen.Found = found.textContent;
type(""); seen.Cleared = visible();
document.title = JSON.stringify(seen);
</script>`

// inBrowser loads a page whose last script has put what it saw in the title, as JSON.
func inBrowser(t *testing.T, page, colourScheme string, seen any) {
	path := t.TempDir() + "/page.html"
	testbed.Check(t, os.WriteFile(path, []byte(page), 0o644))
	args := strings.Fields("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --dump-dom")
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom := testbed.Run(t, testbed.Tool(t, "chromium"), append(args, "--user-data-dir="+openDir(t), "--blink-settings=preferredColorScheme="+colourScheme, "file://"+path)...)
	_, title, _ := strings.Cut(dom, "<title>")
	testbed.Check(t, json.NewDecoder(strings.NewReader(title)).Decode(seen))
}

func TestPageInABrowser(t *testing.T) {
	dir := t.TempDir()
	hostile := strings.ReplaceAll(readFile(t, savedHang), "test_hangs", `</td></script><img src=x>`)
	testbed.Check(t, os.WriteFile(dir+"/hostile.json", []byte(hostile), 0o644))
	page := pystackx(t, "show", "--format", "html", savedCrash, dir+"/hostile.json").success(t)
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"0", "1"} {
		var seen struct {
			Start, Folded, All, Sections, Cleared, Injected int
			Background, Found                               string
		}
		inBrowser(t, page+usePage, scheme, &seen)
		backgrounds[seen.Background] = true
		if seen.Folded >= seen.Start || seen.All <= seen.Start || seen.Sections != 1 || !strings.HasSuffix(seen.Found, "matches") || seen.Cleared != seen.Start || seen.Injected > 0 {
			t.Errorf("%+v", seen)
		}
	}
	if len(backgrounds) != 2 {
		t.Error("light and dark look the same")
	}
}
