// Makes every kind of system call that a stop can cut short, each on a thread of its own, while ignored signals
// arrive and its children exit. It says how many calls it has made, now and then. When standard input ends, it prints
// the distinct outcomes of each. With the argument "childless" it starts no children, so that more of its threads
// are safe to stop. Any other argument runs one of the single scenes at the end of this file.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, PIECES = 128, TIMEOUT_MS = 150, MESSAGES = 64 };
static char pattern[SIZE];
static atomic_int finishing, calls;
static int childless;

struct scene {
    const char *name;
    void (*prepare)(struct scene *);
    long (*call)(struct scene *);
    void *(*peer)(void *);
    // A scene that starts threads has no children, as that blocks signals for a moment and so sends a SIGCHLD elsewhere.
    int timed, starts_threads;
    int near, far, extra, other;
    char *buffer;
    pthread_t thread;
    atomic_int tid, rounds, corrupt;
    char log[1024];
};

static long check(long result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}
#define CHECK(call) check(call, #call)

static double seconds(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static double now(void) { return seconds(CLOCK_MONOTONIC); }

static void exit_in(int microseconds) {
    if (CHECK(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) {
        usleep(microseconds);
        _exit(0);
    }
}

static void connect_ends(struct scene *s, int type) {
    int ends[2];
    CHECK(type ? socketpair(AF_UNIX, type, 0, ends) : pipe(ends));
    s->near = ends[1], s->far = ends[0];
}
static void on_pipe(struct scene *s) { connect_ends(s, 0); }
static void on_stream(struct scene *s) { connect_ends(s, SOCK_STREAM); }
static void on_datagrams(struct scene *s) { connect_ends(s, SOCK_DGRAM); }
static void on_nothing(struct scene *s) {}
static void on_epoll(struct scene *s) { s->near = CHECK(epoll_create1(0)); }

static void on_file(struct scene *s) {
    on_stream(s);
    s->extra = CHECK(memfd_create("pattern", 0));
    CHECK(write(s->extra, pattern, SIZE));
}

static void on_large_pipe(struct scene *s) {
    int ends[2];
    on_stream(s);
    CHECK(pipe(ends));
    CHECK(fcntl(ends[0], F_SETPIPE_SZ, SIZE));
    s->extra = ends[0], s->other = ends[1];
}

static void on_timed_socket(struct scene *s) {
    struct timeval timeout = {0, TIMEOUT_MS * 1000};
    on_stream(s);
    CHECK(setsockopt(s->near, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout));
    CHECK(setsockopt(s->near, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout));
    while (send(s->near, pattern, 4096, MSG_DONTWAIT) > 0) {}
}

static void *drain(void *scene) {
    struct scene *s = scene;
    for (long at = 0;; usleep(1000)) {
        long n = CHECK(read(s->far, s->buffer, SIZE - at < 100000 ? SIZE - at : 100000));
        s->corrupt |= memcmp(s->buffer, pattern + at, n) != 0;
        at = (at + n) % SIZE;
    }
    return NULL;
}

static void *feed(void *scene) {
    for (long at = 0;; at = (at + SIZE / 16) % SIZE, usleep(1000))
        CHECK(write(((struct scene *)scene)->far, pattern + at, SIZE / 16));
    return NULL;
}

static void *feed_datagrams(void *scene) {
    for (;;) CHECK(write(((struct scene *)scene)->far, pattern, 100));
    return NULL;
}

static struct iovec *pieces(struct iovec *v, char *data, int count) {
    for (int i = 0; i < count; i++) v[i] = (struct iovec){data + i * (SIZE / count), SIZE / count};
    return v;
}

static long received(struct scene *s, long n) {
    s->corrupt |= n > 0 && memcmp(s->buffer, pattern, n) != 0;
    memset(s->buffer, 0, n > 0 ? n : 0);
    return n;
}

static long do_write(struct scene *s) { return write(s->near, pattern, SIZE); }
static long do_send(struct scene *s) { return send(s->near, pattern, SIZE, 0); }
static long do_sendfile(struct scene *s) { return sendfile(s->near, s->extra, &(off_t){0}, SIZE); }
static long do_waitall(struct scene *s) { return received(s, recv(s->near, s->buffer, SIZE, MSG_WAITALL)); }
static long do_recv(struct scene *s) { return recv(s->near, s->buffer, 1, 0); }
static long do_getrandom(struct scene *s) { return usleep(5000), syscall(SYS_getrandom, s->buffer, SIZE, 0); }
static long do_epoll(struct scene *s) { return epoll_wait(s->near, &(struct epoll_event){0}, 1, TIMEOUT_MS); }

static long do_datagrams(struct scene *s) {
    long n = 100;
    for (int i = 0; i < 200 && n == 100; i++) n = do_waitall(s);
    return usleep(5000), n;
}

static long do_writev(struct scene *s) {
    struct iovec v[PIECES];
    return writev(s->near, pieces(v, pattern, PIECES), PIECES);
}

static long do_sendmsg(struct scene *s) {
    struct iovec v[4];
    return sendmsg(s->near, &(struct msghdr){.msg_iov = pieces(v, pattern, 4), .msg_iovlen = 4}, 0);
}

static long do_recvmsg(struct scene *s) {
    struct iovec v[4];
    struct msghdr message = {.msg_iov = pieces(v, s->buffer, 4), .msg_iovlen = 4};
    return received(s, recvmsg(s->near, &message, MSG_WAITALL));
}

static long do_sendmmsg(struct scene *s) {
    struct iovec v[MESSAGES];
    struct mmsghdr messages[MESSAGES];
    pieces(v, pattern, MESSAGES);
    for (int i = 0; i < MESSAGES; i++) messages[i] = (struct mmsghdr){{.msg_iov = v + i, .msg_iovlen = 1}};
    return sendmmsg(s->near, messages, MESSAGES, 0);
}

// It asks for more than the pipe has, and must not be made to wait for that.
static long do_splice(struct scene *s) {
    CHECK(write(s->other, pattern, SIZE));
    long n = splice(s->extra, NULL, s->near, NULL, 2 * SIZE, 0);
    for (long left = SIZE - n; left > 0;) left -= CHECK(splice(s->extra, NULL, s->near, NULL, left, 0));
    return n;
}

static long do_sigtimedwait(struct scene *s) {
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGUSR2);
    return sigtimedwait(&set, NULL, &(struct timespec){0, TIMEOUT_MS * 1000000L});
}

static struct ring {
    struct io_uring_params params;
    char *queues;
    struct io_uring_sqe *entries;
} ring;

static void on_ring(struct scene *s) { s->near = CHECK(syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0})); }

