#include "compiler/quantize/storage.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/choice.h"

namespace rushlight {
namespace {

// The ops for which an error in the operand gives an error of about that size in the result.
// Comparisons, quotients and exponentials are not among them.
bool tolerates_rounding(const Term& term) {
  using enum ScalarOp;
  constexpr std::array kOps = {kInput,   kConstant, kAdd,  kSub,      kMul,         kMinimum,
                               kMaximum, kClamp,    kRelu, kNeg,      kAbs,         kTanh,
                               kSigmoid, kSilu,     kGelu, kGeluTanh, kHardsigmoid, kHardswish};
  return term.dtype == DType::kF32 && std::ranges::count(kOps, term.op) > 0;
}

bool is_data_movement(const Node& node) { return is_selection(node) || node.is(kConcat); }

class Analysis {
 public:
  Analysis(const Graph& graph, const Layers& layers, const QuantizerConfig& settings)
      : graph_(graph), uses_(count_uses(graph)), facts_(graph.value_count()) {
    for (const Layer& layer : layers) {
      if (needs_calibration(layer)) layers_.insert(layer.node);
    }
    for (const Node& node : graph.nodes()) {
      const bool is_asked = override_for(settings, node).value_or(settings.scheme) == Scheme::kInt8;
      if (is_asked && works_on_int8(node)) between_layers_.insert(&node);
      // Any map can end in int8, even if it must read floats.
      if (between_layers_.contains(&node) || (is_asked && node.is(kMap))) propagate_forward(node);
      if (layers_.contains(&node)) facts_[node.outputs[0].id()].follows_a_layer = true;
    }
    for (const Value output : graph.outputs()) facts_[output.id()].is_needed_in_floats = true;
    for (const Node& node : std::views::reverse(graph.nodes())) {
      if (is_live(node, uses_)) propagate_backward(node);
    }
  }

  Values in_int8(const Ranges* ranges) const {
    Values chosen;
    std::vector<bool> is_quantized(facts_.size());
    for (const Node& node : graph_.nodes()) {
      if (node.outputs.size() != 1 || node.outputs[0].dtype() != DType::kF32) continue;
      const Value x = node.outputs[0];
      const Facts& facts = facts_[x.id()];
      if (is_selection(node) && is_quantized[node.inputs[0].id()]) {
        is_quantized[x.id()] = true;
      } else if (facts.follows_a_layer && facts.leads_to_a_layer && !facts.is_needed_in_floats &&
                 !facts.fuses_with_consumer && (ranges == nullptr || ranges->of(x))) {
        is_quantized[x.id()] = true;
        chosen.push_back(x);
      }
    }
    return chosen;
  }

 private:
  struct Facts {
    bool follows_a_layer = false;
    bool leads_to_a_layer = false;
    bool is_needed_in_floats = false;
    bool fuses_with_consumer = false;
  };

  void propagate_forward(const Node& node) {
    Value latest;
    for (const Value input : node.inputs) {
      Facts& facts = facts_[input.id()];
      if (!facts.follows_a_layer) continue;
      facts_[node.outputs[0].id()].follows_a_layer = true;
      if (uses_[input.id()] > 1) continue;
      // Rounding the result of such an op is moved back to its operands.
      facts.fuses_with_consumer = is_data_movement(node);
      if (!latest || input.id() > latest.id()) latest = input;
    }
    // A map becomes the epilogue of one of its operands, as in fuse_epilogues.
    if (!latest || !node.is(kMap)) return;
    facts_[latest.id()].fuses_with_consumer = true;
    if (const Node* concat = latest.made_by(kConcat)) store_parts_alike(*concat);
  }

  // One part in floats would have the others dequantized beside it, where the map could have read
  // them all in int8.
  void store_parts_alike(const Node& concat) {
    const auto is_stored = [&](Value x) {
      return facts_[x.id()].follows_a_layer && !facts_[x.id()].fuses_with_consumer;
    };
    if (std::ranges::none_of(concat.inputs, is_stored)) return;
    for (const Value part : concat.inputs) facts_[part.id()].fuses_with_consumer = false;
  }

  void propagate_backward(const Node& node) {
    const bool is_between = between_layers_.contains(&node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Facts& facts = facts_[node.inputs[i].id()];
      if (is_between) {
        const Facts& result = facts_[node.outputs[0].id()];
        facts.leads_to_a_layer |= result.leads_to_a_layer;
        facts.is_needed_in_floats |= result.is_needed_in_floats && is_data_movement(node);
      } else {
        (layers_.contains(&node) && i == 0 ? facts.leads_to_a_layer : facts.is_needed_in_floats) =
            true;
      }
    }
  }

  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Facts> facts_;
  std::unordered_set<const Node*> layers_;
  std::unordered_set<const Node*> between_layers_;
};

}  // namespace

bool works_on_int8(const Node& node) {
  if (node.outputs.size() != 1 || node.outputs[0].dtype() != DType::kF32) return false;
  if (node.is(kMap)) {
    return std::ranges::all_of(node.get<Expression>("expression"), tolerates_rounding);
  }
  if (node.is(kReduce)) {
    return node.get<Combiner>("combiner") == Combiner::kMean && node.dims("dims") == Dims{2, 3};
  }
  return is_data_movement(node) || node.is(kPool);
}

Values activations_in_int8(const Graph& graph, const Layers& layers,
                           const QuantizerConfig& settings, const Ranges* ranges) {
  return Analysis(graph, layers, settings).in_int8(ranges);
}

Int8Activations int8_activations_of(const Graph& graph, const Layers& layers,
                                    const QuantizerConfig& settings, const Ranges* ranges) {
  if (!settings.storage) return {activations_in_int8(graph, layers, settings, ranges)};
  Int8Activations storage = settings.storage(graph, layers, settings, ranges);
  if (ranges != nullptr) std::erase_if(storage.results, [&](Value x) { return !ranges->of(x); });
  return storage;
}

Value activation_behind(Value operand) {
  const Value x = unexpanded(operand);
  return x.dtype() == DType::kF32 && constant_of(x) == nullptr ? x : Value();
}

}  // namespace rushlight
