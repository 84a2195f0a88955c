package native

import (
	"sync/atomic"

	"github.com/pystackx/pystackx/internal/sys/confined"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native/internal/elfmap"
)

// maxSharedFiles stays well below the kernel's limit on mappings.
const maxSharedFiles = 2048

// Share has the space use what others have found in the same files. Call it first, and close the memo last.
func (s *Space) Share(memo *work.Memo) { s.memo = memo }

// Shared returns what was given to Share.
func (s *Space) Shared() *work.Memo { return s.memo }

// A fileIdentity includes the time of the last change, which cannot be set back.
type fileIdentity struct {
	device, inode uint64
	size, changed int64
}

// openImage takes over a file, which each target must have opened for itself. It returns a zero identity if the image is not shared.
func (s *Space) openImage(f *confined.File) (*elfmap.File, fileIdentity, error) {
	type fileCount struct{}
	identity := fileIdentity{f.Device, f.Inode, f.Size, f.Changed.UnixNano()}
	if image, found := work.Recall[*elfmap.File](s.memo, identity); found && f.Local != nil {
		_ = f.Close()
		return image.Borrow(), identity, nil
	}
	image, err := elfmap.Open(f)
	if err != nil || s.memo == nil || f.Local == nil ||
		work.Remember(s.memo, fileCount{}, func() *atomic.Int32 { return &atomic.Int32{} }).Add(1) > maxSharedFiles ||
		!work.Keep(s.memo, identity, image) {
		return image, fileIdentity{}, err
	}
	return image.Borrow(), identity, nil
}

// sharedRanges spares a search at an address, whose result depends only on the module's file.
func (m *Module) sharedRanges(at Addr, search func() Ranges) Ranges {
	type query struct {
		file   fileIdentity
		offset Addr
	}
	if !m.open() || m.identity == (fileIdentity{}) || m.changed.Load() {
		return search()
	}
	moved := func(ranges Ranges, by Addr) (result Ranges) {
		for _, r := range ranges {
			result = append(result, Range{r.Start + by, r.End + by})
		}
		return result
	}
	return moved(work.Remember(m.space.memo, query{m.identity, at - m.bias}, func() Ranges { return moved(search(), -m.bias) }), m.bias)
}
