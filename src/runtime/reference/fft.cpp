#include <cmath>
#include <numbers>

#include "base/index.h"
#include "base/scalar.h"
#include "runtime/reference/kernels.h"

namespace rushlight::reference {

Status fft(const Call& call) {
  const TensorView& out = call.outputs[0];
  const int64_t length = call.inputs[0].sizes[1];
  for (Odometer at(out.shape().subspan(1)); !at.done(); at.advance()) {
    const auto element = [&](size_t part, int64_t i) {
      if (part == call.inputs.size()) return 0.0;
      return load(call.inputs[part], offset_of(call.inputs[part], {at[0], i})).real();
    };
    double real = 0;
    double imaginary = 0;
    for (int64_t i = 0; i < length; ++i) {
      const double turns = static_cast<double>(i * at[1] % length) / static_cast<double>(length);
      const double cosine = std::cos(2 * std::numbers::pi * turns);
      // Exact at half a turn, so that a real signal's highest frequency is real.
      const double sine = turns == 0.5 ? 0 : std::sin(2 * std::numbers::pi * turns);
      real += element(0, i) * cosine + element(1, i) * sine;
      imaginary += element(1, i) * cosine - element(0, i) * sine;
    }
    store(out, offset_of(out, {0, at[0], at[1]}), Scalar::of_real(real));
    store(out, offset_of(out, {1, at[0], at[1]}), Scalar::of_real(imaginary));
  }
  return {};
}

}  // namespace rushlight::reference
