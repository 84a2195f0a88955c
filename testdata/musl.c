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
static __thread unsigned long outer;
static int ends[2];

static void say(const char *first, const char *second, unsigned long inner) {
    dprintf(1, "FRAMES {\"TID\":%ld,\"CFAs\":{\"%s\":%lu,\"%s\":%lu}}\n", syscall(SYS_gettid), first, outer, second, inner);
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

static KEEP void handler(int signal) {
    say("main", "handler", CFA);
    sleep(86400);
    STAY();
}

int main(void) {
    pthread_t thread;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(ends)) return 1;
    pthread_mutex_lock(&mutex);
    pthread_create(&thread, 0, sorter, 0);
    pthread_create(&thread, 0, locker, 0);
    outer = CFA;
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    return 0;
}
