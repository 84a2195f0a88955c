/* Lets a thread write down its own C stack with libgcc's unwinder. */
#include "api.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

extern void *__libc_stack_end;

/* What was recorded before the stack was damaged, and where the damage begins. */
static __thread char *outer_frames;
static __thread uintptr_t damage;

static _Unwind_Reason_Code write_frame(struct _Unwind_Context *context, void *out) {
    uintptr_t sp = _Unwind_GetCFA(context);
#ifdef __aarch64__
    /* For an interrupted frame, libgcc gives the place of the saved registers instead. */
    int interrupted = 0;
    _Unwind_GetIPInfo(context, &interrupted);
    if (interrupted) sp = ((mcontext_t *)sp)->sp;
#endif
    fprintf(out, "[%lu,%lu,%lu],", _Unwind_GetIP(context), sp, _Unwind_GetRegionStart(context));
    return damage && sp <= damage && damage - sp < 64 ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* A JSON list of [pc, sp, function], innermost first. null stands for the damage. */
static inline __attribute__((always_inline)) char *c_frames(void) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    fputc('[', out);
    _Unwind_Backtrace(write_frame, out);
    fprintf(out, "null%s%s]", outer_frames ? "," : "", outer_frames ? outer_frames : "");
    fclose(out);
    return text;
}

void stop_records_at(uintptr_t frame_address) { damage = frame_address; }

/* Keeps the present frames, to stand for what later records cannot reach. */
void record_outer_frames(void) {
    char *text = c_frames();
    for (outer_frames = ++text; text[1]; text++) {}
    *text = 0;
}

static PyObject *capture(PyObject *self, PyObject *unused) {
    char *text = c_frames();
    PyObject *result = Py_BuildValue("s", text);
    free(text);
    return result;
}

/* Under Yama, only an ancestor may otherwise look. */
static void allow_inspection(void) { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); }

static uintptr_t stack_top(void) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    uintptr_t top = (uintptr_t)low + size, start = (uintptr_t)__libc_stack_end;
    return start > (uintptr_t)low && start <= top ? start : top;
}

/* Prints the calling thread's stacks. The first C frame is this function's. */
__attribute__((noinline)) void announce(void) {
    char self[64] = "";
    int pid = 0, tid = 0;
    allow_inspection(); /* a forked child does not inherit it */
    /* These are the ids that the test sees, also from outside a pid namespace. */
    if (readlink("/proc/thread-self", self, sizeof self - 1) < 0 || sscanf(self, "%d/task/%d", &pid, &tid) != 2)
        pid = getpid(), tid = syscall(SYS_gettid);
    PyObject *record = PyImport_ImportModule("record");
    if (!record || !PyObject_CallMethod(record, "announce", "siik", c_frames(), pid, tid, stack_top())) {
        PyErr_Print();
        _exit(70);
    }
}

static PyObject *park(PyObject *self, PyObject *unused) {
    announce();
    PyEval_SaveThread();
    for (;;) pause();
}

static PyObject *park_with_gil(PyObject *self, PyObject *unused) {
    announce();
    for (;;) pause();
}

static PyObject *get_stack_top(PyObject *self, PyObject *unused) { return Py_BuildValue("k", stack_top()); }

static PyMethodDef functions[] = {
    {"stack_top", get_stack_top, METH_NOARGS},
    {"capture", capture, METH_VARARGS},
    {"park", park, METH_VARARGS},
    {"park_with_gil", park_with_gil, METH_VARARGS},
    {0},
};

void add_functions(PyMethodDef *f) {
    for (; f->name; f++)
        PyObject_SetAttrString(PyImport_AddModule("truth"), f->name, PyCFunction_NewEx(f, 0, 0));
}

/* Makes the module "truth" in the current interpreter. */
void install(void) {
    allow_inspection();
    add_functions(functions);
    add_functions(caller_functions);
    add_functions(damage_functions);
    add_functions(target_functions);
    add_functions(lock_functions);
    add_functions(work_functions);
}
