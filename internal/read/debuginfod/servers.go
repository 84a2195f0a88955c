package debuginfod

import "strings"

// A server is one address of DEBUGINFOD_URLS, with the policy that was in force for it.
type server struct {
	url string
	// needsSignature is set under ima:enforcing. This client checks no signatures, and gdb trusts whatever is in the
	// cache, so such a server's files are used but never stored.
	needsSignature bool
}

// parseServers takes each word that begins with "ima:" as the policy for the servers after it.
// As in elfutils, a policy that is not known leaves the last one in force.
func parseServers(words []string) (servers []server) {
	enforcing := false
	for _, word := range words {
		switch {
		case word == "ima:enforcing":
			enforcing = true
		case word == "ima:ignore":
			enforcing = false
		case !strings.HasPrefix(word, "ima:"):
			servers = append(servers, server{url: word, needsSignature: enforcing})
		}
	}
	return servers
}
