package inspect

import (
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/show/redact"
)

// withMasker returns the options of one report, whose readings all teach the same masker.
func (o Options) withMasker() Options {
	o.Masker = redact.Unless(o.ShowSecrets)
	return o
}

// learnSecrets is the only use of a process's whole environment, which never goes into a report.
func learnSecrets(p *capture.Process, masker *redact.Masker) {
	if masker != nil {
		p.Guard("looking for secrets in the environment", func() { masker.LearnEnvironment(p.Environment()) })
	}
}
