cdef extern from "unistd.h":
    int pause() nogil


cdef int wait_here(int rounds) noexcept nogil:
    while rounds:
        pause()  # line: wait_here
    return 0


cdef class Grid:
    def fill(self):
        print("READY", flush=True)
        with nogil:
            wait_here(1)  # line: fill


def first():
    pass


def do_it():
    next(cells())  # line: do_it


def cells():
    yield Grid().fill()  # line: cells
