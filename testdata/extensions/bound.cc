#include <pybind11/pybind11.h>

struct Engine {
    __attribute__((noinline)) int run(pybind11::function callback) {
        callback(); // line: run
        return 1;
    }
};

PYBIND11_MODULE(bound, module) {
    pybind11::class_<Engine>(module, "Engine").def(pybind11::init<>()).def("run", &Engine::run);
}
