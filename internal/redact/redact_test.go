package redact

import (
	"cmp"
	"strings"
	"testing"
)

func TestMasking(t *testing.T) {
	command := func(line string) string { return strings.Join(Command(strings.Fields(line)), " ") }
	for _, c := range []struct {
		mask       func(string) string
		text, want string
	}{
		{Text, "postgres://me:p@ss@db:5432/x", "postgres://me:***@db:5432/x"},
		{Text, "redis://:s3@db/0", "redis://:***@db/0"},
		{Text, "https://h/x?api_key=abc&n=1", "https://h/x?api_key=***&n=1"},
		{Text, "{'password': 'a b', 'user': 'me'}", "{'password': ***, 'user': 'me'}"},
		{Text, "sh -c 'up --token abc'", "sh -c 'up --token ***'"},
		{Text, "http://db:5432/me@home max_tokens=5 --token-file=x", ""},
		{Source, `connect(password="abc")`, "connect(password=***)"},
		{Source, `run("up --token=abc")`, `run("up --token=***")`},
		{Source, "connect(password=password)", ""},
		{command, "app --db-password abc --token=a&b DB_PASS=c -v", "app --db-password *** --token=*** DB_PASS=*** -v"},
		{command, "app --no-password --port 1 token x --passes 3", ""},
	} {
		if got := c.mask(c.text); got != cmp.Or(c.want, c.text) {
			t.Errorf("%s gives %s, want %s", c.text, got, cmp.Or(c.want, c.text))
		}
	}
	for name, want := range map[string]bool{"password": true, "API_KEY": true, "client_secret_b64": true, "key": false, "passes": false} {
		if IsSecret(name) != want {
			t.Errorf("%s should give %v", name, want)
		}
	}
}

func FuzzMask(f *testing.F) {
	f.Add("--token='a ", "b://c:d@e")
	f.Fuzz(func(t *testing.T, before, after string) {
		Source(before + after)
		const secret = "hunter2"
		masked := strings.Join(Command([]string{before, "--password=" + secret, after}), " ")
		if strings.Contains(masked, secret) && !strings.Contains(before+" "+after, secret) {
			t.Error(masked)
		}
	})
}
