package hang

import (
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestOpenPipe(t *testing.T) {
	reader := asleep(1, wait{Kind: report.OnPipe, Others: []report.Other{{PID: 7, Stray: true}}})
	writerIsAChild := func(p *process) { p.Threads[0].Wait.Others[0] = report.Other{PID: 7, Descendant: true} }
	checkHang(t, "open-pipe[1] inferred", python(reader), briefly(0), writerIsAChild)

	reader.Wait.ExitedPID = 6
	checkHang(t, "open-pipe[1]", python(reader), briefly(0))
}
