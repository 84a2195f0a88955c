/* Ways for C to call Python that break unwinders. */
#include "api.h"
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* None of these has call frame information. Each takes a callable and returns its result.
   The dead ends begin with a call, which hides their prologues. */
PyObject *bare(PyObject *), *framed_dead_end(PyObject *), *bare_dead_end(PyObject *);
#ifdef __aarch64__
__asm__(
    ".text\n"
    "nothing: ret\n"
    ".type bare,%function\n"
    "bare: sub sp,sp,#224; stp x19,x30,[sp,#200]; str x29,[sp,#8]; mov x29,#0; mov x19,#1; mov x1,#0\n"
    "  bl PyObject_CallObject; ldp x19,x30,[sp,#200]; ldr x29,[sp,#8]; add sp,sp,#224; ret\n"
    ".size bare,.-bare\n"
    ".type framed_dead_end,%function\n"
    "framed_dead_end: mov x9,x30; bl nothing; mov x30,x9; stp x29,x30,[sp,#-32]!; mov x29,sp; stp xzr,xzr,[sp,#16]; mov x1,#0\n"
    "  bl PyObject_CallObject; udf #0\n"
    ".size framed_dead_end,.-framed_dead_end\n"
    ".type bare_dead_end,%function\n"
    "bare_dead_end: mov x9,x30; bl nothing; mov x30,x9; stp x29,x30,[sp,#-16]!; sub sp,sp,#2048; mov x29,#0; mov x1,#0\n"
    "  bl PyObject_CallObject; udf #0\n"
    ".size bare_dead_end,.-bare_dead_end\n");
#else
__asm__(
    ".text\n"
    "nothing: ret\n"
    /* No frame pointer, but its epilogue can be read. */
    ".type bare,@function\n"
    "bare: push %rbp; push %rbx; sub $200,%rsp; xor %ebp,%ebp; mov $1,%ebx; xor %esi,%esi\n"
    "  call PyObject_CallObject@PLT; add $200,%rsp; pop %rbx; pop %rbp; ret\n"
    ".size bare,.-bare\n"
    /* A frame pointer, and no epilogue. */
    ".type framed_dead_end,@function\n"
    "framed_dead_end: call nothing; push %rbp; mov %rsp,%rbp; push $0; push $0; xor %esi,%esi\n"
    "  call PyObject_CallObject@PLT; ud2\n"
    ".size framed_dead_end,.-framed_dead_end\n"
    /* Neither, and its frame is full of the return addresses of earlier calls. */
    ".type bare_dead_end,@function\n"
    "bare_dead_end: call nothing; sub $2056,%rsp; xor %ebp,%ebp; xor %esi,%esi\n"
    "  call PyObject_CallObject@PLT; ud2\n"
    ".size bare_dead_end,.-bare_dead_end\n");
#endif

#define THROUGH(function)                                                   \
    static PyObject *through_##function(PyObject *self, PyObject *callable) { \
        record_outer_frames();                                              \
        PyObject *result = function(callable);                              \
        STAY();                                                             \
        return result;                                                      \
    }
THROUGH(bare)
THROUGH(framed_dead_end)
THROUGH(bare_dead_end)

#define FRAMED __attribute__((noinline, optimize("no-omit-frame-pointer")))

static FRAMED PyObject *smash(PyObject *callable, int words_above, uintptr_t value) {
    volatile uintptr_t *frame = __builtin_frame_address(0);
    record_outer_frames();
    stop_records_at((uintptr_t)frame);
    frame[words_above] = value;
    PyObject *result = PyObject_CallObject(callable, 0);
    STAY();
    return result;
}

static FRAMED PyObject *smash_return_address(PyObject *self, PyObject *callable) {
    PyObject *result = smash(callable, 1, 0x4141414141414141);
    STAY();
    return result;
}

static FRAMED PyObject *zero_return_address(PyObject *self, PyObject *callable) {
    PyObject *result = smash(callable, 1, 0);
    STAY();
    return result;
}

static FRAMED PyObject *smash_frame_pointer(PyObject *self, PyObject *callable) {
    PyObject *result = smash(callable, 0, 0x4141414141414141);
    STAY();
    return result;
}

/* For a caller whose own callers have been overwritten, as a resumed greenlet's are. */
static FRAMED PyObject *call_at_boundary(PyObject *self, PyObject *callable) {
    stop_records_at((uintptr_t)__builtin_frame_address(0));
    PyObject *result = PyObject_CallObject(callable, 0);
    STAY();
    return result;
}

/* Without the register, only a search finds the top of this frame. */
static __attribute__((noinline)) void wait_after_alloca(long size) {
    char *block = alloca(size);
    __asm__ volatile("" : : "r"(block) : "memory");
    announce();
    PyEval_SaveThread();
#ifdef SYS_pause
    for (;;) syscall(SYS_pause);
#else
    for (;;) syscall(SYS_ppoll, 0, 0, 0, 0);
#endif
}

static PyObject *park_after_alloca(PyObject *self, PyObject *unused) {
    wait_after_alloca(3000 + (getpid() < 0));
    STAY();
    return 0;
}

static PyObject *park_in_vfork(PyObject *self, PyObject *unused) {
    announce();
    if (vfork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) pause();
    }
    return NONE;
}

/* Moves the interpreter's code to anonymous memory, as is done to get huge pages. */
static PyObject *remap_text(PyObject *self, PyObject *unused) {
    FILE *maps = fopen("/proc/self/maps", "r");
    uintptr_t start, end, inside = (uintptr_t)PyObject_CallObject;
    while (fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2 && end <= inside) {}
    fclose(maps);
    void *copy = mmap(0, end - start, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, (void *)start, end - start);
    mprotect(copy, end - start, PROT_READ | PROT_EXEC);
    if (mremap(copy, end - start, end - start, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED) _exit(72);
    return NONE;
}

static FRAMED PyObject *signs_return_addresses(PyObject *self, PyObject *unused) {
    PyObject *result = Py_BuildValue("i", ((volatile uintptr_t *)__builtin_frame_address(0))[1] != (uintptr_t)__builtin_return_address(0));
    STAY();
    return result;
}

PyMethodDef damage_functions[] = {
    {"signs_return_addresses", signs_return_addresses, METH_NOARGS},
    {"through_bare", through_bare, METH_O},
    {"through_framed_dead_end", through_framed_dead_end, METH_O},
    {"through_bare_dead_end", through_bare_dead_end, METH_O},
    {"smash_return_address", smash_return_address, METH_O},
    {"zero_return_address", zero_return_address, METH_O},
    {"smash_frame_pointer", smash_frame_pointer, METH_O},
    {"call_at_boundary", call_at_boundary, METH_O},
    {"remap_text", remap_text, METH_NOARGS},
    {"park_after_alloca", park_after_alloca, METH_VARARGS},
    {"park_in_vfork", park_in_vfork, METH_VARARGS},
    {0},
};
