package live

import (
	"testing"
	"time"
)

func TestEvidenceThatAThreadOnlyComputes(t *testing.T) {
	const ms = time.Millisecond
	type step struct {
		at, total, system time.Duration
		sleeps, switches  int
		queued            bool
	}
	for _, c := range []struct {
		name             string
		looks            []step
		computes, steady bool
	}{
		{"one look is no evidence that it stays awake", []step{{total: 900 * ms}}, true, false},
		{"it has computed all its life", []step{{total: 900 * ms}, {at: 2 * ms, total: 900 * ms}}, true, true},
		{"it has not been watched for long enough", []step{{total: 900 * ms}, {at: ms, total: 900 * ms}}, true, false},
		{"it has slept between the looks", []step{{total: 900 * ms}, {at: 9 * ms, total: 900 * ms, sleeps: 1}}, true, false},
		{"it is new", []step{{}, {at: 9 * ms, total: 10 * ms}}, false, false},
		{"it lives in the kernel", []step{{total: 900 * ms, system: 800 * ms}, {at: 50 * ms, total: 950 * ms, system: 840 * ms}}, false, false},
		{"it lived in the kernel, and now computes", []step{{total: 900 * ms, system: 800 * ms}, {at: 20 * ms, total: 920 * ms, system: 800 * ms}}, true, true},
		{"it computed, and now lives in the kernel", []step{
			{total: 9000 * ms}, {at: 100 * ms, total: 9100 * ms, system: 100 * ms}}, false, false},
		{"it was woken, and has had no processor", []step{{total: 900 * ms, queued: true}, {at: 9 * ms, total: 900 * ms, queued: true}}, true, false},
		{"it ran, and lost its processor", []step{{total: 900 * ms}, {at: 9 * ms, total: 900 * ms, switches: 1, queued: true}}, true, true},
	} {
		var h habits
		var computes, steady bool
		start := time.Now()
		for _, s := range c.looks {
			now := look{at: start.Add(s.at), sleeps: s.sleeps, switches: s.switches, queued: s.queued, used: processorTime{s.total, s.system}}
			computes, steady = h.note(now, 2*ms)
		}
		if computes != c.computes || steady != c.steady {
			t.Errorf("%s: computes %v, steady %v", c.name, computes, steady)
		}
	}
}
