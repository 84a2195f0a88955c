// No binding is in between, so a failed check has nothing to catch it.
#include <ATen/core/Tensor.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>

__attribute__((noipa)) static float first_cell(const at::Tensor &weights, float *cells) { return cells[weights.dim()]; }

extern "C" {
int wants_a_matrix(int n, int *) {
    TORCH_CHECK(at::zeros({n}).dim() == 2, "expected a matrix");
    return 0;
}
int wants_doubles(int n, int *) {
    TORCH_CHECK(at::zeros({n}).scalar_type() == at::kDouble, "expected doubles");
    return 1;
}
int wants_many(int n, int *) {
    TORCH_INTERNAL_ASSERT(n > 100, "too few: ", n);
    return 2;
}
int no_such_dimension(int n, int *) { return at::zeros({2}).size(n); }
int shapes_differ(int n, int *) { return at::mm(at::zeros({2, n}), at::zeros({3, 2})).dim(); }
int null_cells(int n, int *p) { return first_cell(at::zeros({2, n}), (float *)p); }
}
