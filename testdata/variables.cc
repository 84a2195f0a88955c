// Frames whose variables are compared with gdb's, and with the values that they were given.
#include <stdlib.h>
#include <unistd.h>

#include <string>

#define KEEP __attribute__((noipa))

enum colour { red, green, blue };
struct cell {
    short row;
    unsigned dirty : 1, width : 7;
    double weight;
    const char *label;
    int counts[3];
};
struct _object {
    long ob_refcnt;
    void *ob_type;
};
static volatile long sink;
static int *volatile nowhere;

static inline __attribute__((always_inline)) void store(int *where, int amount) { *(volatile int *)where = amount; }

KEEP static void update(cell *item, const std::string &name, colour shade, double factor, bool fatal, _object *owner) {
    long doubled = item->row * 2L;
    unsigned char small = shade + 200;
    sink = doubled + small;
    if (fatal) store(nowhere, item->counts[1]);  // line: update
    else while (write(1, "READY\n", 6) > 0) pause();
    sink = doubled + small + name.size() + factor + shade + (long)owner + (long)item;
    int later = 5 + sink;
    sink = later;
}

extern "C" void visit(int fatal, _object *owner) {
    cell item = {-21, 1, 100, 2.5, "north", {4, 5, 6}};
    std::string name = "a name that is too long to be inline";
    update(&item, name, blue, 0.25, fatal, owner);
    sink = item.row;
}

// By the time of the abort only the caller knows what limit was.
KEEP static void compare(int limit, long unknown) {
    if (limit > 3 && unknown != 1) abort();
}
extern "C" void give_limit(int, _object *) {
    compare(42, sink + 9);
    sink = 1;
}
