// Alone in its file, so that a selection of kernels can define a smaller one in its place.
#include "runtime/reference/real_ops.h"

#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {

double apply_real(ScalarOp op, double a, double b, double c) { return real::apply(op, a, b, c); }

}  // namespace rushlight::reference
