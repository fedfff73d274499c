#include <algorithm>
#include <ranges>
#include <utility>

#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/control.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/dataflow.h"

namespace rushlight {
namespace {

using Reaches = std::vector<Reach>;

bool can_flow(Value x, const Flow& flow) {
  return (flow.follows_integers ? x.dtype() != DType::kBool : is_float(x.dtype())) &&
         product(x.shape()) != 0;
}

// Whether a map's result can grow with that operand.
bool grows_with(const Node& node, size_t operand) {
  using enum ScalarOp;
  const auto& terms = node.get<Expression>("expression");
  std::vector<bool> grows;
  for (const Term& term : terms) {
    size_t arity = info_of(term.op).arity;
    if (term.op == kDiv || term.op == kFloorDivide) arity = 1;
    const bool is_bounded =
        std::ranges::count(std::array{kSin, kCos, kRsqrt, kRemainder, kFmod, kAnd}, term.op) > 0;
    grows.push_back(term.op == kInput
                        ? std::cmp_equal(term.immediate.integer(), operand)
                        : !is_bounded && term.dtype != DType::kBool &&
                              std::ranges::any_of(std::span(term.operands).first(arity),
                                                  [&](uint8_t i) -> bool { return grows[i]; }));
  }
  return grows.back() && with_literal(&node, kPow).literal >= 0;
}

bool is_read_as_magnitude(const Node& node, size_t operand) {
  constexpr size_t kPositions = 1;
  if (node.is(kMap)) return grows_with(node, operand);
  if (node.is(kTake) || node.is(kGather) || node.is(kScatter)) return operand != kPositions;
  return is_float(node.inputs[operand].dtype()) || node.op->view != nullptr || node.is(kConcat) ||
         node.is(kUpdateSlice) || node.is(kReduce) || node.is(kScan) || node.is(kPool) ||
         node.is(kMatmul);
}

// Returns whether that changed `reach`.
bool raise_to(Reach& reach, Reach least) {
  const bool is_raised = reach < least;
  reach = std::max(reach, least);
  return is_raised;
}

bool is_read_as_scores(const Node& node, size_t operand) {
  constexpr size_t kMask = 3;
  return node.is(kSoftmax) ? node.integer("log") == 0 : node.is(kAttention) && operand == kMask;
}

Reaches of_inputs(const Graph& graph, const Reaches& of_outputs, const Flow& flow);

Reaches of_operands(const Node& node, Reaches of_results, const Flow& flow) {
  Reaches operands(node.inputs.size());
  if (flow.is_barrier != nullptr && flow.is_barrier(node)) return operands;
  if (node.is(kIf)) {
    for (const GraphPtr& branch : node.regions) {
      const Reaches found = of_inputs(*branch, of_results, flow);
      for (size_t i = 0; i < found.size(); ++i) raise_to(operands[i], found[i]);
    }
  } else if (node.is(kWhile)) {
    // What one turn carries is read by the next, or is the result if there is no turn at all.
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      operands = of_inputs(*node.regions[1], of_results, flow);
      for (size_t i = 0; i < of_results.size(); ++i)
        has_changed |= raise_to(of_results[i], operands[i]);
    }
    std::ranges::copy(of_results, operands.begin());
  } else if (!of_results.empty()) {
    const Reach most = std::ranges::max(of_results);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (flow.follows_integers && !is_read_as_magnitude(node, i)) continue;
      operands[i] = is_read_as_scores(node, i) ? std::min(most, Reach::kThroughSoftmax) : most;
    }
  }
  return operands;
}

Reaches of_inputs(const Graph& graph, const Reaches& of_outputs, const Flow& flow) {
  Reaches by_id(graph.value_count());
  const auto mark = [&](const Values& values, const Reaches& reaches) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (can_flow(values[i], flow)) raise_to(by_id[values[i].id()], reaches[i]);
    }
  };
  const auto look_up = [&](const Values& values) {
    Reaches reaches;
    for (const Value x : values) reaches.push_back(by_id[x.id()]);
    return reaches;
  };
  for (const Value x : flow.targets) {
    if (&x.graph() == &graph && can_flow(x, flow)) by_id[x.id()] = Reach::kDirect;
  }
  mark(graph.outputs(), of_outputs);
  for (const Node& node : std::views::reverse(graph.nodes()))
    mark(node.inputs, of_operands(node, look_up(node.outputs), flow));
  return look_up(graph.inputs());
}

}  // namespace

std::vector<Reaches> reach_of_inputs(const Module& module, const Flow& flow) {
  std::vector<Reaches> methods;
  Reaches states(module.states.size());
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    methods.clear();
    for (const Method& method : module.methods) {
      Reaches outputs(method.graph->outputs().size() - method.states.size());
      for (const int state : method.states) outputs.push_back(states[state]);
      Reaches& inputs = methods.emplace_back(of_inputs(*method.graph, outputs, flow));
      for (size_t i = 0; i < method.states.size(); ++i)
        has_changed |= raise_to(states[method.states[i]], inputs[method.input_names.size() + i]);
      inputs.resize(method.input_names.size());
    }
  }
  return methods;
}

}  // namespace rushlight
