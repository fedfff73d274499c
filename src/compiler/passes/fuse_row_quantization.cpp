// Each thread of the layer then rounds the rows that it needs, straight into its packed operand.
#include <unordered_map>

#include "compiler/ir/nibbles.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/kernel_op.h"
#include "compiler/ops/normalization.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

// `scale` is the one that `rows` gives, but for views that repeat it and take it once again.
bool is_scale_of(Value scale, const Node& rows) {
  while (scale.made_by(kSlice) != nullptr || scale.made_by(kExpand) != nullptr)
    scale = scale.node()->inputs[0];
  return scale == rows.outputs[1];
}

// The `quantize_rows` that a layer could do itself, or null.
const Node* rotation_before(const Node& node) {
  if (!node.is(kIntegerLinear)) return nullptr;
  const NodeOp::IntegerLinear op{node};
  const Node* rows = op.x.made_by(kQuantizeRows);
  const bool suits = rows != nullptr && NodeOp::QuantizeRows{*rows}.factors != nullptr &&
                     is_scale_of(op.x_scale, *rows) && op.scales.size(1) == 1 &&
                     node.outputs[0].dtype() == DType::kF32;
  return suits ? rows : nullptr;
}

Value dynamic_layer(const Site& site) {
  Node layer = site.node;
  const Node& rows = *layer.inputs[0].node();
  Value x = rows.inputs[0], factors = rows.inputs[1];
  const Node* norm = x.made_by(kRmsNorm);
  // A row's levels do not depend on its size, so the norm only changes its scale.
  if (norm != nullptr && constant_of(norm->inputs[1]) != nullptr) {
    x = norm->inputs[0];
    factors = factors * norm->inputs[1];
  } else {
    norm = nullptr;
  }
  layer.op = &kDynamicLinear;
  layer.inputs[0] = x;
  layer.inputs[kInputScale] = factors;
  layer.inputs.erase(layer.inputs.begin() + kInputScale + 1);
  layer.attributes.insert(
      layer.attributes.begin() + 1,
      {SymInt(norm != nullptr), norm != nullptr ? norm->get<double>("epsilon") : 0.0});
  return site.graph.add(std::move(layer)).front();
}

}  // namespace

GraphPtr fuse_row_quantization(const Graph& graph) {
  // Each reader repeats the work, which two can afford.
  constexpr int kMostReaders = 2;
  struct Readers {
    int count = 0;
    bool have_nibbles = false;
  };
  std::unordered_map<const Node*, Readers> readers;
  for (const Node& node : graph.nodes()) {
    const Node* rows = rotation_before(node);
    if (rows == nullptr) continue;
    const ConstantPtr weight = constant_of(NodeOp::IntegerLinear{node}.weight);
    ++readers[rows].count;
    readers[rows].have_nibbles |= weight != nullptr && factors_of(*weight) != nullptr;
  }
  return rewrite(graph, [&](const Site& site) -> Value {
    const auto found = readers.find(rotation_before(site.original));
    const bool pays =
        found != readers.end() && found->second.have_nibbles && found->second.count <= kMostReaders;
    return pays ? dynamic_layer(site) : Value();
  });
}

}  // namespace rushlight