static void on_mapped_ring(struct scene *s) {
    s->near = CHECK(syscall(SYS_io_uring_setup, 1, &ring.params));
    ring.queues = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, s->near, IORING_OFF_SQ_RING);
    ring.entries = mmap(0, 64, PROT_READ | PROT_WRITE, MAP_SHARED, s->near, IORING_OFF_SQES);
}

static long do_ring_wait(struct scene *s) {
    struct io_uring_getevents_arg arg = {.ts = (long)&(struct timespec){0, TIMEOUT_MS * 1000000L}};
    return syscall(SYS_io_uring_enter, s->near, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &arg, sizeof arg);
}

// This returns 1 however its wait ends. Only the time shows whether it was cut.
static long do_ring_submit(struct scene *s) {
    struct timespec timeout = {0, TIMEOUT_MS * 1000000L};
    *ring.entries = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (long)&timeout, .len = 1};
    ++*(atomic_uint *)(ring.queues + ring.params.sq_off.tail);
    long result = syscall(SYS_io_uring_enter, s->near, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    *(atomic_uint *)(ring.queues + ring.params.cq_off.head) = *(atomic_uint *)(ring.queues + ring.params.cq_off.tail);
    return result;
}

// The first half of 8 bytes is there at once, and the second comes when the peer is told.
static void *send_second_half(void *scene) {
    struct scene *s = scene;
    for (char told; read(s->extra, &told, 1) == 1;) {
        usleep(60000);
        CHECK(write(s->far, pattern + 4, 4));
    }
    return NULL;
}

static void send_first_half(struct scene *s) {
    CHECK(write(s->far, pattern + 40, 4));
    CHECK(write(s->other, "", 1));
}

static void add_pipe_to_peer(struct scene *s) {
    int ends[2];
    CHECK(pipe(ends));
    s->extra = ends[0], s->other = ends[1];
}

static void on_low_water(struct scene *s) {
    on_stream(s);
    add_pipe_to_peer(s);
    CHECK(setsockopt(s->near, SOL_SOCKET, SO_RCVLOWAT, &(int){8}, sizeof(int)));
}

