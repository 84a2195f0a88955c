"""Bugs in code that numba generates. Each is given an index that is far out of bounds."""

import numba
import numpy

FAR = 1 << 42


@numba.njit
def gather(cells, at):
    return cells[at]


@numba.njit
def scatter(cells, at):
    cells[at] = 1


@numba.njit
def total(cells, at):
    result = 0.0
    for i in range(3):
        result += cells[at * i]
    return result


def compiled(kernel):
    kernel(numpy.zeros(4), 0)
    return lambda _: kernel(numpy.zeros(4), FAR)
