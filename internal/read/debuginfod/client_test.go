package debuginfod

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

const id, contents = "ab12", "\x7fELF and the rest"

func fetch(t *testing.T, c *client, buildID string) (string, error) {
	into, err := os.Create(filepath.Join(t.TempDir(), "fetched"))
	testbed.Check(t, err)
	defer func() { _ = into.Close() }()
	err = c.Fetch(t.Context(), into, buildID, "debuginfo")
	data, _ := os.ReadFile(into.Name())
	return string(data), err
}

// serve gives the answers in turn, and then the last one again.
func serve(t *testing.T, answers ...http.HandlerFunc) (address string, requests *atomic.Int64) {
	requests = &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/buildid/"+id+"/debuginfo" {
			t.Error(r.URL)
		}
		answers[min(int(requests.Add(1)), len(answers))-1](w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, requests
}

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
}

func TestAnswers(t *testing.T) {
	busy := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, contents+contents)
	}
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	stalled := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}
	local := filepath.Join(t.TempDir(), "secret")
	testbed.Check(t, os.WriteFile(local, []byte(contents), 0o600))
	toFile := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "file://"+local, http.StatusFound) }
	for name, c := range map[string]struct {
		answers  []http.HandlerFunc
		setting  string
		problem  string
		requests int64
	}{
		"at once":            {answers: []http.HandlerFunc{text(contents)}, requests: 1},
		"after two failures": {answers: []http.HandlerFunc{busy, cutOff, text(contents)}, requests: 3},
		"always busy":        {[]http.HandlerFunc{busy}, "", "503", 3},
		"no retries":         {[]http.HandlerFunc{busy}, "DEBUGINFOD_RETRY_LIMIT=0", "503", 1},
		"not there":          {[]http.HandlerFunc{http.NotFound}, "", "does not exist", 1},
		"silent":             {[]http.HandlerFunc{silent}, "DEBUGINFOD_TIMEOUT=1", "DEBUGINFOD_TIMEOUT", 1},
		"stalled":            {[]http.HandlerFunc{stalled}, "DEBUGINFOD_TIMEOUT=1", "DEBUGINFOD_TIMEOUT", 1},
		"too large":          {[]http.HandlerFunc{text(contents)}, "DEBUGINFOD_MAXSIZE=5", "DEBUGINFOD_MAXSIZE", 1},
		"redirect to a file": {[]http.HandlerFunc{toFile}, "", "unsupported protocol", 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
			if key, value, given := strings.Cut(c.setting, "="); given {
				t.Setenv(key, value)
			}
			address, requests := serve(t, c.answers...)
			got, err := fetch(t, newClient([]string{strings.Replace(address, "//", "//me:hidden@", 1)}), id)
			switch {
			case requests.Load() != c.requests:
				t.Errorf("%d requests, want %d: %v", requests.Load(), c.requests, err)
			case c.problem == "" && (err != nil || got != contents):
				t.Errorf("%q, %v", got, err)
			case c.problem != "" && (err == nil || !strings.Contains(err.Error(), c.problem) || strings.Contains(err.Error(), "hidden")):
				t.Errorf("%v, want %s", err, c.problem)
			}
		})
	}
}

func TestCacheIsElfutils(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("DEBUGINFOD_CACHE_PATH", "")
	cached := filepath.Join(home, ".cache/debuginfod_client", id, "debuginfo")
	address, requests := serve(t, text("<html>Log in</html>"), text(contents))
	_, _ = fetch(t, newClient([]string{address}), id)
	if _, err := os.Stat(cached); err == nil {
		t.Fatal("a page was cached")
	}
	for range 2 {
		if got, err := fetch(t, newClient([]string{address}), id); got != contents || requests.Load() != 2 {
			t.Errorf("%q after %d requests: %v", got, requests.Load(), err)
		}
	}
	if data, _ := os.ReadFile(cached); string(data) != contents {
		t.Errorf("the cache has %q", data)
	}
}

func TestFileServerComesAfterABrokenOne(t *testing.T) {
	t.Setenv("DEBUGINFOD_CACHE_PATH", t.TempDir())
	dir := t.TempDir()
	testbed.Check(t, os.MkdirAll(dir+"/buildid/"+id, 0o700))
	testbed.Check(t, os.WriteFile(dir+"/buildid/"+id+"/debuginfo", []byte(contents), 0o600))
	broken, requests := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	client := newClient([]string{broken, "file://" + dir + "/"})
	if got, err := fetch(t, client, id); got != contents {
		t.Error(got, err)
	}
	asked := requests.Load()
	for _, other := range []string{"cd34", "../buildid/" + id} {
		if _, err := fetch(t, client, other); !errors.Is(err, os.ErrNotExist) || requests.Load() != asked {
			t.Error(other, err)
		}
	}
}
