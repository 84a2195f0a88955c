package symbolize

import (
	"bytes"
	"testing"

	"github.com/pystackx/pystackx/report"
)

func TestCythonNames(t *testing.T) {
	for symbol, want := range map[string]string{
		"__pyx_pf_3pkg_3mod_work": "work", "__pyx_pf_3pkg_3mod_2do_it": "do_it", "__pyx_pw_3mod_3run_all": "run_all",
		"__pyx_pf_3mod_4Pool_take": "Pool.take", "__pyx_pw_3mod_4Pool_3give_back": "Pool.give_back", "__pyx_f_3mod_4pool__grow": "pool._grow",
		"__pyx_pf_3mod_4Pool_4size___get__": "Pool.size.__get__", "__pyx_fuse_0__pyx_f_3mod_add": "add", "__pyx_pymod_exec_mod": "<module>",
		"__pyx_tp_new_3mod_Pool": "", "__Pyx_PyObject_Call": "", "__pyx_f_": "",
	} {
		if got, _ := cythonName(symbol, "/x/mod.cpython-312-x86_64-linux-gnu.so"); got != want {
			t.Errorf("%s is %q, want %q", symbol, got, want)
		}
	}
}

func FuzzCython(f *testing.F) {
	f.Add("__pyx_gb_1m_2generator", []byte("static int __pyx_gb_1m_2generator(void) {\n/* \"m.pyx\":3\n * x # <<<<<<<<<<<<<<\n*/\nx;\n__Pyx_AddTraceback(\"g\""), uint8(4))
	f.Fuzz(func(t *testing.T, symbol string, source []byte, line uint8) {
		if name, found := cythonName(symbol, "m.so"); found && name == "" {
			t.Error("an empty name")
		}
		if origin, found := findOrigin(bytes.Split(source, []byte("\n")), report.Generated{Function: symbol, Line: int(line) + 1}); found && origin.line <= 0 {
			t.Error(origin)
		}
	})
}