static void open_terminal(struct scene *s, int least, int tenths) {
    struct termios modes;
    s->far = CHECK(posix_openpt(O_RDWR | O_NOCTTY));
    CHECK(unlockpt(s->far));
    s->near = CHECK(open(ptsname(s->far), O_RDWR | O_NOCTTY));
    CHECK(tcgetattr(s->near, &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = least, modes.c_cc[VTIME] = tenths;
    CHECK(tcsetattr(s->near, TCSANOW, &modes));
}
static void on_terminal(struct scene *s) { open_terminal(s, 8, 0), add_pipe_to_peer(s); }
static void on_timed_terminal(struct scene *s) { open_terminal(s, 0, 2); }

static long do_read(struct scene *s) { return read(s->near, s->buffer, 99); }
static long do_read_halves(struct scene *s) { return send_first_half(s), do_read(s); }
static long do_preadv2(struct scene *s) { return preadv2(s->near, &(struct iovec){s->buffer, 8}, 1, -1, 0); }

static long do_readv_halves(struct scene *s) {
    send_first_half(s);
    return readv(s->near, (struct iovec[]){{s->buffer, 6}, {s->buffer + 6, 90}}, 2);
}

// The thread's filter refuses the call through which the kernel takes up a poll.
static long do_filtered_poll(struct scene *s) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (s->rounds == 0) {
        CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
        CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}));
    }
    if (s->rounds % 2) return syscall(SYS_nanosleep, &(struct timespec){0, TIMEOUT_MS * 1000000L}, NULL);
    return poll(NULL, 0, TIMEOUT_MS);
}

static void handle(int signal) {}

struct writer {
    struct scene *scene;
    pthread_t thread;
    atomic_int tid, cleaned;
    long result;
};

// This is what a C++ destructor is to the unwinder.
static void clean_up(struct writer **w) { (*w)->cleaned = 1; }

static void *write_once(void *writer) {
    struct writer *w __attribute__((cleanup(clean_up))) = writer;
    w->tid = gettid();
    w->result = do_write(w->scene);
    return NULL;
}

static int unread(struct scene *s) {
    int count;
    CHECK(ioctl(s->far, FIONREAD, &count));
    return count;
}

static void await_full_pipe(struct scene *s) {
    while (unread(s) < fcntl(s->far, F_GETPIPE_SZ)) usleep(1000);
}

// Starts a write that nobody reads, and sends it an ignored signal once it has filled its pipe.
static void stall_writer(struct writer *w) {
    pthread_create(&w->thread, NULL, write_once, w);
    await_full_pipe(w->scene);
    usleep(20000);
    tgkill(getpid(), w->tid, SIGWINCH);
    usleep(5000);
}

static void finish_writer(struct writer *w) {
    pthread_join(w->thread, NULL);
    CHECK(read(w->scene->far, w->scene->buffer, SIZE));
}

static long do_handled_write(struct scene *s) {
    struct writer w = {s};
    stall_writer(&w);
    tgkill(getpid(), w.tid, SIGUSR1);
    finish_writer(&w);
    return w.result;
}

static long do_cancelled_write(struct scene *s) {
    struct writer w = {s};
    stall_writer(&w);
    pthread_cancel(w.thread);
    finish_writer(&w);
    return w.cleaned;
}

static struct scene scenes[] = {
    {"write to a pipe", on_pipe, do_write, drain},
    {"writev", on_pipe, do_writev, drain},
    {"send", on_stream, do_send, drain},
    {"sendmsg", on_stream, do_sendmsg, drain},
    {"sendmmsg", on_datagrams, do_sendmmsg, drain},
    {"sendfile", on_file, do_sendfile, drain},
    {"splice", on_large_pipe, do_splice, drain},
    {"recv with MSG_WAITALL", on_stream, do_waitall, feed},
    {"recvmsg with MSG_WAITALL", on_stream, do_recvmsg, feed},
    {"datagrams with MSG_WAITALL", on_datagrams, do_datagrams, feed_datagrams},
    {"getrandom", on_nothing, do_getrandom},
    {"timed recv", on_timed_socket, do_recv, .timed = 1},
    {"timed send", on_timed_socket, do_send, .timed = 1},
    {"epoll_wait", on_epoll, do_epoll, .timed = 1},
    {"sigtimedwait", on_nothing, do_sigtimedwait, .timed = 1},
    {"io_uring_enter", on_ring, do_ring_wait, .timed = 1},
    {"io_uring_enter that submits", on_mapped_ring, do_ring_submit, .timed = 1},
    {"read with SO_RCVLOWAT", on_low_water, do_read_halves, send_second_half},
    {"readv of a terminal with VMIN", on_terminal, do_readv_halves, send_second_half},
    {"read of a terminal with VTIME", on_timed_terminal, do_read, .timed = 1},
    {"timed preadv2", on_timed_socket, do_preadv2, .timed = 1},
    {"poll and nanosleep under a seccomp filter", on_nothing, do_filtered_poll, .timed = 1},
    {"write that a handler ends", on_pipe, do_handled_write, .starts_threads = 1},
    {"write that is cancelled", on_pipe, do_cancelled_write, .starts_threads = 1},
};
#define EACH(s) for (struct scene *s = scenes; s < scenes + sizeof scenes / sizeof *scenes; s++)

