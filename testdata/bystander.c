// Small programs that notice what an inspector does to them. The first argument chooses one.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void compute(double seconds) {
    for (double end = now() + seconds; now() < end;) {}
}

static void filter(int call, int action) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules})) exit(2);
}

// Exits 1 if it is traced at any time in its short life.
static int watch_for_tracer(void) {
    for (double end = now() + 0.02; now() < end;) {
        char status[2048] = "";
        int file = open("/proc/self/status", O_RDONLY);
        if (read(file, status, sizeof status - 1) < 0 || !strstr(status, "TracerPid:\t0\n")) return 1;
        close(file);
    }
    return 0;
}

// Waits for its input to end, under a filter that kills it for restart_syscall.
__attribute__((noinline)) static int poll_under_filter(void) {
    filter(SYS_restart_syscall, SECCOMP_RET_KILL_PROCESS);
    printf("READY %d\n", getpid());
    return poll(&(struct pollfd){0, POLLIN}, 1, 1000000) != 1;
}

__attribute__((noinline)) static int stay_in_the_kernel(void) {
    enum { SIZE = 1 << 28 };
    printf("READY %d\n", getpid());
    for (char *room = malloc(SIZE); syscall(SYS_getrandom, room, SIZE, 0) == SIZE;) {}
    return 1;
}

// The two that follow measure the windows that remain. Each prints how often it was hit, and of how many.

static int ends[2];
static atomic_int writer;

static void *compute_and_write(void *unused) {
    static char data[1 << 17];
    writer = gettid();
    compute(0.03 + drand48() / 1000);
    return (void *)write(ends[1], data, sizeof data);
}

// A thread that has only computed so far begins a large write. Was that continued from the vDSO?
static int write_after_computing(int rounds) {
    static char line[1 << 17];
    int hits = 0;
    if (pipe(ends)) return 2;
    for (int i = 0; i < rounds; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, compute_and_write, NULL);
        poll(&(struct pollfd){ends[0], POLLIN}, 1, -1);
        do {
            usleep(2000);
            snprintf(line, sizeof line, "/proc/self/task/%d/syscall", writer);
            FILE *file = fopen(line, "r");
            if (!file || !fgets(line, sizeof line, file)) return 1; // the write was cut
            fclose(file);
        } while (!strncmp(line, "running", 7));
        hits += strtoul(strrchr(line, ' '), NULL, 16) - getauxval(AT_SYSINFO_EHDR) < 4 << 12;
        for (long got = 0; got < (long)sizeof line;) got += read(ends[0], line, sizeof line - got);
        pthread_join(thread, NULL);
    }
    printf("HITS [%d, %d]\n", hits, rounds);
    return 0;
}

static atomic_int interruptions;

static void *count_interruptions(void *unused) {
    for (int poller = epoll_create1(0);;) interruptions += epoll_wait(poller, &(struct epoll_event){0}, 1, -1) < 0;
    return NULL;
}

// The old children of a busy thread end one by one, while another thread waits in epoll_wait.
static int outlive_children(int children) {
    pthread_t thread;
    for (int i = 0; i < children; i++)
        if (fork() == 0) usleep(1500000 + i * 50000), _exit(0);
    pthread_create(&thread, NULL, count_interruptions, NULL);
    while (waitpid(-1, NULL, WNOHANG) >= 0) compute(0.01);
    printf("HITS [%d, %d]\n", interruptions, children);
    return 0;
}

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setlinebuf(stdout);
    if (!strcmp(argv[1], "watch_for_tracer")) return watch_for_tracer();
    if (!strcmp(argv[1], "want_root")) return geteuid() != 0;
    if (!strcmp(argv[1], "poll_under_filter")) return poll_under_filter();
    if (!strcmp(argv[1], "stay_in_the_kernel")) return stay_in_the_kernel();
    if (!strcmp(argv[1], "write_after_computing")) return write_after_computing(atoi(argv[2]));
    if (!strcmp(argv[1], "outlive_children")) return outlive_children(atoi(argv[2]));
    if (!strcmp(argv[1], "without_perf")) { // as in a container
        filter(SYS_perf_event_open, SECCOMP_RET_ERRNO | EPERM);
        execv(argv[2], argv + 2);
    }
    return strcmp(argv[1], "succeed") != 0;
}
