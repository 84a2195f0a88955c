package symbols

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// maxDemangledLog2 bounds the output: a short mangled name can expand exponentially.
const maxDemangledLog2 = 12

// Readable returns the source-level name of a symbol: demangled, with no
// parameter list and none of the suffixes that compilers give to clones.
func Readable(symbol string) (name string) {
	if strings.HasPrefix(symbol, "_Z") || strings.HasPrefix(symbol, "_R") {
		defer func() {
			if recover() != nil {
				name = symbol
			}
		}()
		plain, err := demangle.ToString(symbol, demangle.NoParams, demangle.NoClones, demangle.MaxLength(maxDemangledLog2))
		if err == nil {
			return plain
		}
	}
	if base, suffix, found := strings.Cut(symbol, "."); found && base != "" {
		switch kind, _, _ := strings.Cut(suffix, "."); kind {
		case "cold", "warm", "part", "isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq":
			return base
		}
	}
	return symbol
}
