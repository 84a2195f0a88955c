package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestExitBlocked(t *testing.T) {
	p := python(asleep(1, wait{Kind: report.OnJoin, OwnerTID: 2}), asleep(2, longSleep))
	p.Exiting = true
	checkHang(t, "exit-blocked[2]", p, briefly(1), func(p *process) { p.Exiting = false })
}
