package debuginfod

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

const secret = "s3cret-token"

func TestOnlyFilesThatNeedNoSignatureAreCached(t *testing.T) {
	for list, cached := range map[string]bool{
		"HAS":                                  true,
		"HAS ima:enforcing":                    true,
		"ima:enforcing HAS ima:ignore":         false,
		"ima:enforcing LACKS HAS":              false,
		"ima:enforcing LACKS ima:ignore HAS":   true,
		"ima:enforcing ima:permissive HAS":     false,
		"ima:permissive HAS":                   true,
		"ima:ignore LACKS ima:enforcing HAS":   false,
		"ima:enforcing HAS ima:ignore HAS HAS": false,
	} {
		cache := t.TempDir()
		t.Setenv("DEBUGINFOD_CACHE_PATH", cache)
		has, _ := serve(t, text(contents))
		lacks, _ := serve(t, http.NotFound)
		words := strings.Fields(strings.NewReplacer("HAS", has, "LACKS", lacks).Replace(list))
		got, err := fetch(t, newClient(words), id)
		stored, _ := filepath.Glob(cache + "/*/*")
		if err != nil || got != contents || (len(stored) > 0) != cached {
			t.Errorf("%s: %q, %v; the cache has %v", list, got, err, stored)
		}
	}
}

func TestPoliciesAreNoServers(t *testing.T) {
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	_, err := fetch(t, newClient([]string{"ima:enforcing", "ima:other", "ima:ignore"}), id)
	if err == nil || !strings.Contains(err.Error(), "no server") {
		t.Error(err)
	}
}

func TestHeadersFile(t *testing.T) {
	want := http.Header{"Authorization": {"Basic a:b"}, "X-Team": {"1", "2"}}
	const clean = "Authorization: Basic a:b\nX-Team: 1\nX-Team: 2\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for file, problem := range map[string]string{
		clean: "",
		utf16: "",
		"\ufeffauthorization:Basic a:b \r\n\r\n \t\r\nX-Team: 1\rX-Team: 2": "",
		clean + secret + "\n":                "line 4 ",
		"# Old: " + secret + "\n" + clean:    "line 1 ",
		"Empty:\n: x\nBad: a\x00b\n" + clean: "line 1 ",
	} {
		got := parseHeaders(strings.NewReader(file))
		if !reflect.DeepEqual(got.fields, want) || (got.problem == nil) != (problem == "") {
			t.Errorf("%q: %+v", file, got)
		} else if problem != "" && (!strings.Contains(got.problem.Error(), problem) || strings.Contains(got.problem.Error(), secret)) {
			t.Errorf("%q: %v", file, got.problem)
		}
	}
}

func useHeaders(t *testing.T, file string) {
	path := filepath.Join(t.TempDir(), "headers")
	testbed.Check(t, os.WriteFile(path, []byte(file), 0o600))
	t.Setenv("DEBUGINFOD_HEADERS_FILE", path)
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
}

func TestHeadersGoOnlyToTheNamedServer(t *testing.T) {
	useHeaders(t, "Authorization: Bearer "+secret+"\nX-Api-Key: "+secret+"\n")
	storage, _ := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization")+r.Header.Get("X-Api-Key") != "" {
			t.Error("another server was sent", r.Header)
		}
		text(contents)(w, r)
	})
	redirectTo := func(address string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+secret || r.Header.Get("X-Api-Key") != secret {
				t.Error("the named server was sent", r.Header)
			}
			http.Redirect(w, r, address+r.URL.Path, http.StatusFound)
		}
	}
	private, requests := serve(t, redirectTo(""), redirectTo(storage))
	if got, err := fetch(t, newClient([]string{private}), id); got != contents || requests.Load() != 2 {
		t.Error(got, err, requests.Load())
	}
}

func TestFailuresNameTheHeadersFileButNoHeader(t *testing.T) {
	refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }
	echo := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "%zz"+r.Header.Get("X-Api-Key"))
		w.WriteHeader(http.StatusFound)
	}
	for _, c := range []struct {
		file    string
		answer  http.HandlerFunc
		problem string
	}{
		{"Bearer " + secret, refuse, "401 Unauthorized; DEBUGINFOD_HEADERS_FILE: line 1"},
		{"Bearer " + secret, http.NotFound, "DEBUGINFOD_HEADERS_FILE: line 1"},
		{"X-Api-Key: " + secret, echo, "%zz***"},
	} {
		useHeaders(t, c.file)
		address, _ := serve(t, c.answer)
		_, err := fetch(t, newClient([]string{address}), id)
		if err == nil || !strings.Contains(err.Error(), c.problem) || strings.Contains(err.Error(), secret) {
			t.Errorf("%v, want %s", err, c.problem)
		}
	}
	t.Setenv("DEBUGINFOD_HEADERS_FILE", t.TempDir()+"/absent")
	address, _ := serve(t, http.NotFound, text(contents))
	if _, err := fetch(t, newClient([]string{address}), id); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Error(err)
	}
	if got, err := fetch(t, newClient([]string{address}), id); got != contents {
		t.Error("a public server needs no headers:", err)
	}
}

func FuzzParseHeaders(f *testing.F) {
	f.Add([]byte("\ufeffAuthorization: Bearer x\r\n\nbad\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		fields := parseHeaders(bytes.NewReader(data)).fields
		testbed.Check(t, fields.Write(io.Discard))
		for name, values := range fields {
			if strings.ContainsAny(name+strings.Join(values, ""), "\r\n\x00") {
				t.Errorf("%q: %q", name, values)
			}
		}
	})
}
