#include <cmath>
#include <numbers>

#include "base/index.h"
#include "base/scalar.h"
#include "runtime/reference/kernels.h"

namespace rushlight::reference {

Status fft(const Op::Fft& op) {
  const int64_t length = op.real.sizes[1];
  for (Odometer at(op.out.shape().subspan(1)); !at.done(); at.advance()) {
    const auto element = [&](const TensorView* part, int64_t i) {
      return part == nullptr ? 0.0 : load(*part, offset_of(*part, {at[0], i})).real();
    };
    double real = 0;
    double imaginary = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double turns = static_cast<double>(i * at[1] % length) / static_cast<double>(length);
      const double cosine = std::cos(2 * std::numbers::pi * turns);
      // Exact at half a turn, so that a real signal's highest frequency is real.
      const double sine = turns == 0.5 ? 0 : std::sin(2 * std::numbers::pi * turns);
      real += element(&op.real, i) * cosine + element(op.imaginary, i) * sine;
      imaginary += element(op.imaginary, i) * cosine - element(&op.real, i) * sine;
    }
    store(op.out, offset_of(op.out, {0, at[0], at[1]}), Scalar::of_real(real));
    store(op.out, offset_of(op.out, {1, at[0], at[1]}), Scalar::of_real(imaginary));
  }
  return {};
}

}  // namespace rushlight::reference
