#include <algorithm>
#include <unordered_set>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

using Constants = std::vector<ConstantPtr>;

// A result may always take this much of the file: enough for masks and position tables.
constexpr int64_t kSmallResultBytes = int64_t{64} << 10;

// The operands' share of the file, and a quarter more. Half-width floats count as float32, since
// that is what kernels compute in.
int64_t size_allowance(const Constants& operands) {
  int64_t bytes = 0;
  std::unordered_set<const Constant*> counted;
  for (const ConstantPtr& operand : operands) {
    if (!counted.insert(operand.get()).second) continue;
    const int64_t count = without_broadcast(operand)->byte_count() / size_of(operand->dtype());
    bytes += count * size_of(compute_dtype(operand->dtype()));
  }
  return std::max(kSmallResultBytes, bytes + bytes / 4);
}

// Quantized weights stay integers in the file, however small they are.
bool dequantizes(const Node& node, const Constants& operands, const Type& result) {
  return node.is(kMap) && is_float(result.dtype) &&
         std::ranges::any_of(operands, [](const ConstantPtr& x) {
           return (x->dtype() == DType::kI8 || x->dtype() == DType::kU8) && !uniform_value(*x);
         });
}

// Cuts each dimension that all operands broadcast to size 1, so that zeros(n, n) + 1 stays small.
Shape compact_map_operands(Constants& operands) {
  Shape shape(operands.empty() ? 0 : operands[0]->shape().size(), 1);
  for (const ConstantPtr& operand : operands) {
    const std::vector<int64_t> sizes = without_broadcast(operand)->shape();
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (sizes[dim] != 1) shape[dim] = sizes[dim];
    }
  }
  for (ConstantPtr& operand : operands) {
    if (operand->stored() == nullptr || operand->shape() == values_of(shape)) continue;
    Strided layout = layout_of(operand->stored()->view);
    layout.sizes = shape;
    operand = stored_constant(with_layout(*operand->stored(), layout));
  }
  return shape;
}

int64_t stored_bytes(const Node& node, const Constants& operands,
                     const std::vector<Type>& results) {
  if (node.op->view != nullptr && operands[0]->stored() != nullptr &&
      node.op->view(node, layout_of(operands[0]->stored()->view))) {
    return without_broadcast(evaluate(node, operands, results)[0])->byte_count();
  }
  SymInt bytes;
  for (const Type& type : results) bytes = bytes + product(type.shape) * size_of(type.dtype);
  return bytes.value();
}

Value add_broadcast(Graph& graph, ConstantPtr value, const Type& type) {
  if (value->shape() == values_of(type.shape)) return constant(graph, std::move(value));
  const Node expansion = {&kExpand, {}, {type.shape}};
  return constant(graph, evaluate(expansion, {stored_constant(value->read())}, {type})[0]);
}

Replacement fold(Site& site) {
  const Node& node = site.node;
  Constants operands;
  for (const Value input : node.inputs) {
    if (operands.emplace_back(constant_of(input)) == nullptr) return {};
  }
  if (node.is(kItem)) {
    site.substitutions[node.get<SymInt>("symbol").as_symbol()->name] =
        load(operands[0]->read().view, 0).integer();
    return Values();
  }
  if (node.op->is_random || !can_evaluate(*node.op) || !is_static(KernelArguments(node).integers))
    return {};

  Inference rules(node);
  const std::vector<Type> types = infer_types(node, rules);
  if (dequantizes(node, operands, types[0])) return {};
  const int64_t allowance = size_allowance(operands);
  std::vector<Type> computed = types;
  if (node.is(kMap)) computed[0].shape = compact_map_operands(operands);
  if (stored_bytes(node, operands, computed) > allowance) return {};

  Values results;
  for (ConstantPtr& value : evaluate(node, operands, computed)) {
    results.push_back(add_broadcast(site.graph, std::move(value), types[results.size()]));
  }
  return results;
}

}  // namespace

GraphPtr fold_constants(const Graph& graph) { return rewrite(graph, fold); }

}  // namespace rushlight
