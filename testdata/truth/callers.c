/* Sound ways for C to call Python. */
#include "api.h"
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static inline __attribute__((always_inline)) PyObject *inlined_step(PyObject *callable) {
    PyObject *result = PyObject_CallObject(callable, 0); /* line: inlined_step */
    STAY();
    return result;
}

static PyObject *call_back(PyObject *self, PyObject *callable) {
    PyObject *result = inlined_step(callable); /* line: call_back */
    STAY();
    return result;
}

static __attribute__((noinline)) PyObject *descend(PyObject *callable, long depth) {
    PyObject *result = depth ? descend(callable, depth - 1) : PyObject_CallObject(callable, 0);
    STAY();
    return result;
}

static PyObject *call_deep(PyObject *self, PyObject *arguments) {
    PyObject *callable;
    long depth;
    return PyArg_ParseTuple(arguments, "Ol", &callable, &depth) ? descend(callable, depth) : 0;
}

static void *thread_main(void *callable) {
    PyGILState_Ensure();
    PyObject_CallObject(callable, 0);
    STAY();
    return 0;
}

static PyObject *call_on_thread(PyObject *self, PyObject *callable) {
    pthread_t thread;
    if (PyEval_InitThreads) PyEval_InitThreads();
    Py_IncRef(callable);
    pthread_create(&thread, 0, thread_main, callable);
    return NONE;
}

/* The stack is the middle of a larger block, so its mapping does not show its top. */
static PyObject *call_on_given_stack(PyObject *self, PyObject *callable) {
    pthread_t thread;
    pthread_attr_t attributes;
    if (PyEval_InitThreads) PyEval_InitThreads();
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, (char *)malloc(8 << 20) + 1008, 4 << 20);
    Py_IncRef(callable);
    pthread_create(&thread, &attributes, thread_main, callable);
    return NONE;
}

static PyObject *pending;

static void *borrower_main(void *state) {
    PyEval_RestoreThread(state);
    PyObject_CallObject(pending, 0);
    STAY();
    return 0;
}

/* The thread state is made here, and so names this thread, not the one that runs it. */
static PyObject *call_on_borrowed_state(PyObject *self, PyObject *callable) {
    pthread_t thread;
    if (PyEval_InitThreads) PyEval_InitThreads();
    Py_IncRef(pending = callable);
    pthread_create(&thread, 0, borrower_main, PyThreadState_New(PyInterpreterState_Head()));
    return NONE;
}

static void call_pending(int signal) {
    PyObject_CallObject(pending, 0);
    STAY();
}

static PyObject *call_in_handler(PyObject *self, PyObject *callable) {
    pending = callable;
    signal(SIGUSR1, call_pending);
    raise(SIGUSR1);
    return NONE;
}

static void (*volatile nowhere)(void);

static void call_pending_on_fault(int signal) {
    stop_records_at((uintptr_t)__builtin_frame_address(0)); /* libgcc would read the code at address 0 */
    call_pending(signal);
    STAY();
}

static PyObject *call_after_null_call(PyObject *self, PyObject *callable) {
    stack_t alternate = {.ss_sp = malloc(4 << 20), .ss_size = 4 << 20};
    struct sigaction action = {.sa_handler = call_pending_on_fault, .sa_flags = SA_ONSTACK};
    pending = callable;
    sigaltstack(&alternate, 0);
    sigaction(SIGSEGV, &action, 0);
    record_outer_frames();
    nowhere();
    return NONE;
}

static void stay_in_child(void) {
    announce();
    for (;;) pause();
}

static PyObject *park_fork_children(PyObject *self, PyObject *unused) {
    pthread_atfork(0, 0, stay_in_child);
    return NONE;
}

static PyObject *in_subinterpreter(PyObject *self, PyObject *source) {
    const char *text;
    if (!PyArg_Parse(source, "s", &text) || !Py_NewInterpreter()) return 0;
    install();
    PyRun_SimpleStringFlags(text, 0);
    _exit(71);
}

static PyObject *eval_hook(void *thread, void *frame, int throwing) {
    PyObject *result = _PyEval_EvalFrameDefault(thread, frame, throwing);
    STAY();
    return result;
}

static PyObject *hook_eval(PyObject *self, PyObject *unused) {
    _PyInterpreterState_SetEvalFrameFunc(PyInterpreterState_Get(), eval_hook);
    return NONE;
}

PyMethodDef caller_functions[] = {
    {"call_back", call_back, METH_O},
    {"call_deep", call_deep, METH_VARARGS},
    {"call_on_thread", call_on_thread, METH_O},
    {"call_on_given_stack", call_on_given_stack, METH_O},
    {"call_on_borrowed_state", call_on_borrowed_state, METH_O},
    {"call_in_handler", call_in_handler, METH_O},
    {"call_after_null_call", call_after_null_call, METH_O},
    {"park_fork_children", park_fork_children, METH_NOARGS},
    {"in_subinterpreter", in_subinterpreter, METH_O},
    {"hook_eval", hook_eval, METH_NOARGS},
    {0},
};
