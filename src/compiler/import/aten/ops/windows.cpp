// The window functions of signal processing.
#include <numbers>

#include "compiler/import/aten/ops/common.h"

namespace rushlight::aten {
namespace {

// `shape` takes the position in the window, from 0 to 1. A periodic window stops one step short.
std::function<Outputs(Call&)> window(Value (*shape)(const Call&, Value position)) {
  return [shape](Call& call) {
    const SymInt length = call.size("window_length");
    const Value steps = cast(iota(call.graph(), length), compute_dtype(call.result_dtype()));
    const Value values = shape(call, steps / (call.flag("periodic") ? length : length - 1));
    return cast(where(full(call.graph(), DType::kBool, {}, equal(length, 1)), 1, values),
                call.result_dtype());
  };
}

Value cosine(Value turns) { return apply(ScalarOp::kCos, {turns * (2 * std::numbers::pi)}); }

Value hann(const Call& /*call*/, Value at) { return 0.5 - 0.5 * cosine(at); }
Value hamming(const Call& call, Value at) {
  return call.real("alpha") - call.real("beta") * cosine(at);
}
Value blackman(const Call& /*call*/, Value at) {
  return 0.08 * cosine(2 * at) - 0.5 * cosine(at) + 0.42;
}
Value bartlett(const Call& /*call*/, Value at) { return 2 * minimum(at, 1 - at); }

}  // namespace

#define WINDOW_PARAMETERS "window_length, periodic=True, " TENSOR_OPTIONS

OpRows window_ops() {
  return {
      {"hann_window hann_window.periodic(" WINDOW_PARAMETERS ")", window(hann)},
      {"hamming_window hamming_window.periodic hamming_window.periodic_alpha "
       "hamming_window.periodic_alpha_beta(window_length, periodic=True, alpha=0.54, "
       "beta=0.46, " TENSOR_OPTIONS ")",
       window(hamming)},
      {"blackman_window blackman_window.periodic(" WINDOW_PARAMETERS ")", window(blackman)},
      {"bartlett_window bartlett_window.periodic(" WINDOW_PARAMETERS ")", window(bartlett)},
  };
}

}  // namespace rushlight::aten
