/* Calls a function with a frame, which calls one with none, for ever. */
#include <stdio.h>

#define KEEP __attribute__((noinline, noclone))

static volatile int sink;

static KEEP int leaf(int n) { return n * 3 + sink; }

static KEEP int framed(int n) {
    volatile int room[8] = {n};
    return leaf(room[0]) + leaf(n + 1);
}

int main(void) {
    puts("READY");
    fflush(stdout);
    for (;;) sink = framed(sink);
}