static void *repeat(void *scene) {
    struct scene *s = scene;
    for (s->tid = gettid(); !finishing || s->rounds < 3; s->rounds++) {
        if (!childless && !s->starts_threads) exit_in(100000);
        // A socket's timer starts from the last tick, which in a starved virtual machine may be long ago.
        double start = seconds(CLOCK_MONOTONIC_COARSE);
        long result = s->call(s);
        int error = result < 0 ? errno : 0;
        // That timer also ends on a tick. One that began afresh at each signal would never end.
        int early = s->timed && now() - start < (TIMEOUT_MS - 11) / 1e3;
        char outcome[100];
        snprintf(outcome, sizeof outcome, " [%ld errno %d%s%s]", result, error, early ? " early" : "", s->corrupt ? " corrupt" : "");
        if (!strstr(s->log, outcome) && strlen(s->log) < 900) strcat(s->log, outcome);
        while (waitpid(-1, NULL, WNOHANG) > 0) {}
        int made = ++calls;
        if (made % 20 == 0) printf("CALLS %d\n", made);
    }
    return NULL;
}

static void *send_ignored_signals(void *unused) {
    for (;;) EACH(s) {
        if (s->tid) tgkill(getpid(), s->tid, SIGWINCH);
        usleep(2000);
    }
    return NULL;
}

static void run_all(void) {
    pthread_t thread;
    EACH(s) s->buffer = malloc(SIZE), s->prepare(s);
    EACH(s) if (s->peer) pthread_create(&thread, NULL, s->peer, s);
    EACH(s) pthread_create(&s->thread, NULL, repeat, s);
    pthread_create(&thread, NULL, send_ignored_signals, NULL);
    printf("READY %d\n", getpid());
    while (getchar() != EOF) {}
    finishing = 1;
    EACH(s) pthread_join(s->thread, NULL);
    printf("LOG [");
    EACH(s) printf("%s\"%s:%s\"", s == scenes ? "" : ", ", s->name, s->log);
    printf("]\n");
}

// The test interrupts this write by ending the child, and reads the pipe when a line comes.
static void *drain_when_told(void *scene) {
    getchar();
    return drain(scene);
}

static void stalled_write(void) {
    struct scene s = {.buffer = malloc(SIZE)};
    pthread_t thread;
    on_pipe(&s);
    int child = CHECK(fork());
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) pause();
    }
    pthread_create(&thread, NULL, drain_when_told, &s);
    printf("READY [%d, %d]\n", getpid(), child);
    long result = do_write(&s);
    printf("RESULT %ld\n", s.corrupt ? -1 : result);
}

static void late_signal(void) {
    int epoll = epoll_create1(0);
    exit_in(2500000);
    double start = now();
    int result = epoll_wait(epoll, &(struct epoll_event){0}, 1, 3000);
    printf("RESULT [%d, %d]\n", result, (int)((now() - start) * 1000));
}

static void half_a_batch(void) {
    struct scene s;
    struct mmsghdr messages[2] = {0};
    on_datagrams(&s);
    CHECK(write(s.far, "", 0));
    printf("READY %d\n", getpid());
    printf("RESULT %d\n", recvmmsg(s.near, messages, 2, 0, NULL));
}

// pystackx has no knowledge of this call, which waits for the pipe's first byte.
static void unknown_call(void) {
    struct scene from, to;
    on_pipe(&from), on_pipe(&to);
    printf("READY %d\n", getpid());
    printf("RESULT %ld\n", (long)tee(from.far, to.near, 1, 0));
}

int main(int argc, char **argv) {
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setlinebuf(stdout);
    for (int i = 0; i < SIZE; i++) pattern[i] = i % 251 + i / 4096;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
    childless = argc > 1 && !strcmp(argv[1], "childless");
    if (argc == 1 || childless) run_all();
    else if (!strcmp(argv[1], "stalled_write")) stalled_write();
    else if (!strcmp(argv[1], "late_signal")) late_signal();
    else if (!strcmp(argv[1], "half_a_batch")) half_a_batch();
    else if (!strcmp(argv[1], "unknown_call")) unknown_call();
}
