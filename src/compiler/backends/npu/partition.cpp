#include "compiler/backends/npu/partition.h"

#include <algorithm>
#include <set>

#include "compiler/import/aten/call_structure.h"
#include "compiler/interchange/network/lift.h"
#include "compiler/interchange/network/regions.h"
#include "compiler/interchange/tflite/writer.h"
#include "compiler/ops/external.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/views.h"
#include "compiler/passes/plain_passes.h"
#include "format/external.h"
#include "runtime/kernel.h"
#include "support/error.h"
#include "support/lists.h"

namespace rushlight::npu {
namespace {

using network::Network;
using network::Unit;

std::string reason_for_floats(const Unit& unit) {
  const std::optional<Affine> fixed = tflite::fixed_steps(unit.op);
  if (!fixed) return "it is not in int8";
  return fmt::format(
      "it is not in int8. A {0} stays in floats if TFLite's fixed steps of 1/{1} would wipe out "
      "its "
      "results in calibration; if so, apply the {0} outside the model",
      name_of(unit.op), 1 / fixed->scale);
}

// A method's graph with the units that the target takes of it.
struct Candidates {
  Candidates(const Method& method, const Target& target, const PassOptions& options) {
    Pipeline pipeline(method.graph, options);
    run_network_passes(pipeline);
    pipeline.run({RUSHLIGHT_PASS(split_maps)});
    graph = pipeline.graph();
    units = network::find_units(*graph, [&](const Unit& unit) {
      std::string reason = obstacle(target, unit);
      const bool is_int8 = unit.steps && unit.inputs[0].tensor.steps;
      return reason.empty() && !is_int8 ? reason_for_floats(unit) : reason;
    });
  }

  std::string reason_for(const Node& node) const {
    if (node.is(kQuantize) || node.is(kDequantize)) return "it converts between floats and int8";
    const auto found = units.refused.find(&node);
    return found != units.refused.end() ? found->second
                                        : "it only moves elements between steps on the CPU";
  }

  GraphPtr replaced(bool has_row_major_borders, const network::Replace& replace,
                    const network::Keep& keep) const {
    const network::RegionOptions options = {
        .build = {has_row_major_borders},
        .is_worthwhile = [](const Unit& unit) { return !network::only_moves(unit.op.kind); },
        .most_borders = has_row_major_borders ? SIZE_MAX : kMaxOperands - kPayloadParts - 1};
    return network::replace_regions(*graph, units, options, replace, keep);
  }

