#include <algorithm>
#include <cmath>
#include <numbers>

#include "format/split_mix.h"
#include "runtime/reference/kernels.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight::reference {

Status random(const Op::Random& op) {
  for (int64_t i = 0; i < op.length; ++i) {
    const auto bits = [i](const TensorView& seed) {
      return split_mix::output(load(seed, 0).integer(), i);
    };
    const auto uniform = [&](const TensorView& seed) {
      return static_cast<double>(bits(seed) >> 40) * 0x1p-24;
    };
    Scalar drawn = op.distribution == Distribution::kBits
                       ? Scalar::of_integer(static_cast<int64_t>(bits(op.seed)))
                       : Scalar::of_real(uniform(op.seed));
    if (op.distribution == Distribution::kNormal) {
      const double radius = std::sqrt(-2 * std::log1p(-std::max(drawn.real(), 0x1p-25)));
      drawn = Scalar::of_real(radius * std::cos(2 * std::numbers::pi * uniform(*op.second_seed)));
    }
    store(op.out, i * op.out.strides[0], drawn);
  }
  return {};
}

}  // namespace rushlight::reference
