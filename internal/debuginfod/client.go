// Package debuginfod fetches files by build id. It runs curl, because linking in
// net/http would add half a millisecond to the start of every dump.
package debuginfod

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
)

const maxFileSize = "4294967296"

// A Client asks a list of servers in turn. It keeps nothing on disk.
type Client struct {
	servers []string
	// broken has the servers that have failed, so that each costs only one time-out.
	broken sync.Map
}

// NewClient returns a client for servers, which are URLs.
func NewClient(servers []string) *Client { return &Client{servers: servers} }

// Fetch writes the "executable" or "debuginfo" of a build id, given in hex.
// The error is os.ErrNotExist if no server has it.
func (c *Client) Fetch(into *os.File, buildID, kind string) error {
	outcome := os.ErrNotExist
	for _, server := range c.servers {
		if _, broken := c.broken.Load(server); broken {
			continue
		}
		err := download(into, strings.TrimSuffix(server, "/")+"/buildid/"+buildID+"/"+kind)
		if err == nil {
			return nil
		}
		if !errors.Is(err, os.ErrNotExist) {
			c.broken.Store(server, true)
			outcome = fmt.Errorf("debuginfod server %s: %w", server, err)
		}
	}
	return outcome
}

func download(into *os.File, url string) error {
	if _, err := into.Seek(0, 0); err != nil {
		return err
	}
	if err := into.Truncate(0); err != nil {
		return err
	}
	var complaint strings.Builder
	curl := exec.Command("curl", "--disable", "--silent", "--show-error", "--fail", "--globoff", "--location", "--proto", "=http,https",
		"--connect-timeout", "10", "--speed-limit", "1000", "--speed-time", "30", "--max-filesize", maxFileSize, "--url", url)
	curl.Stdout, curl.Stderr = into, &complaint
	switch err := curl.Run(); {
	case err == nil:
		return nil
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("fetching needs curl, which is not on PATH")
	case strings.Contains(complaint.String(), "error: 404"):
		return os.ErrNotExist
	}
	return errors.New(strings.TrimSpace(complaint.String()))
}