  GraphPtr graph;
  network::Units units;
};

ExternalCall call_of(const Network& network, Values inputs) {
  ExternalCall call = {.backend = std::string(kNpuBackend), .inputs = std::move(inputs)};
  for (const int output : network.outputs) call.results.push_back(network.tensors[output].type);
  return call;
}

// Such as "3 conv, 1 add".
std::string summary_of(const Network& network) {
  std::map<std::string, int> counts;
  for (const network::Op& op : network.ops) ++counts[name_of(op)];
  return comma_list(counts,
                    [](const auto& kind) { return fmt::format("{} {}", kind.second, kind.first); });
}

Values call_driver(const Network& network, Graph& graph, const Values& inputs, const Target& target,
                   VendorCompiler& compiler) {
  const Payload payload = compiler.compile(network);
  ExternalCall call = call_of(network, inputs);
  call.kernel = fmt::format("{}:{}", target.name, payload.format);
  call.label = fmt::format("{} partition ({})", payload.format, summary_of(network));
  for (const auto* part : {&payload.code, &payload.weights, &payload.kernels})
    call.inputs.push_back(constant(graph, vector_constant<uint8_t>(DType::kU8, *part)));
  call.results.push_back({DType::kU8, {payload.scratch_bytes}});
  call.integers = {payload.offsets.begin(), payload.offsets.end()};
  return call_external(graph, call);
}

// Whether a node that stays on the CPU is only there for the model's own inputs and outputs.
bool is_border(const Node& node, const Graph& graph) {
  if (node.is(kQuantize)) return node.inputs[0].node() == nullptr && uniform_affine(node);
  if (node.is(kDequantize)) return std::ranges::count(graph.outputs(), node.outputs[0]) > 0;
  const Node* base = &node;
  while (base != nullptr && base->op->view != nullptr) base = base->inputs[0].node();
  return base != nullptr && base->is(kConstant);
}

[[noreturn]] void fail_to_fit(const Target& target, const std::set<std::string>& lines) {
  constexpr size_t kMostLines = 20;
  std::string list;
  for (const std::string& line :
       std::vector(lines.begin(), std::next(lines.begin(), std::min(lines.size(), kMostLines))))
    list += "\n  " + line;
  if (lines.size() > kMostLines) list += fmt::format("\n  and {} more", lines.size() - kMostLines);
  fail("the model does not fit {} as a whole:{}\nA .rush with fallback runs these on the CPU.",
       target.name, list);
}

}  // namespace

Partitioned partition(const Module& module, const Target& target, const PassOptions& options,
                      VendorCompiler& compiler) {
  Partitioned result = {module, module};
  for (size_t i = 0; i < module.methods.size(); ++i) {
    const Candidates candidates(module.methods[i], target, options);
    const auto note_reason = [&](const Node& original, Node& copy) {
      copy.source = std::make_shared<SourceLocation>(*original.source);
      result.reasons[copy.source] = candidates.reason_for(original);
    };
    const auto call = [&](const Network& network, Graph& graph, const Values& inputs) {
      return call_driver(network, graph, inputs, target, compiler);
    };
    result.on_npu.methods[i].graph = candidates.replaced(false, call, note_reason);
    result.simulated.methods[i].graph = candidates.replaced(false, network::lift, note_reason);
  }
  return result;
}

WholeModel::WholeModel(const Module& module, const Target& target, const PassOptions& options) {
  const Method& method = module.methods[0];
  if (module.methods.size() > 1) fail_to_fit(target, {"it has more than one method"});
  if (method.graph->outputs().size() > method.result_count())
    fail_to_fit(target, {"it keeps state, or writes to an input"});
  const Candidates candidates(method, target, options);
  std::set<std::string> misfits;
  std::set<std::string> conversions;
  const Node* call = nullptr;
  const GraphPtr graph = candidates.replaced(
      true,
      [&](const Network& found, Graph& into, const Values& inputs) {
        network = found;
        Values results = call_external(into, call_of(found, inputs));
        call = results[0].node();
        return results;
      },
      [&](const Node& node, Node&) {
        if (is_border(node, *candidates.graph)) return;
        // The rest are only there because of those that were refused for reasons of their own.
        const bool follows = node.op->view != nullptr || node.is(kQuantize) || node.is(kDequantize);
        (follows ? conversions : misfits)
            .insert(fmt::format("{} ({}): {}", node.op->name, describe(*node.source),
                                candidates.reason_for(node)));
      });
  if (!misfits.empty() || !conversions.empty())
    fail_to_fit(target, misfits.empty() ? conversions : misfits);
  if (call == nullptr) fail_to_fit(target, {"it computes nothing"});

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
  if (network.inputs.size() < graph->inputs().size()) fail_to_fit(target, {"it ignores an input"});
  for (const Value output : graph->outputs()) {
    const Quantized steps = behind_dequantize(output);
    const auto place = std::ranges::find(call->outputs, steps ? steps.values : output);
    if (place == call->outputs.end()) fail_to_fit(target, {"an output is an input or a constant"});
    const int tensor = network.outputs.emplace_back(found.outputs[place - call->outputs.begin()]);
    if (std::ranges::count(network.outputs, tensor) == 1)
      names[tensor] = fmt::format("output_{}", network.outputs.size() - 1);
  }
  if (network.inputs.size() != found.inputs.size())
    fail_to_fit(target, {"it reads something besides its inputs"});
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
