#include <stdlib.h>
#include <string.h>

int overflow(int n, int *p) {
    volatile char *block = malloc(4);
    return block[n] = 1;
}
int overflow_in_memset(int n, int *p) {
    char *volatile block = malloc(4);
    memset(block, 0, n);
    return block[0];
}
int after_free(int n, int *p) {
    volatile char *block = malloc(16);
    free((void *)block);
    return block[n];
}
int signed_overflow(int n, int *p) { return 0x7ffffffc + n; }
int long_shift(int n, int *p) { return 1 << n * 10; }
