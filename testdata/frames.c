/* Threads that sleep in frames whose size only the frame pointer tells, above what earlier calls have left.
   There is one for each kind of frame, way of calling it, kind of leftover and size. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#define APART __attribute__((noinline, noipa))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

typedef int sleeper(int count, int timeout);
static int epoll;

APART int with_alloca(int count, int timeout) {
    struct epoll_event *events = alloca(count * sizeof *events);
    return epoll_wait(epoll, events, count, timeout) > 0 ? (int)events[0].events : 0;
}

APART int with_array(int count, int timeout) {
    struct epoll_event events[count];
    return epoll_wait(epoll, events, count, timeout) > 0 ? (int)events[0].events : 0;
}

/* The system call's arguments say nothing of this block. */
APART int with_spare_block(int count, int timeout) {
    struct epoll_event event;
    char *block = alloca(count * 12);
    KEEP(block);
    int ready = epoll_wait(epoll, &event, 1, timeout);
    KEEP(block);
    return ready;
}

APART int with_alignment(int count, int timeout) {
    struct epoll_event events[64] __attribute__((aligned(128)));
    return epoll_wait(epoll, events, 1, timeout) > 0 ? (int)events[0].events : count;
}

APART int with_aligned_array(int count, int timeout) {
    struct epoll_event event __attribute__((aligned(64)));
    char block[count * 12];
    KEEP(block);
    int ready = epoll_wait(epoll, &event, 1, timeout);
    KEEP(block);
    return ready;
}

/* With -fstack-clash-protection a loop builds this frame. */
APART int with_large_frame(int count, int timeout) {
    struct epoll_event events[4000];
    return epoll_wait(epoll, events, 1, timeout) > 0 ? (int)events[0].events : count;
}

static APART int returned_format(const char *format, ...) {
    char text[32];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return length;
}

static APART int returned_leaf(int count, int timeout) { return count + timeout; }

static APART int returned_chain(int depth, int timeout) {
    static sleeper *volatile next[] = {returned_leaf, returned_chain};
    volatile char pad[40];
    pad[0] = next[depth > 0](depth - 1, timeout);
    return pad[0];
}

static APART int returned_printer(int count, int timeout) { return returned_format("%d %f", count, 1.0) + timeout; }

struct job {
    sleeper *volatile earlier, *volatile function;
    int count;
};

/* Each kind of frame has a caller that names it, one that has a pointer to it, and an earlier one that has returned. */
#define CALLERS(name)                                                \
    static APART int returned_##name(int count, int timeout) {       \
        volatile char pad[200];                                      \
        pad[0] = name(1, 0);                                         \
        return pad[0];                                               \
    }                                                                \
    static APART void *call_##name(void *argument) {                 \
        struct job *job = argument;                                  \
        job->earlier(8, 0);                                          \
        for (;;) name(job->count, -1);                               \
    }
#define KINDS(each) \
    each(with_alloca) each(with_array) each(with_spare_block) each(with_alignment) each(with_aligned_array) each(with_large_frame)
KINDS(CALLERS)

static APART void *call_by_pointer(void *argument) {
    struct job *job = argument;
    job->earlier(8, 0);
    for (;;) job->function(job->count, -1);
}

#define ROW(name) {name, returned_##name, call_##name},
static const struct {
    sleeper *function, *earlier;
    void *(*caller)(void *);
} kinds[] = {KINDS(ROW)};

int main(void) {
    static struct job jobs[256], *job = jobs;
    static const int counts[] = {1, 7, 32, 100, 700};
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    epoll = epoll_create1(0);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (unsigned k = 0; k < sizeof kinds / sizeof *kinds; k++)
        for (int variant = 0; variant < 5 * 3 * 2; variant++, job++) {
            sleeper *earlier[] = {returned_printer, returned_chain, kinds[k].earlier};
            *job = (struct job){earlier[variant / 5 % 3], kinds[k].function, counts[variant % 5]};
            pthread_t thread;
            if (pthread_create(&thread, &small, variant < 15 ? kinds[k].caller : call_by_pointer, job)) return 1;
            pthread_setname_np(thread, variant < 10 ? "named" : variant < 15 ? "named-again" : "pointer");
        }
    puts("READY");
    fflush(stdout);
    for (;;) epoll_wait(epoll, &(struct epoll_event){0}, 1, -1);
}
