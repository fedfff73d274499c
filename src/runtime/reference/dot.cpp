#include "runtime/reference/dot.h"

#include "format/panels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {

Scalar add_dot(Scalar total, const Line& a, const Line& b, int64_t count) {
  const DType dtype = a.tensor.dtype == DType::kI8 ? DType::kI32 : a.tensor.dtype;
  // Spelled out, so that whole models run in seconds.
  if (dtype == DType::kF32 && b.tensor.dtype == dtype) {
    double sum = total.real();
    for (int64_t i = 0; i < count; ++i) {
      sum += double{a.tensor.as<float>()[a.start + i * a.stride]} *
             double{b.tensor.as<float>()[b.start + i * b.stride]};
    }
    return Scalar::of_real(sum);
  }
  for (int64_t i = 0; i < count; ++i) {
    const Scalar factor =
        b.tensor.layout == Layout::kStrided ? b[i] : load_weight(b.tensor, b.start, i);
    total = combine(Combiner::kSum, dtype, total, combine(Combiner::kProduct, dtype, a[i], factor));
  }
  return total;
}

}  // namespace rushlight::reference
