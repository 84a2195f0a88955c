// Package debuginfod fetches files by build id. It follows elfutils' client, so that the same settings and the same
// cache serve gdb too. See debuginfod-client-config(7).
//
// It speaks only to the servers that the user has named, and writes only in that cache. Begin with [Fetcher].
package debuginfod

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pystackx/pystackx/internal/version"
)

// Fetcher returns a function that fetches from the servers, which are the words of DEBUGINFOD_URLS.
// It returns nil if there are no words.
func Fetcher(ctx context.Context, words []string) func(into *os.File, buildID, kind string) error {
	if len(words) == 0 {
		return nil
	}
	c := newClient(words)
	return func(into *os.File, buildID, kind string) error { return c.Fetch(ctx, into, buildID, kind) }
}

// A client asks a list of servers in turn. It is safe for concurrent use.
type client struct {
	servers []server
	cache   cache
	headers headers
	// timeout is how long a server may take for each 100 KB. It is 0 for no limit.
	timeout time.Duration
	retries int
	maxSize int64
	// broken has the servers that have failed, so that each costs only one time-out.
	broken sync.Map
}

// newClient returns a client for the words of DEBUGINFOD_URLS. It takes its other settings from the environment.
func newClient(words []string) *client {
	const (
		defaultTimeout = 90 // seconds
		defaultRetries = 2
		largest        = 4 << 30
	)
	c := &client{
		servers: parseServers(words),
		cache:   findCache(),
		headers: readHeaders(os.Getenv("DEBUGINFOD_HEADERS_FILE")),
		timeout: time.Duration(max(setting("DEBUGINFOD_TIMEOUT", defaultTimeout), 0)) * time.Second,
		retries: int(setting("DEBUGINFOD_RETRY_LIMIT", defaultRetries)),
		maxSize: setting("DEBUGINFOD_MAXSIZE", 0),
	}
	if c.maxSize <= 0 {
		c.maxSize = largest
	}
	return c
}

func setting(name string, otherwise int64) int64 {
	if value, err := strconv.ParseInt(os.Getenv(name), 10, 64); err == nil {
		return value
	}
	return otherwise
}

// Fetch writes the "executable" or "debuginfo" of a build id, given in hex.
// The error is os.ErrNotExist if no server has it.
func (c *client) Fetch(ctx context.Context, into *os.File, buildID, kind string) error {
	// The id comes from the target, and goes into a path.
	if _, err := hex.DecodeString(buildID); err != nil || buildID == "" {
		return os.ErrNotExist
	}
	if c.cache.load(into, buildID, kind) == nil {
		return nil
	}
	if len(c.servers) == 0 {
		return errors.New(`debuginfod was given no server, only "ima:" policies`)
	}
	outcome := os.ErrNotExist
	for _, server := range c.servers {
		if _, broken := c.broken.Load(server.url); broken {
			continue
		}
		err := c.downloadWithRetries(ctx, into, strings.TrimSuffix(server.url, "/")+"/buildid/"+buildID+"/"+kind)
		if err == nil {
			if !server.needsSignature {
				c.cache.store(into, buildID, kind)
			}
			return nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			if !errors.Is(err, errTooLarge) {
				c.broken.Store(server.url, true)
			}
			outcome = fmt.Errorf("debuginfod server %s: %w", withoutPassword(server.url), c.headers.mask(err))
		}
	}
	return c.headers.explain(outcome)
}

func withoutPassword(server string) string {
	if parsed, err := url.Parse(server); err == nil {
		return parsed.Redacted()
	}
	return server
}

var (
	errTooSlow  = errors.New("it sent less than 100 KB within DEBUGINFOD_TIMEOUT")
	errTooLarge = errors.New("a file is larger than DEBUGINFOD_MAXSIZE, or 4 GB")
)

func (c *client) downloadWithRetries(ctx context.Context, into *os.File, address string) error {
	for try := 0; ; try++ {
		err := c.download(ctx, into, address)
		final := err == nil || errors.Is(err, os.ErrNotExist) || errors.Is(err, errTooSlow) || errors.Is(err, errTooLarge)
		if final || try >= c.retries || ctx.Err() != nil {
			return err
		}
	}
}

func (c *client) download(ctx context.Context, into *os.File, address string) error {
	const step = 100 << 10
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.timeout, func() {
		if c.timeout > 0 {
			cancel(errTooSlow)
		}
	})
	defer watchdog.Stop()
	body, err := c.open(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	if err := rewind(into); err != nil {
		return err
	}
	var size int64
	for {
		n, err := io.CopyN(into, body, step)
		size += n
		switch {
		case size > c.maxSize:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		watchdog.Reset(c.timeout)
	}
}

func rewind(file *os.File) error {
	_, err := file.Seek(0, io.SeekStart)
	return errors.Join(err, file.Truncate(0))
}

// open reads a local file only if the user has named it. A server cannot redirect to a file.
func (c *client) open(ctx context.Context, address string) (io.ReadCloser, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if request.URL.Scheme == "file" {
		return os.Open(request.URL.Path)
	}
	request.Header.Set("User-Agent", "pystackx/"+version.Number)
	c.headers.addTo(request)
	web := http.Client{CheckRedirect: c.headers.checkRedirect}
	response, err := web.Do(request)
	if failure, wrapped := errors.AsType[*url.Error](err); wrapped {
		return nil, failure.Err // the caller names the server
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	_ = response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, os.ErrNotExist
	}
	return nil, fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
}
