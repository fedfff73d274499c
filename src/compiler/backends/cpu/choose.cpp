// Picks the tuned CPU kernel for a node. format/cpu_kernels.h states what each demands.
#include "compiler/backends/cpu/choose.h"

#include <algorithm>

#include "compiler/ir/nibbles.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/fft.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/recurrence.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "format/cpu_kernels.h"

namespace rushlight {
namespace {

using Choice = std::optional<KernelChoice>;

constexpr int kChannels = 1;

using enum Layout;

Layout float_panels(Value weight) { return weight.dtype() == DType::kBF16 ? kDotPanels : kPanels; }

Layout integer_panels(Value weight) {
  return holds_nibbles(*constant_of(weight)) ? kNibblePanels : kDotPanels;
}

Choice choose_conv(const Node& node) {
  const Value weight = node.inputs[kWeight];
  if (weight.rank() != 4 || constant_of(weight) == nullptr) return std::nullopt;
  const int64_t groups = node.integer("groups");
  const bool is_integer = node.is(kIntegerConv);
  KernelChoice choice = {cpu_kernel::kConv2d,
                         {kChannels, kAnyStrides, 0},
                         kChannels,
                         {kStrided, float_panels(weight)}};
  if (is_integer) {
    choice = {cpu_kernel::kIntegerConv2d,
              {kChannels, kAnyStrides, 0, kAnyStrides, 0},
              kChannels,
              {kStrided, kDotPanels, kStrided, kPanels}};
  } else if (weight.dtype() != DType::kF32) {
    return choice;
  }
  if (groups == 1 && weight.size(1).value() <= cpu_kernel::kMaxStemChannels) {
    choice.name = is_integer ? cpu_kernel::kIntegerStemConv2d : cpu_kernel::kStemConv2d;
    choice.unit_dims[0] = kAnyStrides;
  } else if (weight.size(0) == groups && weight.size(1) == 1) {
    choice.name = is_integer ? cpu_kernel::kIntegerDepthwiseConv2d : cpu_kernel::kDepthwiseConv2d;
    choice.layouts[kWeight] = kPanels;
  }
  return choice;
}

Choice choose_quantized(const Node& node) {
  const int last = node.inputs[0].rank() - 1;
  if (node.is(kIntegerConv)) return choose_conv(node);
  if (node.is(kQuantizeRows)) return {{cpu_kernel::kQuantizeRows, {last}, last}};
  if (node.is(kIntegerPool)) return {{cpu_kernel::kIntegerPool2d, {kChannels}, kChannels}};
  if (node.is(kLookup)) return {{cpu_kernel::kLookup, {kAnyStrides, 0}}};
  // Packed as for a linear layer, so that a table which is tied to one is stored once.
  if (node.is(kDequantizingTake)) {
    return {{cpu_kernel::kDequantizingTake, {}, 1, {integer_panels(node.inputs[0]), kPanels}}};
  }
  if (!node.is(kIntegerLinear) && !node.is(kDequantizingLinear)) return std::nullopt;
  KernelChoice choice = {cpu_kernel::kDequantizingLinear,
                         {last, kAnyStrides, 0},
                         last,
                         {kStrided, integer_panels(node.inputs[kWeight]), kStrided, kPanels}};
  if (node.is(kIntegerLinear)) {
    choice.name = cpu_kernel::kIntegerLinear;
    choice.unit_dims.insert(choice.unit_dims.end(), {kAnyStrides, 0});
  }
  return choice;
}

Choice choose_for_float32(const Node& node) {
  const int last = node.inputs[0].rank() - 1;
  if (node.is(kConv)) return choose_conv(node);
  if (node.is(kLinear) && constant_of(node.inputs[kWeight]) != nullptr) {
    return {{cpu_kernel::kLinear,
             {last, kAnyStrides, 0},
             last,
             {kStrided, float_panels(node.inputs[kWeight])}}};
  }
  if (node.is(kRecurrence) && constant_of(node.inputs[kWeight]) != nullptr) {
    return {{cpu_kernel::kRecurrence, {last, kAnyStrides, 0, 1, 1}, last, {kStrided, kPanels}}};
  }
  if (node.is(kPool) && last == 3) return {{cpu_kernel::kPool2d, {kChannels}, kChannels}};
  if (node.is(kFft)) return {{cpu_kernel::kFft}};
  if (node.is(kMatmul)) return {{cpu_kernel::kMatmul, {}, last}};
  if (node.is(kAttention)) return {{cpu_kernel::kAttention, {last, last, last}, last}};
  if (node.is(kSoftmax)) return {{cpu_kernel::kSoftmax, {last}, last}};
  if (node.is(kLayerNorm)) return {{cpu_kernel::kLayerNorm, {last, 0, 0}, last}};
  if (node.is(kRmsNorm)) return {{cpu_kernel::kRmsNorm, {last, 0}, last}};
  return std::nullopt;
}

Choice choose(const Node& node) {
  if (node.is(kIota)) return {{cpu_kernel::kIota}};
  if (node.is(kTake)) return {{cpu_kernel::kTake}};
  if (node.is(kGather)) return {{cpu_kernel::kGather}};
  if (node.is(kScatter) && node.get<Combiner>("combiner") == Combiner::kReplace)
    return {{cpu_kernel::kScatter}};
  if (node.is(kMap) && cpu_kernel::suits_map(node.get<Expression>("expression")))
    return {{cpu_kernel::kMap}};
  if (node.inputs.empty()) return std::nullopt;
  if (Choice quantized = choose_quantized(node)) return quantized;

  const DType dtype = node.inputs[0].dtype();
  if (dtype == DType::kF32 || dtype == DType::kI64 || dtype == DType::kBool) {
    if (node.is(kReduce)) return {{cpu_kernel::kReduce}};
    if (node.is(kArgReduce)) return {{cpu_kernel::kArgReduce}};
    if (node.is(kScan)) return {{cpu_kernel::kScan}};
    if (node.is(kScatter)) return {{cpu_kernel::kScatter}};
  }
  if (dtype == DType::kF32 || dtype == DType::kI64) {
    if (node.is(kSort)) return {{cpu_kernel::kSort}};
    if (node.is(kSearch)) return {{cpu_kernel::kSearch}};
  }
  return dtype == DType::kF32 ? choose_for_float32(node) : std::nullopt;
}

}  // namespace

constinit const KernelSelector kCpuKernels = {
    .name = "cpu",
    .choose = choose,
    .prefers_decomposed =
        [](const Node& node) { return node.inputs[0].dtype() == DType::kF32 && !choose(node); },
};

}  // namespace rushlight
