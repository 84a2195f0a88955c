/* A library whose sleeping frames hold the return addresses of earlier calls, such as those of lazy binding. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static int compare(const void *a, const void *b) {
    char text[64];
    return sprintf(text, "%f %s", *(const double *)a, getenv("HOME") ? "" : "-") - (a > b);
}

static __attribute__((noinline)) void sleep_in(int depth) {
    char unwritten[1500];
    KEEP(unwritten);
    if (depth > 0)
        sleep_in(depth - 1);
    else
        pause();
    KEEP(unwritten);
}

void *work_then_sleep(void *unused) {
    double values[] = {3, 1, 2, 5, 4};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (write(1, "READY\n", 6) < 0) abort();
    qsort(values, 5, sizeof *values, compare);
    for (;;) sleep_in(3);
}

void start_thread(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work_then_sleep, 0);
}
