// Crashes whose kind alone would mislead, and the exits that run reports. fixtures/causes.py calls them.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

extern "C" {
void *PyEval_SaveThread();
void PyEval_RestoreThread(void *);

static int (*hook)(const char *);
void set_hook(int (*f)(const char *)) { hook = f; }
int emit(const char *text) { return hook(text) + 1; }

struct Unlocked {
    void *state = PyEval_SaveThread();
    ~Unlocked() { PyEval_RestoreThread(state); }
};
// It asks for the GIL only once the process is exiting, which then waits to be aborted.
static int go[2];
static void release_worker() {
    if (write(go[1], "", 1) == 1) pause();
}
void outlive_the_interpreter(int ready) {
    char byte;
    if (pipe(go) != 0) return;
    atexit(release_worker);
    Unlocked scope;
    if (write(ready, "", 1) != 1 || read(go[0], &byte, 1) != 1) abort();
}

void leave(int status) {
    fputs("cannot open the device\n", stderr);
    exit(status);
}
void last_words(int code) {
    fprintf(stderr, "checksum %d is wrong\n", code);
    if (code) abort();
}
int call_generated(int (*code)()) { return code() + 1; }
}
