/* Threads that notice if an inspector disturbs them. */
#include "api.h"
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static atomic_long interruptions, signals, signal_sum, longest_pause;

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Each of these calls fails with EINTR after any ptrace stop. */
static PyObject *wait_fragile(PyObject *self, PyObject *kind) {
    const char *name;
    int pair[2], poller = epoll_create1(0);
    struct epoll_event event;
    struct timeval day = {86400};
    sigset_t set;
    if (!PyArg_Parse(kind, "s", &name)) return 0;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &day, sizeof day);
    PyEval_SaveThread();
    for (;;) {
        int result = 0;
        switch (name[0]) {
        case 'e': result = epoll_wait(poller, &event, 1, -1); break;
        case 's': result = sigtimedwait(&set, 0, &(struct timespec){86400}); break;
        case 'r': result = recv(pair[0], &event, 1, 0); break;
        case 'b': /* a busy event loop, which may fall asleep just as it is being stopped */
            for (long end = nanoseconds() + 100000; nanoseconds() < end;) {}
            result = epoll_pwait2(poller, &event, 1, &(struct timespec){0, 50000}, 0);
        }
        interruptions += result < 0 && errno == EINTR;
    }
}

static void count_signal(int number, siginfo_t *info, void *context) {
    signal_sum += info->si_value.sival_int;
    signals++;
}

static PyObject *count_signals(PyObject *self, PyObject *unused) {
    struct sigaction action = {.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGRTMIN + 2, &action, 0);
    return Py_BuildValue("i", SIGRTMIN + 2);
}

/* Runs without the GIL, and keeps the longest time for which it did not. */
static PyObject *spin(PyObject *self, PyObject *unused) {
    PyEval_SaveThread();
    for (long last = nanoseconds(), now;; last = now)
        if ((now = nanoseconds()) - last > longest_pause) longest_pause = now - last;
}

static PyObject *counters(PyObject *self, PyObject *unused) {
    return Py_BuildValue("{slslslsl}", "Interruptions", interruptions, "Signals", signals, "SignalSum", signal_sum,
                         "LongestPause", atomic_exchange(&longest_pause, 0));
}

static void *only_c(void *started) {
    pthread_setname_np(pthread_self(), "only-c");
    pthread_barrier_wait(started);
    for (;;) pause();
}

static PyObject *start_c_thread(PyObject *self, PyObject *unused) {
    static pthread_barrier_t started;
    pthread_t thread;
    pthread_barrier_init(&started, 0, 2);
    pthread_create(&thread, 0, only_c, &started);
    pthread_barrier_wait(&started);
    return NONE;
}

static PyObject *exit_thread(PyObject *self, PyObject *unused) {
    PyEval_SaveThread();
    pthread_exit(0);
}

PyMethodDef target_functions[] = {
    {"wait_fragile", wait_fragile, METH_O},
    {"count_signals", count_signals, METH_NOARGS},
    {"spin", spin, METH_VARARGS},
    {"counters", counters, METH_NOARGS},
    {"start_c_thread", start_c_thread, METH_NOARGS},
    {"exit_thread", exit_thread, METH_NOARGS},
    {0},
};
