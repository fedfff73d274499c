#include "compiler/quantize/frames.h"

#include "compiler/ops/assembly.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/ops/views.h"

namespace rushlight {
namespace {

bool is_on_a_sequence(const Node& conv) {
  constexpr int64_t kMaxOverlap = 5;
  const Value x = conv.inputs[0], weight = conv.inputs[kWeight];
  const WindowParams params = window_params(conv);
  return x.size(2) == 1 && x.size(3) != 1 && weight.size(2) == 1 && params.pads_before[0] == 0 &&
         params.pads_after[0] == 0 && params.dilations[1] == 1 && params.strides[1].is_constant() &&
         weight.size(3).value() <= kMaxOverlap * params.strides[1].value();
}

// A row for each window. With the channels last, a window is one run.
Value windows_of(const Node& conv) {
  const Value x = conv.inputs[0];
  if (!is_on_a_sequence(conv)) return move_dim(x, 1, 3);
  const WindowParams params = window_params(conv);
  const SymInt &channels = x.size(1), &taps = conv.inputs[kWeight].size(3);
  const Value frames =
      pad(transpose(squeeze(x, 2), 1, 2), 1, params.pads_before[1], params.pads_after[1], 0);
  return as_strided(
      frames, {.sizes = {x.size(0), window_count(x.size(3), taps, params, 1), taps * channels},
               .strides = {frames.size(1) * channels, params.strides[1] * channels, 1}});
}

ConstantPtr repeated(const ConstantPtr& factors, int64_t times) {
  if (factors == nullptr || times == 1) return factors;
  const std::vector<float> once = elements_of<float>(*factors);
  std::vector<float> all;
  for (int64_t i = 0; i < times; ++i) all.insert(all.end(), once.begin(), once.end());
  return vector_constant<float>(DType::kF32, all);
}

}  // namespace

bool has_few_pixels(Value image) {
  constexpr int64_t kMaxPixels = 64;
  return (image.size(2) * image.size(3)).example() <= kMaxPixels;
}

bool is_late_and_pointwise(const Node& conv) {
  // Finding a row's range takes as long as rounding about this many elements.
  constexpr int64_t kMinChannels = 192;
  const Value weight = conv.inputs[kWeight];
  const WindowParams params = window_params(conv);
  return conv.integer("groups") == 1 && weight.size(1).value() >= kMinChannels &&
         has_few_pixels(conv.inputs[0]) && weight.size(2) == 1 && weight.size(3) == 1 &&
         params.strides == Shape{1, 1} && params.pads_before == Shape{0, 0} &&
         params.pads_after == Shape{0, 0};
}

bool has_frames(const Node& node) {
  return node.is(kConv) && node.integer("groups") == 1 &&
         (is_on_a_sequence(node) || is_late_and_pointwise(node));
}

Value dynamic_conv_by_frames(const Node& conv, const QuantizedWeight& weight,
                             const ConstantPtr& factors) {
  const std::vector<int64_t>& shape = weight.values->shape();
  const int64_t channels = shape[1], taps = shape[3];
  const Value windows = windows_of(conv);
  const ConstantPtr rows = reshaped(permuted_constant(weight.values, {0, 2, 3, 1}),
                                    std::array{shape[0], taps * channels});
  const Node layer = {&kLinear,
                      {windows, conv.inputs[kWeight], conv.inputs[kBias]},
                      {Expression(), Shape()},
                      {},
                      {},
                      conv.source};
  const Value sums = integer_layer(layer, quantize_rows(windows, repeated(factors, taps)),
                                   {rows, weight.scales, taps * channels});
  return is_on_a_sequence(conv) ? unsqueeze(transpose(sums, 1, 2), 2) : move_dim(sums, 3, 1);
}

}  // namespace rushlight
