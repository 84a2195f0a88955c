/* Calls a function on another stack, from which no table leads back. */
#include <ucontext.h>

static char stack[1 << 20];

int on_fiber(void (*function)(void)) {
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack;
    fiber.uc_stack.ss_size = sizeof stack;
    fiber.uc_link = &caller;
    makecontext(&fiber, function, 0);
    return swapcontext(&caller, &fiber) + 1;
}
