from libc.stdlib cimport abort


cdef int load(size_t address):
    return (<int *>address)[0]


def cdef_read(size_t address):
    return load(address) + 1


def direct_write(size_t address):
    (<int *>address)[0] = 1


def gives_up(size_t address):
    if address == 8:
        abort()


cdef class Buffer:
    def poke(self, size_t address):
        (<long *>address)[1] = 2


def in_method(address):
    Buffer().poke(address)
