package native

import (
	"sync/atomic"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// maxSharedFiles stays well below the kernel's limit on mappings.
const maxSharedFiles = 2048

// Share lets the space reuse what other spaces have found in the same files. Call Share before any other method, and
// close the memo after the last space.
func (s *Space) Share(memo *work.Memo) { s.memo = memo }

// Shared returns what was given to Share.
func (s *Space) Shared() *work.Memo { return s.memo }

// A fileIdentity tells one version of a file from all others. It includes the time of the inode's last change, which
// cannot be set back.
type fileIdentity struct {
	device, inode uint64
	size, changed int64
}

// openImage takes over a file and maps it, unless another space has mapped the same file. Each target must still have
// opened the file for itself, to prove that it may. The identity is zero if the image is not shared.
func (s *Space) openImage(f *confined.File) (*elfmap.File, fileIdentity, error) {
	if s.memo == nil || f.Local == nil {
		image, err := elfmap.Open(f)
		return image, fileIdentity{}, err
	}
	identity := fileIdentity{f.Device, f.Inode, f.Size, f.Changed.UnixNano()}
	if image, found := work.Recall[*elfmap.File](s.memo, identity); found {
		_ = f.Close()
		return image.Borrow(), identity, nil
	}
	image, err := elfmap.Open(f)
	if err != nil {
		return nil, fileIdentity{}, err
	}
	type fileCount struct{}
	sharedFiles := work.Remember(s.memo, fileCount{}, func() *atomic.Int32 { return &atomic.Int32{} })
	if sharedFiles.Add(1) > maxSharedFiles || !work.Keep(s.memo, identity, image) {
		return image, fileIdentity{}, nil
	}
	return image.Borrow(), identity, nil
}

// isShared reports whether other spaces use the module's image, and the image is still what the process loaded.
func (m *Module) isShared() bool {
	return m.open() && m.identity != (fileIdentity{}) && !m.changed.Load()
}

// oncePerFile answers a question about a module's file once for all the processes that have loaded the file. The
// answer must not depend on where the file is loaded.
func oncePerFile[Question comparable, Answer any](m *Module, question Question, answer func() Answer) Answer {
	if !m.isShared() {
		return answer()
	}
	// A memo for each file keeps one file's many answers from crowding the images out of the space's memo.
	type answersAbout fileIdentity
	answers := work.Remember(m.space.memo, answersAbout(m.identity), func() *work.Memo { return &work.Memo{} })
	return work.Remember(answers, question, answer)
}

// codeMemory is where to read the module's instructions. A shared image costs no system call, and its pages are
// faulted in once for all processes. For a single process those faults would cost more than the calls.
func (m *Module) codeMemory() Memory {
	if m.isShared() {
		return fileCode{m}
	}
	return m.space
}

// fileCode reads from a module's file what the file has, and the rest from the target.
type fileCode struct{ module *Module }

func (c fileCode) Read(addr Addr, p []byte) error {
	stored := c.module.file.At(uint64(addr-c.module.bias), uint64(len(p)))
	if stored == nil {
		return c.module.space.Read(addr, p)
	}
	copy(p, stored)
	return nil
}
