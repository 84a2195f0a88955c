/* The seed for fuzzing the readers of ELF and DWARF: small, with an inlined call. */
int outside(int);
static inline __attribute__((always_inline)) int inner(int n) { return outside(n) + 1; }
int outer(int n) { return inner(n) * inner(n + 1); }
