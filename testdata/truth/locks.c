/* The C library's locks, for fixtures that hang on them. */
#include "api.h"
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutexes[4] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static char python_mutex;
void PyMutex_Lock(char *) __attribute__((weak));

__attribute__((constructor)) static void make_special_mutexes(void) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&mutexes[2], &attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_NONE);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutexes[3], &attributes);
}

/* c_lock(ACTION, NUMBER) lets go of the GIL meanwhile, unless the action ends in "-with-gil". */
static PyObject *c_lock(PyObject *self, PyObject *arguments) {
    const char *action;
    unsigned long n = 0;
    if (!PyArg_ParseTuple(arguments, "s|k", &action, &n)) return 0;
    if (!strcmp(action, "pymutex")) {
        PyMutex_Lock(&python_mutex);
        return NONE;
    }
    void *state = strstr(action, "-with-gil") ? 0 : PyEval_SaveThread();
    if (!strncmp(action, "lock", 4)) pthread_mutex_lock(&mutexes[n]); /* line: c_lock */
    if (!strcmp(action, "unlock")) pthread_mutex_unlock(&mutexes[n]);
    if (!strcmp(action, "timed")) pthread_mutex_timedlock(&mutexes[n], &(struct timespec){time(0) + 86400});
    if (!strcmp(action, "read")) pthread_rwlock_rdlock(&rwlock);
    if (!strcmp(action, "write")) pthread_rwlock_wrlock(&rwlock);
    if (!strcmp(action, "wait")) pthread_cond_wait(&condition, &mutexes[n]);
    if (!strcmp(action, "join")) pthread_join(n, 0);
    if (state) PyEval_RestoreThread(state);
    return NONE;
}

static void *join_the_starter(void *starter) {
    pthread_setname_np(pthread_self(), "joiner");
    pthread_join((pthread_t)starter, 0);
    return 0;
}

static PyObject *be_joined(PyObject *self, PyObject *unused) {
    pthread_t thread;
    pthread_create(&thread, 0, join_the_starter, (void *)pthread_self());
    return NONE;
}

static PyObject *get_tid(PyObject *self, PyObject *unused) { return Py_BuildValue("l", syscall(SYS_gettid)); }

PyMethodDef lock_functions[] = {
    {"c_lock", c_lock, METH_VARARGS},
    {"be_joined", be_joined, METH_NOARGS},
    {"gettid", get_tid, METH_NOARGS},
    {0},
};
