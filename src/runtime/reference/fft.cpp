#include <cmath>
#include <numbers>

#include "base/index.h"
#include "base/scalar.h"
#include "runtime/reference/kernels.h"

namespace rushlight::reference {

namespace {

struct Root {
  double cosine;
  double sine;
};

Root root_of_unity(int64_t power, int64_t length) {
  const double turns = static_cast<double>(power % length) / static_cast<double>(length);
  // Exact at half a turn, so that a real signal's highest frequency is real.
  return {std::cos(2 * std::numbers::pi * turns),
          turns == 0.5 ? 0 : std::sin(2 * std::numbers::pi * turns)};
}

// Element `i` of the row that `index` is in.
double element_in_row(const TensorView* part, Index index, int64_t i) {
  if (part == nullptr) return 0;
  index[part->rank - 1] = i;
  return load(*part, offset_of(*part, index)).real();
}

}  // namespace

Status fft(const Op::Fft& op) {
  const int64_t length = op.real.shape().back();
  const TensorView parts[] = {subtensor(op.out, 0), subtensor(op.out, 1)};
  for (Odometer at(parts[0].shape()); !at.done(); at.advance()) {
    double real = 0;
    double imaginary = 0;
    for (int64_t i = 0; i < length; ++i) {
      const auto [cosine, sine] = root_of_unity(i * at[op.real.rank - 1], length);
      const double x = element_in_row(&op.real, *at, i);
      const double y = element_in_row(op.imaginary, *at, i);
      real += x * cosine + y * sine;
      imaginary += y * cosine - x * sine;
    }
    store(parts[0], offset_of(parts[0], *at), Scalar::of_real(real));
    store(parts[1], offset_of(parts[1], *at), Scalar::of_real(imaginary));
  }
  return {};
}

Status inverse_real_fft(const Op::InverseRealFft& op) {
  for (Odometer at(op.out.shape()); !at.done(); at.advance()) {
    double sum = 0;
    for (int64_t i = 0; 2 * i <= op.length; ++i) {
      const auto [cosine, sine] = root_of_unity(i * at[op.out.rank - 1], op.length);
      const double term = element_in_row(&op.real, *at, i) * cosine;
      const bool is_own_mirror = i == 0 || 2 * i == op.length;
      sum += is_own_mirror ? term : 2 * (term - element_in_row(&op.imaginary, *at, i) * sine);
    }
    store(op.out, offset_of(op.out, *at), Scalar::of_real(sum));
  }
  return {};
}

}  // namespace rushlight::reference
