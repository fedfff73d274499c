// Which nodes a GPU can run, and how it likes their operands laid out. It is the same for every
// driver.
#include "compiler/backends/cpu/choose.h"

#include <algorithm>

#include "compiler/backends/gpu/choose.h"
#include "compiler/backends/gpu/kernels.h"
#include "compiler/backends/gpu/language.h"
#include "compiler/backends/gpu/scalars.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/recurrence.h"
#include "compiler/ops/registry.h"
#include "compiler/ops/spatial.h"

namespace rushlight {
namespace gpu {

namespace {

template <class Operands, auto kGenerate>
ShaderSource generate(ShaderBuilder& shader) {
  const Step& step = shader.step();
  const auto& [integers, reals, expression] = step.arguments;
  const BasicRecord<Placement, SymInt> record = {step.inputs, step.outputs, integers, reals,
                                                 expression};
  return kGenerate(Operands{record}, shader);
}

}  // namespace

Generator generator_for(std::string_view op) {
  static constexpr std::pair<std::string_view, Generator> kGenerators[] = {
      {"arg_reduce", generate<StepOp::ArgReduce, generate_arg_reduce>},
      {"attention", generate<StepOp::Attention, generate_attention>},
      {"conv", generate<StepOp::Conv, generate_conv>},
      {"copy", generate<StepOp::Copy, generate_copy>},
      {"dequantizing_linear", generate<StepOp::DequantizingLinear, generate_linear>},
      {"dequantizing_take", generate<StepOp::DequantizingTake, generate_dequantizing_take>},
      {"gather", generate<StepOp::Gather, generate_gather>},
      {"grouped_dequantizing_linear", generate<StepOp::GroupedDequantizingLinear, generate_linear>},
      {"grouped_integer_linear", generate<StepOp::GroupedIntegerLinear, generate_linear>},
      {"grouped_linear", generate<StepOp::GroupedLinear, generate_linear>},
      {"integer_conv", generate<StepOp::IntegerConv, generate_conv>},
      {"integer_linear", generate<StepOp::IntegerLinear, generate_linear>},
      {"integer_pool", generate<StepOp::IntegerPool, generate_pool>},
      {"iota", generate<StepOp::Iota, generate_iota>},
      {"layer_norm", generate<StepOp::LayerNorm, generate_norm>},
      {"linear", generate<StepOp::Linear, generate_linear>},
      {"lookup", generate<StepOp::Lookup, generate_lookup>},
      {"map", generate<StepOp::Map, generate_map>},
      {"matmul", generate<StepOp::Matmul, generate_matmul>},
      {"pool", generate<StepOp::Pool, generate_pool>},
      {"quantize_rows", generate<StepOp::QuantizeRows, generate_quantize_rows>},
      {"recurrence", generate<StepOp::Recurrence, generate_recurrence>},
      {"reduce", generate<StepOp::Reduce, generate_reduce>},
      {"rms_norm", generate<StepOp::RmsNorm, generate_norm>},
      {"scan", generate<StepOp::Scan, generate_scan>},
      {"scatter", generate<StepOp::Scatter, generate_scatter>},
      {"search", generate<StepOp::Search, generate_search>},
      {"softmax", generate<StepOp::Softmax, generate_softmax>},
      {"take", generate<StepOp::Take, generate_take>},
      {"transposed_conv", generate<StepOp::TransposedConv, generate_conv>},
  };
  for (const auto& [name, generator] : kGenerators) {
    if (name == op) return generator;
  }
  return nullptr;
}

namespace {

bool is_conv(const Node& node) {
  return node.is(kConv) || node.is(kTransposedConv) || node.is(kIntegerConv);
}
bool is_pool(const Node& node) { return node.is(kPool) || node.is(kIntegerPool); }

bool works_on_rows(const Node& node) {
  return node.is(kSoftmax) || node.is(kLayerNorm) || node.is(kRmsNorm) || node.is(kQuantizeRows);
}

bool only_moves(const Node& node) {
  return node.is(kTake) || node.is(kGather) ||
         (node.is(kScatter) && node.get<Combiner>("combiner") == Combiner::kReplace);
}

// An invocation holds a query and its result in registers.
bool has_small_heads(const Node& attention) {
  constexpr int64_t kLargestHead = 256;
  return std::ranges::all_of(std::array{0, 2}, [&](int input) {
    const SymInt& size = attention.inputs[input].size(3);
    return size.is_constant() && size.value() > 0 && size.value() <= kLargestHead;
  });
}

// Other tensors take a word for each element, so the runtime's limit on bytes covers them.
bool is_too_large(Value input) {
  constexpr int64_t kMaxElements = INT32_MAX / 16 * 15;  // Panels add some padding.
  const ConstantPtr known = constant_of(input);
  return known != nullptr && known->byte_count() / size_of(known->dtype()) > kMaxElements;
}

std::string why_unsupported(const Node& node) {
  constexpr const char* kNoDoubles = "it computes in float64, which the GPU's kernels do not have";
  if (generator_for(node.op->name) == nullptr)
    return fmt::format("the GPU has no kernel for {}", node.op->name);
  if ((node.is(kMap) || node.op->inputs_before_epilogue > 0) &&
      !can_evaluate(node.get<Expression>("expression")))
    return kNoDoubles;
  if (std::ranges::any_of(node.inputs, is_too_large))
    return "a weight has more elements than the GPU's kernels can count";
  if (node.is(kMap) || node.inputs.empty() || only_moves(node)) return "";

  const DType dtype = node.inputs[0].dtype();
  if (dtype == DType::kF64) return kNoDoubles;
  const bool needs_float32 = node.is(kMatmul) || node.is(kLinear) || node.is(kConv) ||
                             node.is(kTransposedConv) || node.is(kPool);
  if (dtype != DType::kF32 && (needs_float32 || is_float(dtype)))
    return fmt::format("the GPU has no {} of {}", node.op->name, name_of(dtype));
  if ((is_conv(node) || is_pool(node)) && node.inputs[0].rank() != 4)
    return "the GPU's windows have two dimensions";
  if (node.is(kAttention) && !has_small_heads(node))
    return "the GPU's attention needs heads of a fixed size, up to 256";
  return "";
}

Layout panels_for(const Node& node, Value weight) {
  const ConstantPtr known = constant_of(weight);
  if (known == nullptr) return Layout::kStrided;
  const bool is_depthwise = is_conv(node) && weight.size(1) == 1;
  if (weight.dtype() != DType::kI8 || is_depthwise) return Layout::kPanels;
  return is_conv(node) ? Layout::kDotPanels : densest_layout(*known);
}

// Shaders take any strides, so these only ask for what lets them load four elements at once.
std::optional<KernelChoice> choose(const Node& node) {
  if (!why_unsupported(node).empty()) return std::nullopt;
  KernelChoice choice = {node.op->name};
  if (node.inputs.empty()) return choice;
  constexpr int kChannels = 1;
  const int last = node.inputs[0].rank() - 1;
  if (is_conv(node) || is_pool(node)) {
    // An image is read as the caller laid it out.
    const bool has_quads =
        !node.inputs[0].size(1).is_constant() || node.inputs[0].size(1).value() >= 4;
    choice = {node.op->name, {has_quads ? kChannels : kAnyStrides}, kChannels};
  } else if (node.is(kAttention)) {
    choice = {node.op->name, {last, last, last}, last};
  } else if (node.op->inputs_before_epilogue > 0 || node.is(kMatmul) || works_on_rows(node)) {
    choice.output_unit_dim = last;
  }

  using enum Layout;
  if (node.is(kDequantizingTake)) choice.layouts = {panels_for(node, node.inputs[0]), kPanels};
  if (node.op->inputs_before_epilogue > 0 || node.is(kRecurrence)) {
    choice.layouts = {kStrided, panels_for(node, node.inputs[kWeight])};
    if (node.op->inputs_before_epilogue > kScales && node.inputs[kWeight].dtype() == DType::kI8)
      choice.layouts.insert(choice.layouts.end(), {kStrided, kPanels});
  }
  return choice;
}

bool prefers_decomposed(const Node& node) {
  if (is_cpu_composite(node)) return true;
  // A transposed convolution's own kernel multiplies many zeros, so it is the last resort.
  return node.inputs[0].dtype() == DType::kF32 &&
         (node.is(kTransposedConv) || !why_unsupported(node).empty());
}

}  // namespace

KernelSelector shader_kernels(std::string_view name) {
  return {name, choose, prefers_decomposed, why_unsupported, &kCpuKernels};
}

}  // namespace gpu
}  // namespace rushlight
