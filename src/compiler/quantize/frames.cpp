#include "compiler/quantize/frames.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"

namespace rushlight {

Value dynamic_conv_by_frames(const Node& conv, const QuantizedWeight& weight) {
  constexpr int64_t kMaxOverlap = 5;
  const Value x = conv.inputs[0];
  const WindowParams params = window_params(conv);
  const std::vector<int64_t>& shape = weight.values->shape();
  const int64_t channels = shape[1], taps = shape[3];
  const bool suits =
      x.size(2) == 1 && x.size(3) != 1 && shape[2] == 1 && conv.integer("groups") == 1 &&
      params.pads_before[0] == 0 && params.pads_after[0] == 0 && params.dilations[1] == 1 &&
      params.strides[1].is_constant() && taps <= kMaxOverlap * params.strides[1].value();
  if (!suits) return {};

  // With the channels last, a window is one run.
  const Value frames =
      pad(transpose(squeeze(x, 2), 1, 2), 1, params.pads_before[1], params.pads_after[1], 0);
  const Value windows = as_strided(
      frames, {.sizes = {x.size(0), window_count(x.size(3), taps, params, 1), taps * channels},
               .strides = {frames.size(1) * channels, params.strides[1] * channels, 1}});
  const ConstantPtr rows = reshaped(permuted_constant(weight.values, {0, 2, 3, 1}),
                                    std::array{shape[0], taps * channels});
  const Node layer = {&kLinear,
                      {windows, conv.inputs[kWeight], conv.inputs[kBias]},
                      {Expression(), Shape()},
                      {},
                      {},
                      conv.source};
  const Value sums =
      integer_layer(layer, quantize_rows(windows), {rows, weight.scales, taps * channels});
  return unsqueeze(transpose(sums, 1, 2), 2);
}

}  // namespace rushlight
