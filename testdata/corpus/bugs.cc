#include <unistd.h>

#include <functional>
#include <map>
#include <stdexcept>
#include <thread>
#include <vector>

#define KEEP __attribute__((noipa))

namespace table {
[[noreturn]] KEEP void raise(const char *why) { throw std::runtime_error(why); }
KEEP void refuse(const char *why) { raise(why); }

namespace {
int load(int *p) { return *(volatile int *)p; }
}  // namespace

struct Shape {
    Shape() { describe(); }
    KEEP void describe() { sides = count(); }
    virtual int count() = 0;
    int sides;
};
struct Square : Shape {
    int count() override { return 4; }
};

KEEP int run(const std::function<int()> &job) { return job() + 1; }
int resize(int *p) {
    return run([p] { return ((volatile int *)p)[4] = 2; });
}
}  // namespace table

extern "C" {
int bad_shape(int n, int *) {
    if (n != 3) table::refuse("bad shape");
    return 0;
}
int bad_dtype(int n, int *) {
    if (n != 4) table::refuse("bad dtype");
    return 1;
}
int vector_at(int n, int *) { return std::vector<int>(3).at(n); }
int map_at(int n, int *) { return std::map<int, int>().at(n); }
int null_vector(int n, int *p) {
    ((std::vector<int> *)p)->push_back(n);
    return 0;
}
int private_function(int n, int *p) { return table::load(p) + n; }
int local_lambda(int n, int *p) {
    auto store = [&] { *(volatile int *)p = n; };
    store();
    return 0;
}
int stored_lambda(int, int *p) { return table::resize(p); }
int pure_virtual(int, int *) { return table::Square().sides; }
int never_joined(int n, int *) {
    if (n == 7) std::thread forgotten([] { pause(); });
    return 0;
}
}
