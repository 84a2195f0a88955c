// The native halves of fixtures/stalls.py.
#include <pthread.h>
#include <unistd.h>

extern "C" {
void *PyEval_SaveThread();
void PyEval_RestoreThread(void *);

static volatile int arrived, told, slow;

// It says that it has begun, and takes the GIL back once a second caller has come with it.
__attribute__((noinline)) static void build() {
    void *state = PyEval_SaveThread();
    if (write(told, "", 1) != 1) return;
    while (arrived < 2 || slow) usleep(1000);
    PyEval_RestoreThread(state);
    arrived = 0;
}

static void arrive(int ready, int forever) {
    told = ready;
    slow = slow || forever;
    arrived = arrived + 1;
}

int get_static(int ready, int forever) {
    arrive(ready, forever);
    static int table = (build(), arrived);
    return table;
}

int get_once(int ready, int forever) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    arrive(ready, forever);
    return pthread_once(&once, build) + 1;
}

int lock_mutex(int ready) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    if (ready >= 0 && write(ready, "", 1) != 1) return 0;
    return pthread_mutex_lock(&mutex) + 1;
}

long parallel_sum() {
    long sum = 0;
#pragma omp parallel for num_threads(3) reduction(+ : sum)
    for (long i = 0; i < 100; i++) sum += i;
    return sum;
}
}
