#include "compiler/interchange/pte/write/legalize.h"

#include <unordered_set>

#include "compiler/interchange/network/builder.h"
#include "compiler/interchange/pte/write/xnnpack.h"
#include "compiler/interchange/schemas/executorch.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/external.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/registry.h"
#include "compiler/passes/passes.h"

namespace rushlight::pte {
namespace {

void add_refused_layers(const Graph& graph, const network::SupportCheck& why_unsupported,
                        std::unordered_set<const Node*>& layers) {
  for (const auto& [node, reason] : network::match_fused_ops(graph, why_unsupported).refused) {
    if (node->op->inputs_before_epilogue > 0) layers.insert(node);
    for (const GraphPtr& region : node->regions)
      add_refused_layers(*region, why_unsupported, layers);
  }
}

GraphPtr delegate(const Graph& graph, std::vector<XnnpackBlob>& blobs) {
  const network::BuildOptions options = {
      .is_worthwhile =
          [](const network::FusedOp& x) { return x.op.kind != network::Kind::kReshape; },
      // Runtimes before 1.6 free a blob's constants once they have packed its weights.
      .embeds_constants = false,
      .max_concat_inputs = 5,
      .max_operands = 4096};
  const auto call = [&](const network::Network& network, Graph& target, const Values& inputs) {
    ExternalCall external = call_of(executorch::kXnnpackBackend, network, inputs);
    external.integers = {blobs.size()};
    blobs.push_back(xnnpack_blob(network));
    return call_external(target, external);
  };
  const auto delegate_regions = [&](const Node&, Node& copy) {
    for (GraphPtr& region : copy.regions) region = delegate(*region, blobs);
  };
  return network::outline_networks(graph, network::match_fused_ops(graph, check_xnnpack_support),
                                   options, call, delegate_regions);
}

void split_into_single_ops(Pipeline& pipeline) {
  pipeline.run({RUSHLIGHT_PASS(split_maps), RUSHLIGHT_PASS(spell_out_functions),
                RUSHLIGHT_PASS(fold_constants), RUSHLIGHT_PASS(split_maps),
                RUSHLIGHT_PASS(merge_common_nodes)});
}

}  // namespace

GraphPtr legalize(GraphPtr graph, std::vector<XnnpackBlob>* blobs, const PassOptions& options) {
  Pipeline pipeline(std::move(graph), options);
  pipeline.decompose_if(
      [](const Node& node) { return is_cpu_composite(node) || node.is(kGroupedLinear); });
  run_network_passes(pipeline);
  pipeline.run({RUSHLIGHT_PASS(unroll_recurrences), RUSHLIGHT_PASS(spell_out_composites),
                RUSHLIGHT_PASS(sum_rows_by_products)});
  split_into_single_ops(pipeline);
  pipeline.run({RUSHLIGHT_PASS(divide_by_roots)});

  // A layer that XNNPACK refuses is simplified in stages: to floats, to two dimensions, to matmuls.
  constexpr int kMaxSteps = 4;
  const network::SupportCheck why_unsupported =
      blobs != nullptr ? check_xnnpack_support
                       : [](const network::FusedOp&) { return std::string("off"); };
  for (int step = 0; step < kMaxSteps; ++step) {
    std::unordered_set<const Node*> refused;
    add_refused_layers(*pipeline.graph(), why_unsupported, refused);
    if (refused.empty()) break;
    pipeline = Pipeline(rewrite(*pipeline.graph(),
                                [&](Site& site) {
                                  return refused.contains(&site.original) ? simpler_layer(site.node)
                                                                          : Value();
                                }),
                        options);
    split_into_single_ops(pipeline);
  }

  if (blobs != nullptr) pipeline = Pipeline(delegate(*pipeline.graph(), *blobs), options);
  pipeline.run({RUSHLIGHT_PASS(keep_kernels_exact), RUSHLIGHT_PASS(spell_out_for_kernels)});
  split_into_single_ops(pipeline);
  return pipeline.graph();
}

}  // namespace rushlight::pte
