package symbolize

import (
	"github.com/pystackx/pystackx/internal/read/capture"
	"github.com/pystackx/pystackx/internal/sys/work"
	"github.com/pystackx/pystackx/native"
)

type cachedPlace struct {
	device, inode uint64
	modified      int64
	offset        native.Addr
	withSource    bool
}

func isIdentifiable(module *native.Module, mapping native.Mapping) bool {
	return mapping.Inode != 0 && !module.Modified().IsZero() && len(module.Warnings()) == 0
}

// locate is [native.Module.Locate], but looks each place in a file up once for all processes. A module with any warning
// shares nothing, as its file may not be what the process has loaded.
func locate(p *capture.Process, module *native.Module, addrs []native.Addr, withSource bool) map[native.Addr][]native.Location {
	mapping, _ := p.Space.MappingFrom(addrs[0])
	if p.Memo == nil || !isIdentifiable(module, mapping) {
		return module.Locate(addrs, withSource)
	}
	placeOf := func(addr native.Addr) cachedPlace {
		return cachedPlace{mapping.Device, mapping.Inode, module.Modified().UnixNano(), addr - module.Bias(), withSource}
	}
	found := map[native.Addr][]native.Location{}
	var missing []native.Addr
	for _, addr := range addrs {
		if locations, cached := work.Recall[[]native.Location](p.Memo, placeOf(addr)); cached {
			found[addr] = locations
		} else {
			missing = append(missing, addr)
		}
	}
	if len(missing) == 0 {
		return found
	}
	located := module.Locate(missing, withSource)
	for _, addr := range missing {
		found[addr] = located[addr]
		if len(module.Warnings()) == 0 {
			work.Keep(p.Memo, placeOf(addr), located[addr])
		}
	}
	return found
}
