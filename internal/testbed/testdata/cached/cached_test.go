// Package cached is run by TestDisableResultCache.
package cached

import (
	"log"
	"os"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
)

func TestMain(m *testing.M) {
	if os.Getenv("DISABLE_CACHE") != "" {
		if err := testbed.DisableResultCache(); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

func TestPasses(*testing.T) {}
