#include "compiler/backends/delegate/partition.h"

#include <algorithm>
#include <set>

#include "compiler/backends/npu/legalize.h"
#include "compiler/import/aten/call_structure.h"
#include "compiler/interchange/network/network.h"
#include "compiler/interchange/tflite/tflite.h"
#include "compiler/ops/external.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "format/external.h"
#include "support/error.h"

namespace rushlight::npu {
namespace {

using network::FusedOp;
using network::Network;

std::string reason_for_floats(const FusedOp& fused) {
  const std::optional<Affine> fixed = tflite::fixed_qparams(fused.op);
  if (!fixed) return "it is not in int8";
  return fmt::format(
      "it is not in int8. A {0} stays in floats if TFLite's fixed steps of 1/{1} would wipe out "
      "its "
      "results in calibration; if so, apply the {0} outside the model",
      name_of(fused.op), 1 / fixed->scale);
}

// Whether a node that stays on the CPU is only there for the model's own inputs and outputs.
bool is_model_io(const Node& node, const Graph& graph) {
  if (node.is(kQuantize)) return node.inputs[0].node() == nullptr && uniform_affine(node);
  if (node.is(kDequantize)) return std::ranges::count(graph.outputs(), node.outputs[0]) > 0;
  const Node* base = &node;
  while (base != nullptr && base->op->view != nullptr) base = base->inputs[0].node();
  return base != nullptr && base->is(kConstant);
}

[[noreturn]] void fail_unsupported(const Target& target, const std::set<std::string>& lines) {
  fail("the model does not fit {} as a whole:{}\nA .rush with fallback runs these on the CPU.",
       target.name, delegate::list_of_fallbacks(lines));
}

}  // namespace

network::SupportCheck int8_support_check(const Target& target) {
  return [&target](const FusedOp& fused) {
    std::string reason = why_unsupported(target, fused);
    const bool is_int8 = fused.qparams && fused.inputs[0].tensor.qparams;
    return reason.empty() && !is_int8 ? reason_for_floats(fused) : reason;
  };
}

WholeModel::WholeModel(const Module& module, const Target& target, const PassOptions& options) {
  const Method& method = module.methods[0];
  if (module.methods.size() > 1) fail_unsupported(target, {"it has more than one method"});
  if (method.graph->outputs().size() > method.result_count())
    fail_unsupported(target, {"it keeps state, or writes to an input"});
  const delegate::Candidates candidates(method, int8_support_check(target), options);
  std::set<std::string> fallbacks;
  std::set<std::string> conversions;
  const Node* call = nullptr;
  const GraphPtr graph = network::outline_networks(
      *candidates.graph, candidates.fused_ops, {.is_worthwhile = delegate::computes},
      [&](const Network& found, Graph& into, const Values& inputs) {
        network = found;
        Values results = call_external(into, call_of(kNpuBackend, found, inputs));
        call = results[0].node();
        return results;
      },
      [&](const Node& node, Node&) {
        if (is_model_io(node, *candidates.graph)) return;
        (delegate::is_view_or_conversion(node) ? conversions : fallbacks)
            .insert(candidates.fallback_line(node));
      });
  if (!fallbacks.empty() || !conversions.empty())
    fail_unsupported(target, fallbacks.empty() ? conversions : fallbacks);
  if (call == nullptr) fail_unsupported(target, {"it computes nothing"});

  const Network found = network;
  network.inputs.clear();
  network.outputs.clear();
  names = tflite::tensor_names(network);
  for (size_t input = 0; input < graph->inputs().size(); ++input) {
    for (size_t i = 0; i < call->inputs.size(); ++i) {
      const Node* conversion = call->inputs[i].made_by(kQuantize);
      if ((conversion != nullptr ? conversion->inputs[0] : call->inputs[i]) !=
          graph->inputs()[input])
        continue;
      names[network.inputs.emplace_back(found.inputs[i])] = method.input_names[input];
    }
  }
  // An app fills the inputs by position.
  if (network.inputs.size() < graph->inputs().size())
    fail_unsupported(target, {"it ignores an input"});
  for (const Value output : graph->outputs()) {
    const Quantized qparams = dequantize_operands(output);
    const auto place = std::ranges::find(call->outputs, qparams ? qparams.values : output);
    if (place == call->outputs.end())
      fail_unsupported(target, {"an output is an input or a constant"});
    const int tensor = network.outputs.emplace_back(found.outputs[place - call->outputs.begin()]);
    if (std::ranges::count(network.outputs, tensor) == 1)
      names[tensor] = fmt::format("output_{}", network.outputs.size() - 1);
  }
  if (network.inputs.size() != found.inputs.size())
    fail_unsupported(target, {"it reads something besides its inputs"});
}

Method WholeModel::trace() const {
  Network traced = network;
  traced.outputs.clear();
  for (const network::Op& op : network.ops) traced.outputs.push_back(op.output);
  const auto graph = std::make_shared<Graph>();
  Method method = {"npu_trace", graph};
  using aten::TreeSpec;
  TreeSpec arguments = {.children = {{TreeSpec::Kind::kTuple}, {TreeSpec::Kind::kDict}}};
  TreeSpec result = {.kind = TreeSpec::Kind::kDict, .type = "builtins.dict"};
  std::vector<std::string> leaves;
  const auto add_leaf = [&](TreeSpec& tree) {
    tree.children.push_back({TreeSpec::Kind::kLeaf, tree.children.size()});
    leaves.push_back(aten::variable_json(true, leaves.size()));
  };
  for (const int input : network.inputs) {
    add_leaf(arguments.children[0]);
    graph->add_input(network.tensors[input].type);
    method.input_names.push_back(names[input]);
  }
  for (const int output : traced.outputs) {
    add_leaf(result);
    result.keys.push_back({names[output]});
  }
  graph->set_outputs(network::lift(traced, *graph, graph->inputs()));
  method.call_structure =
      aten::call_structure(arguments, method.input_names, leaves, result, leaves);
  return method;
}

}  // namespace rushlight::npu
