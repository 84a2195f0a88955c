/* Waits in several ways inside the C library. Each thread first prints the frames that it has built, outermost first. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define STAY() __asm__ volatile("" ::: "memory")
#define CFA (unsigned long)__builtin_dwarf_cfa()

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t recursive;
static __thread unsigned long outer;
static int ends[2];

static KEEP void say(const char *first, const char *second, unsigned long inner) {
    pthread_attr_t attributes;
    char *low = 0, line[200];
    size_t size = 0;
    long tid = syscall(SYS_gettid);
    if (tid != getpid() && !pthread_getattr_np(pthread_self(), &attributes)) pthread_attr_getstack(&attributes, (void **)&low, &size);
    int length = snprintf(line, sizeof line, "FRAMES {\"TID\":%ld,\"Top\":%lu,\"CFAs\":{\"%s\":%lu,\"%s\":%lu}}\n",
                          tid, (unsigned long)low + size, first, outer, second, inner);
    /* musl's dprintf writes in pieces, between which another thread's could come. */
    if (write(1, line, length) != length) exit(1);
}

static KEEP int compare(const void *a, const void *b) {
    char byte;
    say("sorter", "compare", CFA);
    return read(ends[0], &byte, 1) + byte;
}

static KEEP void *sorter(void *unused) {
    int numbers[] = {3, 1, 2};
    outer = CFA;
    qsort(numbers, 3, sizeof *numbers, compare);
    STAY();
    return 0;
}

static KEEP void take(void) {
    say("locker", "take", CFA);
    pthread_mutex_lock(&mutex);
    STAY();
}

static KEEP void *locker(void *unused) {
    outer = CFA;
    take();
    STAY();
    return 0;
}

static KEEP void *recursive_locker(void *unused) {
    outer = CFA;
    say("recursive_locker", "recursive_locker", CFA);
    pthread_mutex_lock(&recursive);
    STAY();
    return 0;
}

#ifdef __x86_64__
/* It has no unwinding table, plain prologue or way out, and its frame keeps what the calls before it left on the stack. */
void dead_end(void);
__asm__(".text; nothing: ret; .type dead_end,@function\n"
        "dead_end: call nothing; sub $4104,%rsp; xor %ebp,%ebp; mov $86400,%edi; call sleep@PLT; ud2; .size dead_end,.-dead_end");
#else
#define dead_end() sleep(86400)
#endif

/* The next call overwrites the outer part of what this leaves, so that the rest leads nowhere. */
static KEEP void leave_frames(int depth) {
    char text[160];
    if (depth) leave_frames(depth - 1);
    snprintf(text, sizeof text, "%d", depth);
    STAY();
}

static KEEP void *over_leftovers(void *unused) {
    outer = CFA;
    leave_frames(8);
    say("over_leftovers", "over_leftovers", CFA);
    dead_end();
    STAY();
    return 0;
}

static KEEP void on_abort(int signal) {
    say("aborter", "on_abort", CFA);
    sleep(86400);
    STAY();
}

/* abort has no end from which to read its frame. */
static KEEP void *aborter(void *unused) {
    outer = CFA;
    signal(SIGABRT, on_abort);
    abort();
}

static KEEP void handler(int signal) {
    say("main", "handler", CFA);
    sleep(86400);
    STAY();
}

int main(void) {
    pthread_t thread;
    pthread_mutexattr_t kind = {0};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(ends)) return 1;
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&recursive, &kind);
    pthread_mutex_lock(&recursive);
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, 0, sorter, 0);
    pthread_create(&thread, 0, locker, 0);
    pthread_create(&thread, 0, recursive_locker, 0);
    pthread_create(&thread, 0, over_leftovers, 0);
    pthread_create(&thread, 0, aborter, 0);
    outer = CFA;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return 0;
}
