package live

import "github.com/pystackx/pystackx/native"

const hostArch = native.AMD64

func (r *registerSet) result() int64         { return int64(r.Rax) }
func (r *registerSet) setResult(value int64) { r.Rax = uint64(value) }
