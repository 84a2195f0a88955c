package native

import (
	"bytes"
	"errors"
	"os"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/native/internal/cfi"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// FileBuildID returns an ELF file's build id, or nil, and whether it has DWARF.
func FileBuildID(f *os.File) (id []byte, hasDWARF bool) {
	file, err := elfmap.Map(f)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	return bytes.Clone(file.BuildID()), file.HasDebug("info")
}

// LocateInFile is [Module.Locate] with no process, for a library or its debug file that has the build id.
// The addresses are the file's own. openDebug opens the other files to which it refers.
func LocateInFile(
	f *os.File, buildID []byte, addrs []Addr, withSource bool, openDebug func(path string) (*os.File, error),
) (located map[Addr][]Location, warnings []string, err error) {
	file, err := elfmap.Map(f)
	if err != nil {
		return nil, nil, err
	}
	m := &Module{Path: f.Name(), mapping: Mapping{Path: f.Name()}, file: file, ehFrame: cfi.EHFrame(file)}
	m.openDebug = func(name string) (*confined.File, error) { return confined.Local(openDebug(name)) }
	m.openOnce.Do(func() {})
	m.keep(file)
	defer m.close()
	if !bytes.Equal(file.BuildID(), buildID) {
		return nil, nil, errors.New("it is another build")
	}
	located = m.Locate(addrs, withSource)
	return located, m.Warnings(), nil
}
