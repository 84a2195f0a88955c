// One function for each way to crash. Each takes a depth to recurse to first, and is called through ctypes.
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

#define KEEP __attribute__((noinline, noclone))
#define STAY() __asm__ volatile("" ::: "memory")

namespace parser {
struct Failure : std::exception {
    const char *what() const noexcept override { return "a constant reason"; }
};
struct Detailed : std::exception {
    std::string text;
    Detailed(const char *reason) : text(reason) {}
    const char *what() const noexcept override { return text.c_str(); }
};
}  // namespace parser

extern "C" {
void Py_FatalError(const char *) __attribute__((noreturn));
void _Py_FatalErrorFunc(const char *, const char *) __attribute__((noreturn, weak));
void PyErr_SetString(void *, const char *);
void *PyObject_Repr(void *);
extern void *PyExc_KeyError;

struct Node {
    long padding[3], value;
};
static Node *volatile null_node;
static volatile long sink, zero;

KEEP void null_read(int depth) {
    if (depth) null_read(depth - 1);
    sink = null_node->value;  // line: null_read
}
KEEP void other_null_read(int) { sink = null_node->value + 1; }
KEEP void null_in_libc(int) { sink = strlen((char *)null_node); }
KEEP void null_in_interpreter(int) { sink = (long)PyObject_Repr((char *)null_node + 8); }
KEEP void wild_write(int) { *(volatile long *)0xdead0000beef = 1; }
KEEP void unmapped_write(int) { *(volatile long *)0x12345678000 = 1; }
KEEP void null_call(int) {
    ((void (*)())null_node)();
    STAY();
}
KEEP void wild_call(int) {
    ((void (*)())(0x4141414141414141 + zero))();
    STAY();
}
KEEP void divide(int depth) { sink = (depth + 7) / zero; }
KEEP void illegal(int) { __builtin_trap(); }
KEEP void past_end_of_file(int) { sink = *(volatile char *)mmap(0, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0); }

void pong(int);
KEEP void ping(int n) {
    pong(n + 1);
    STAY();
}
KEEP void pong(int n) {
    ping(n + 1);
    STAY();
}

static KEEP void give_up() { abort(); }
KEEP void first_abort(int) { give_up(); }
KEEP void second_abort(int) { give_up(); }
KEEP void failed_assert(int depth) { assert(depth == 12345); }
KEEP void double_free(int) {
    void *volatile block = malloc(32);
    free(block);
    free(block);
    STAY();
}
KEEP void fatal(int) { Py_FatalError("the widget is broken"); }
KEEP void fatal_with_name(int) { _Py_FatalErrorFunc(__func__, "the widget is broken"); }
KEEP void with_pending(int) {
    PyErr_SetString(PyExc_KeyError, "no such row");
    sink = null_node->value;
}

KEEP void throw_standard(int) { throw std::out_of_range("row 12 is past the end"); }
KEEP void throw_constant(int) { throw parser::Failure(); }
KEEP void throw_detailed(int) { throw parser::Detailed("a reason that is too long to be stored inline"); }
KEEP void throw_int(int) { throw 42; }
KEEP void throw_in_noexcept(int) noexcept {
    throw_standard(0);
    STAY();
}
KEEP void rethrow_stored(int) { std::rethrow_exception(std::make_exception_ptr(std::runtime_error("kept for later"))); }

static void *run_null_read(void *) {
    null_read(0);
    STAY();
    return 0;
}
KEEP void on_c_thread(int) {
    pthread_t thread;
    pthread_create(&thread, 0, run_null_read, 0);
    pthread_join(thread, 0);
}

// As a collector's write barrier does.
static void unprotect(int, siginfo_t *info, void *) { mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE); }
KEEP void take_faults(volatile char *page, int count) {
    struct sigaction action = {}, previous;
    action.sa_sigaction = unprotect, action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, &previous);
    while (count--) mprotect((void *)page, 1, PROT_NONE), *page = 1;
    sigaction(SIGSEGV, &previous, 0);
}

static void abort_in_handler(int, siginfo_t *, void *) { abort(); }
KEEP void handler_aborts(int) {
    struct sigaction action = {};
    action.sa_sigaction = abort_in_handler, action.sa_flags = SA_SIGINFO;
    sigaction(SIGSEGV, &action, 0);
    null_read(0);
    STAY();
}
}
