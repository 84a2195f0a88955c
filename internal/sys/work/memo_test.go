package work

import "testing"

type closeCounter struct{ closed int }

func (c *closeCounter) Close() { c.closed++ }

func TestMemo(t *testing.T) {
	type one int
	type other int
	memo := &Memo{}
	file := &closeCounter{}
	computed := 0
	next := func() int { computed++; return computed }
	got := [...]int{Remember(memo, one(1), next), Remember(memo, one(1), next), Remember(memo, other(1), next), Remember(nil, one(1), next)}
	if got != [...]int{1, 1, 2, 3} {
		t.Error(got)
	}
	if !Keep(memo, "file", file) || Keep(memo, "file", &closeCounter{}) {
		t.Error("only the first value of a key is to be taken")
	}
	for i := range maxRemembered {
		Keep(memo, i, i)
	}
	if Keep(memo, "more", 1) {
		t.Error("a full memo has taken a value")
	}
	memo.Close()
	if file.closed != 1 {
		t.Error("closed", file.closed, "times")
	}
}
