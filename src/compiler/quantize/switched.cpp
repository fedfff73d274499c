#include "compiler/quantize/switched.h"

#include <algorithm>

#include "compiler/ir/copier.h"
#include "compiler/ops/elementwise.h"

namespace rushlight {

Module with_switched_layers(LayerRewriter& rewriter, size_t method,
                            std::span<const Layer* const> layers) {
  Module module = rewriter.module();
  Method& own = module.methods[method];
  const Graph& old = *own.graph;
  GraphCopier copier(old, own.input_names.size(), {DType::kI64, {}});
  const Value chosen = copier.graph->inputs()[own.input_names.size()];
  for (const Node& node : old.nodes()) {
    const Node copy = copier.add(node);
    const auto layer = std::ranges::find(layers, &node, &Layer::node);
    if (layer == layers.end()) continue;
    const Value is_chosen = eq(chosen, layer - layers.begin());
    Value& result = copier.copies[node.outputs[0].id()];
    result = where(is_chosen, rewriter.add_quantized(**layer, copy), result);
  }
  copier.graph->set_outputs(copier.copies_of(old.outputs()));
  own.graph = copier.graph;
  own.input_names.emplace_back("quantized_layer");
  return module;
}

}  // namespace rushlight
