package cpython

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pystackx/pystackx/internal/testbed"
	"github.com/pystackx/pystackx/offsets"
)

// describeCodes has an interpreter say what it makes of some of its own library.
const describeCodes = `
import dis, json, os, sys
def gather(c, names, texts):
    names += c.co_names + c.co_varnames + c.co_cellvars + c.co_freevars
    todo = list(c.co_consts)
    for x in todo:
        if isinstance(x, str): texts.append(x)
        elif isinstance(x, (tuple, frozenset)): todo += x
        elif hasattr(x, "co_name") and x.co_name[0] == "<": gather(x, names, texts)
    return names, texts
for name in "threading argparse subprocess typing enum tarfile asyncio/base_events asyncio/tasks logging/__init__ unittest/mock".split():
    text = open(os.path.dirname(os.__file__) + "/" + name + ".py", encoding="utf-8").read()
    codes, out = [compile(text, name, "exec")], []
    for c in codes:
        codes += [x for x in c.co_consts if hasattr(x, "co_name")]
        names, texts = gather(c, [], [])
        out.append(dict(Name=c.co_name, First=c.co_firstlineno, Globals=c.co_names, Names=names, Strings=texts,
            Table=list(getattr(c, "co_linetable", None) or c.co_lnotab), Code=list(c.co_code) if sys.version_info < (3, 11) else [],
            Lines=sorted({n for _, n in dis.findlinestarts(c) if n})))
    print(json.dumps(dict(Text=text, Codes=out)))
`

type listed struct {
	globals, all []string
	code         []byte
}

func (l listed) has(matches func(string) bool) bool { return slices.ContainsFunc(l.all, matches) }
func (l listed) bytecode() []byte                   { return l.code }

func (l listed) global(index int) string {
	if index >= len(l.globals) {
		return ""
	}
	return l.globals[index]
}

func TestSourceIsCheckedAgainstCode(t *testing.T) {
	for _, python := range testbed.Pythons(t) {
		if python.Version < 306 || strings.HasPrefix(python.Name, "pyenv") {
			continue
		}
		t.Run(python.Name, func(t *testing.T) {
			t.Parallel()
			total := 0
			caught := 0
			for document := range strings.Lines(testbed.Run(t, python.Path, "-c", describeCodes)) {
				var file struct {
					Text  string
					Codes []struct {
						Name                    string
						First                   int
						Globals, Names, Strings []string
						Table, Code             []byte
						Lines                   []int
					}
				}
				testbed.Check(t, json.Unmarshal([]byte(document), &file))
				lines := strings.Split(file.Text, "\n")
				for _, c := range file.Codes {
					code := &Code{Name: c.Name, FirstLine: c.First, table: c.Table, lineFormat: traitsOf(offsets.Version{Major: 3, Minor: python.Version % 100}).lineFormat}
					words := listed{c.Globals, append(c.Names, c.Strings...), c.Code}
					for _, n := range c.Lines {
						if contradicts(code, words, n, lines) {
							t.Errorf("%s: healthy line %d is doubted: %s", c.Name, n, lines[n-1])
						}
						if n > c.First && strings.Contains(lines[n-1], "(") && c.Name[0] != '<' {
							original := lines[n-1]
							lines[n-1] = "        delete_all_rows()"
							total++
							if contradicts(code, words, n, lines) {
								caught++
							}
							lines[n-1] = original
						}
					}
				}
			}
			if total == 0 || caught < total*98/100 {
				t.Errorf("%d of %d replaced lines were noticed", caught, total)
			}
		})
	}
}

func FuzzContradicts(f *testing.F) {
	f.Add("def f():\n  g(rb'a', '''b''') # c\n", []byte{0xd8, 2, 5, 0xf0, 0, 0, 3, 9})
	f.Fuzz(func(_ *testing.T, text string, table []byte) {
		code := &Code{Name: "f", FirstLine: 1, table: table, lineFormat: locations}
		contradicts(code, listed{nil, []string{"g", "b"}, table}, 2, strings.Split(text, "\n"))
	})
}
