package hang

import (
	"os"
	"strings"
	"testing"
)

func TestEachRuleHasAFileAndATest(t *testing.T) {
	for _, rule := range allRules {
		stem := strings.ReplaceAll(string(rule.kind), "-", "_")
		for _, file := range []string{stem + ".go", stem + "_test.go"} {
			if _, err := os.Stat(file); err != nil {
				t.Error(err)
			}
		}
		if About(rule.kind).Heading == "" {
			t.Errorf("%s has no heading", rule.kind)
		}
	}
}

func TestKindOfALaterRelease(t *testing.T) {
	if got := About("livelock"); got != (Description{Heading: "Finding"}) {
		t.Errorf("%+v", got)
	}
}
