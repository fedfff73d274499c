#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"
#include "compiler/passes/passes.h"

namespace rushlight {

GraphPtr fuse_reductions(const Graph& graph) {
  return rewrite(graph, [](const Site& site) -> Value {
    const Node& node = site.node;
    const Node* values = node.is(kReduce) ? node.inputs[0].made_by(kMap) : nullptr;
    if (values == nullptr || values->inputs.empty() || !site.is_used_once(node.inputs[0]))
      return {};
    int64_t dims = 0;
    for (const int dim : node.dims("dims")) dims |= int64_t{1} << dim;
    return site.graph.add(kMapReduce, values->inputs,
                          {node.get<Combiner>("combiner"), SymInt(dims),
                           values->get<Expression>("expression"), values->get<Shape>("sizes")});
  });
}

}  // namespace rushlight
