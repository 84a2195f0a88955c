/* Work in threads that run no Python. */
#include <pthread.h>

/* It is static, so a stripped library has no name for it. */
static __attribute__((noinline)) void grind(long rounds) {
    for (volatile long i = 0, sum = 0; i < rounds; i++) sum += i * i;
}

void compute_in_parallel(void) {
#pragma omp parallel num_threads(3)
    grind(20000000);
}

static void *for_ever(void *unused) {
    for (;;) grind(1 << 20);
}

void compute_in_background(void) {
    pthread_t thread;
    pthread_create(&thread, 0, for_ever, 0);
}

/* The caller works beside its threads. */
void compute_for_ever(int threads) {
    for (int i = 0; i < threads; i++) compute_in_background();
    for_ever(0);
}
