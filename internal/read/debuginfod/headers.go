package debuginfod

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headers are those of DEBUGINFOD_HEADERS_FILE, which is how a private server is logged in to. They are secrets.
type headers struct {
	fields http.Header
	// problem says what could not be used. As in elfutils that stops no request, but it may explain one that fails.
	problem error
}

func readHeaders(path string) headers {
	if path == "" {
		return headers{}
	}
	file, err := os.Open(path)
	if err != nil {
		return headers{problem: err}
	}
	defer func() { _ = file.Close() }()
	return parseHeaders(file)
}

// parseHeaders takes one "Name: value" from each line that is not blank.
func parseHeaders(input io.Reader) headers {
	const largest = 1 << 20
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(input, largest), textunicode.BOMOverride(transform.Nop)))
	if err != nil {
		return headers{problem: err}
	}
	h := headers{fields: http.Header{}}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
	for i, line := range lines {
		name, value, _ := strings.Cut(line, ":")
		name = strings.TrimFunc(name, isBlank)
		value = strings.TrimFunc(value, isBlank)
		switch {
		case isHeaderName(name) && isHeaderValue(value):
			h.fields.Add(name, value)
		case h.problem == nil && name+value != "":
			h.problem = fmt.Errorf(`line %d is not of the form "Name: value"`, i+1)
		}
	}
	return h
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\ufeff\u200b\x1a", r) }

func isHeaderName(name string) bool {
	isForbidden := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r) }
	return name != "" && name[0] != '#' && !strings.ContainsFunc(name, isForbidden)
}

func isHeaderValue(value string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
}

func (h headers) addTo(request *http.Request) {
	for name, values := range h.fields {
		request.Header[name] = values
	}
	if host := h.fields.Get("Host"); host != "" { // net/http takes this one only from here
		request.Host = host
	}
}

// checkRedirect keeps the headers from any server but the one that was named. By itself, net/http would pass on all
// but a few well-known ones, and even those to another port or a subdomain.
func (h headers) checkRedirect(next *http.Request, earlier []*http.Request) error {
	const mostRedirects = 10
	if len(earlier) >= mostRedirects {
		return errors.New("it redirects without end")
	}
	named := earlier[0].URL
	sameHost := strings.EqualFold(next.URL.Host, named.Host)
	asSecure := next.URL.Scheme == named.Scheme || next.URL.Scheme == "https"
	if !sameHost || !asSecure {
		for name := range h.fields {
			next.Header.Del(name)
		}
	}
	return nil
}

// mask is for an error, which may quote a server that has echoed a header.
func (h headers) mask(err error) error {
	const shortestSecret = 4
	message := err.Error()
	for _, values := range h.fields {
		for word := range strings.FieldsSeq(strings.Join(values, " ")) {
			if len(word) >= shortestSecret {
				message = strings.ReplaceAll(message, word, "***")
			}
		}
	}
	if message == err.Error() {
		return err
	}
	return errors.New(message)
}

// explain adds the file's problem to why nothing was fetched. A private server may answer a stranger with "not found".
func (h headers) explain(outcome error) error {
	if h.problem == nil {
		return outcome
	}
	// The problem is not wrapped, as os.ErrNotExist would mean that there is nothing to warn of.
	problem := errors.New("DEBUGINFOD_HEADERS_FILE: " + h.problem.Error())
	if errors.Is(outcome, os.ErrNotExist) {
		return problem
	}
	return fmt.Errorf("%w; %w", outcome, problem)
}
