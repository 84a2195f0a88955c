// A program with no Python, built in many ways to test naming and unwinding.
#include <stdio.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define STAY() __asm__ volatile("" ::: "memory")

extern "C" KEEP void exported_neighbour() { STAY(); }

extern "C" {
static inline __attribute__((always_inline)) void inlined_wait() {
    puts("READY");
    fflush(stdout);
    for (;;) pause();  // line: inlined_wait
}

static KEEP void hidden() {
    inlined_wait();  // line: hidden
}
}

static void (*volatile indirect)() = hidden;

// The symbol that rustc gives to demo::worker::run.
KEEP void rust_function() __asm__("_RNvNtCs1234_4demo6worker3run");
void rust_function() {
    indirect();
    STAY();
}

namespace shapes {
template <typename T>
struct Box {
    static KEEP void open(T) {
        rust_function();  // line: open
        STAY();
    }
};
}  // namespace shapes

int main() {
    exported_neighbour();
    shapes::Box<int>::open(1);
    STAY();
}
