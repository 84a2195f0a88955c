package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestSilentPeer(t *testing.T) {
	calls := wait{Kind: report.OnSocket, Peer: &report.Peer{Address: "db", State: report.Unanswered, SilentSeconds: 2}}
	checkHang(t, "silent-peer[1 2 3]", python(asleep(1, calls), asleep(2, calls), asleep(3, calls)),
		func(p *process) { p.Threads[0].Wait.Peer.State = report.Answered },
		func(p *process) { p.Threads[0].Wait.Peer.SilentSeconds = 0.5 },
		func(p *process) { p.Threads[0].Wait.Peer.Address = "cache" },
		func(p *process) { p.Threads[0].Frames = stack("py:f site:blpop") })
}

func TestOneCallerIsEnoughIfNoConnectionIsMade(t *testing.T) {
	connects := wait{Kind: report.OnSocket, Peer: &report.Peer{Address: "db", State: report.Connecting}}
	checkHang(t, "silent-peer[1]", python(asleep(1, connects)), briefly(0))
}
