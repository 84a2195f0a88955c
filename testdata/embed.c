/* A program that embeds the interpreter and runs a script. */
#include <stdio.h>
void Py_Initialize(void);
int PyRun_SimpleStringFlags(const char *, void *);

__attribute__((noinline)) void host_application(const char *source) {
    Py_Initialize();
    PyRun_SimpleStringFlags(source, 0);
    puts("returned");
}

int main(int count, char **arguments) {
    host_application(arguments[1]);
    return 0;
}
