#include <pybind11/pybind11.h>

static int plain(size_t address) { return *(volatile int *)address; }

struct Counter {
    int bump(size_t address) { return *(volatile int *)address += 1; }
};

PYBIND11_MODULE(bound, m) {
    m.def("plain_function", &plain);
    m.def("first_lambda", [](size_t address) { return *(volatile long *)address; });  // line: first_lambda
    m.def("second_lambda", [](size_t address) { *(volatile char *)address = 1; });
    pybind11::class_<Counter>(m, "Counter").def(pybind11::init<>()).def("bump", &Counter::bump);
    m.attr("bound_method") = m.attr("Counter")().attr("bump");
}
