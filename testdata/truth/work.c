/* Two ways from C into Python, and work that notices how long it takes. */
#include "api.h"
#include <time.h>

static __attribute__((noinline)) PyObject *heavy_in_c(PyObject *self, PyObject *callback) {
    PyObject *result = PyObject_CallObject(callback, 0);
    STAY();
    return result;
}

static __attribute__((noinline)) PyObject *light_in_c(PyObject *self, PyObject *callback) {
    PyObject *result = PyObject_CallFunction(callback, "()");
    STAY();
    return result;
}

static long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static PyObject *cpu_time(PyObject *self, PyObject *unused) { return Py_BuildValue("l", now(CLOCK_THREAD_CPUTIME_ID)); }

/* Spins for some milliseconds, and returns the nanoseconds for which it was kept from that. */
static PyObject *time_taken_away(PyObject *self, PyObject *argument) {
    long milliseconds, away = 0;
    if (!PyArg_Parse(argument, "l", &milliseconds)) return 0;
    for (long last = now(CLOCK_MONOTONIC), end = last + milliseconds * 1000000, time; last < end; last = time)
        if ((time = now(CLOCK_MONOTONIC)) - last > 1000) away += time - last;
    return Py_BuildValue("l", away);
}

PyMethodDef work_functions[] = {
    {"heavy_in_c", heavy_in_c, METH_O},
    {"light_in_c", light_in_c, METH_O},
    {"cpu_time", cpu_time, METH_NOARGS},
    {"time_taken_away", time_taken_away, METH_O},
    {0},
};
