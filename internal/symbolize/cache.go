package symbolize

import (
	"sync"

	"github.com/pystackx/pystackx/native"
)

// A Cache spares the processes of one report from looking up the same places in the same files. Its zero value is ready.
// It is safe for concurrent use.
type Cache struct{ places sync.Map }

type cachedPlace struct {
	device, inode uint64
	modified      int64
	offset        native.Addr
	withSource    bool
}

// locate is [native.Module.Locate]. A module with any warning is left out, as its file may not be what it has loaded.
func (c *Cache) locate(space *native.Space, module *native.Module, addrs []native.Addr, withSource bool) map[native.Addr][]native.Location {
	mapping, _ := space.MappingFrom(addrs[0])
	if c == nil || mapping.Inode == 0 || module.Modified().IsZero() || len(module.Warnings()) > 0 {
		return module.Locate(addrs, withSource)
	}
	placeOf := func(addr native.Addr) cachedPlace {
		return cachedPlace{mapping.Device, mapping.Inode, module.Modified().UnixNano(), addr - module.Bias(), withSource}
	}
	found := map[native.Addr][]native.Location{}
	var missing []native.Addr
	for _, addr := range addrs {
		if locations, cached := c.places.Load(placeOf(addr)); cached {
			found[addr], _ = locations.([]native.Location)
		} else {
			missing = append(missing, addr)
		}
	}
	if len(missing) == 0 {
		return found
	}
	located := module.Locate(missing, withSource)
	for _, addr := range missing {
		if found[addr] = located[addr]; len(module.Warnings()) == 0 {
			c.places.Store(placeOf(addr), located[addr])
		}
	}
	return found
}
