package testbed

import (
	"crypto/rand"
	"strings"
	"testing"
)

func TestDisableResultCache(t *testing.T) {
	for _, disable := range []string{"", "1"} {
		t.Setenv("DISABLE_CACHE", disable)
		// The pattern is part of the cache's key, so no earlier run counts.
		args := []string{"test", "-vet=off", "-run", "TestPasses|" + rand.Text(), "./testdata/cached"}
		Run(t, "go", args...)
		if second := Run(t, "go", args...); strings.Contains(second, "(cached)") != (disable == "") {
			t.Errorf("with DISABLE_CACHE=%q, the second run printed %q", disable, second)
		}
	}
}
