#include "compiler/backends/cpu/exact_halves.h"

#include <algorithm>
#include <unordered_map>

#include "base/half.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/weights.h"
#include "format/cpu_kernels.h"

namespace rushlight {
namespace {

// The weight of a linear layer, or a table that may be tied to one, unless it is likely to stay
// cached.
ConstantPtr large_float_weight(const Node& node) {
  constexpr int64_t kLeastBytes = int64_t{512} << 10;
  if (!node.is(kLinear) && !node.is(kTake)) return nullptr;
  ConstantPtr weight = constant_of(node.inputs[node.is(kTake) ? 0 : kWeight]);
  const bool suits = weight != nullptr && weight->dtype() == DType::kF32 &&
                     weight->shape().size() == 2 && weight->byte_count() >= kLeastBytes;
  return suits ? weight : nullptr;
}

bool may_have_few_rows(const Node& layer) {
  const Value x = layer.inputs[0];
  const SymInt rows = product(part_of(x.shape(), 0, x.rank() - 1));
  return !rows.is_constant() || rows.value() <= cpu_kernel::kIndependentRows;
}

bool is_exact_in_float16(const Constant& weight) {
  bool is_exact = true;
  const auto check = [&](int64_t /*row*/, const void* elements) {
    const std::span row(static_cast<const float*>(elements), row_width(weight));
    is_exact = is_exact &&
               std::ranges::all_of(row, [](float x) { return f16_to_float(float_to_f16(x)) == x; });
  };
  // The first row tells nearly all others apart.
  check(0, to_row_major(weight.read_rows(0, 1)).view.data);
  if (is_exact) for_each_row(weight, check);
  return is_exact;
}

struct SameConstant {
  size_t operator()(const ConstantPtr& x) const { return hash_of(*x); }
  bool operator()(const ConstantPtr& a, const ConstantPtr& b) const {
    return same_constant(*a, *b);
  }
};

}  // namespace

void halve_exact_weights(Module& module) {
  std::unordered_map<ConstantPtr, ConstantPtr, SameConstant, SameConstant> halves;
  for (const Method& method : module.methods) {
    for (const Node& node : all_nodes(*method.graph)) {
      // The quantizer has then chosen each weight's form.
      if (node.is(kQuantizeRows) || node.is(kDequantize)) return;
      const ConstantPtr weight = large_float_weight(node);
      if (weight != nullptr && node.is(kLinear) && may_have_few_rows(node)) halves[weight];
    }
  }
  std::erase_if(halves, [](const auto& each) { return !is_exact_in_float16(*each.first); });
  if (halves.empty()) return;
  for (auto& [weight, half] : halves) half = in_float16(weight);
  for (Method& method : module.methods) {
    method.graph = rewrite(*method.graph, [&](const Site& site) -> Value {
      const ConstantPtr weight = large_float_weight(site.node);
      const auto found = weight != nullptr ? halves.find(weight) : halves.end();
      return found != halves.end() ? halved_layer(site.node, found->second) : Value();
    });
  }
}

}  // namespace rushlight
