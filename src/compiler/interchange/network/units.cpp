#include "compiler/interchange/network/units.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/interchange/network/operators.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/views.h"

namespace rushlight::network {
namespace {

bool takes_a_clamp(const Op& op) {
  using enum ScalarOp;
  return has_weight(op.kind) || op.function == kAdd || op.function == kSub || op.function == kMul;
}

class Finder {
 public:
  Finder(const Graph& graph, const Obstacle& obstacle)
      : graph_(graph),
        obstacle_(obstacle),
        uses_(count_uses(graph)),
        readers_(graph.value_count()),
        steps_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      if (!is_live(node, uses_)) continue;
      for (const Value input : node.inputs) readers_[input.id()] = &node;
      note_steps(node);
    }
  }

  Units run() {
    for (const Node& node : graph_.nodes()) {
      if (!is_live(node, uses_) || node.is(kConstant) || absorbed_.contains(&node)) continue;
      if (std::string reason = offer(node); !reason.empty())
        units_.refused.emplace(&node, std::move(reason));
    }
    return std::move(units_);
  }

 private:
  // An int8 value is on the steps that it was quantized to, or else those that it is first read on.
  void note_steps(const Node& node) {
    if (node.is(kDequantize) && !steps_[node.inputs[0].id()])
      steps_[node.inputs[0].id()] = uniform_affine(node);
    if (node.outputs.size() != 1 || node.outputs[0].dtype() != DType::kI8) return;
    std::optional<Affine>& steps = steps_[node.outputs[0].id()];
    if (node.is(kQuantize)) steps = uniform_affine(node);
    if (!keeps_steps(node)) return;
    for (const Value input : node.inputs) {
      if (!steps) steps = steps_[input.id()];
    }
  }

  const Node* only_reader(Value x) const { return uses_[x.id()] == 1 ? readers_[x.id()] : nullptr; }

  std::string offer(const Node& node) {
    std::optional<Unit> plain = describe(node);
    if (!plain) return "there is no operator for " + name_of_work(node);
    plain->node = &node;
    plain->op.source = node.source;
    plain->result = node.outputs[0];
    for (Source& input : plain->inputs) {
      if (!input.value || input.value.dtype() != DType::kI8) continue;
      std::optional<Affine>& steps = steps_[input.value.id()];
      if (!steps) steps = input.tensor.steps;
      if (!steps || input.tensor.steps.value_or(*steps) != *steps) return "its int8 has no scale";
      input.tensor.steps = steps;
    }
    plain->steps = steps_[plain->result.id()];
    if (plain->result.dtype() == DType::kI8 && !plain->steps) return "its int8 has no scale";
    for (Source& input : plain->inputs) {
      if (!input.value && only_moves(plain->op.kind)) input.tensor.steps = plain->steps;
    }
    if (plain->steps && plain->op.kind == Kind::kPad)
      plain->op.number = (plain->op.number - plain->steps->zero_point) * plain->steps->scale;

    std::string reason;
    for (const bool in_int8 : {true, false}) {
      Unit unit = *plain;
      std::vector<const Node*> absorbed;
      absorb_clamp(unit, absorbed);
      if (in_int8 && !absorb_conversions(unit, absorbed)) continue;
      std::string found = obstacle_(unit);
      if (found.empty()) {
        absorbed_.insert(absorbed.begin(), absorbed.end());
        units_.accepted.push_back(std::move(unit));
        return "";
      }
      if (reason.empty()) reason = std::move(found);
    }
    return reason;
  }

  void absorb_clamp(Unit& unit, std::vector<const Node*>& absorbed) const {
    const Node* reader = takes_a_clamp(unit.op) ? only_reader(unit.result) : nullptr;
    const auto bounds = reader != nullptr ? clamp_of(*reader) : std::nullopt;
    // Others could not be left to the saturation of int8, which always spans zero.
    if (!bounds || bounds->first > 0 || bounds->second < 0) return;
    std::tie(unit.op.low, unit.op.high) = *bounds;
    unit.result = reader->outputs[0];
    absorbed.push_back(reader);
  }

  // False unless all that it reads and writes can be int8.
  bool absorb_conversions(Unit& unit, std::vector<const Node*>& absorbed) const {
    if (only_moves(unit.op.kind) || unit.op.quantizes_input || unit.node->is(kDequantize))
      return false;
    if (!unit.steps) {
      const Node* reader = only_reader(unit.result);
      if (reader == nullptr || !reader->is(kQuantize)) return false;
      unit.steps = uniform_affine(*reader);
      unit.result = reader->outputs[0];
      absorbed.push_back(reader);
    }
    if (has_weight(unit.op.kind)) return unit.steps && unit.inputs[0].tensor.steps;
    return unit.steps && std::ranges::all_of(unit.inputs, [&](Source& x) { return to_int8(x); });
  }

  bool to_int8(Source& input) const {
    if (input.tensor.steps) return true;
    if (!input.value) return quantize_constant(input.tensor);
    const Node* node = input.value.made_by(kDequantize);
    const std::optional<Affine> steps = node != nullptr ? uniform_affine(*node) : std::nullopt;
    if (!steps || steps_[node->inputs[0].id()] != steps) return false;
    input = source_of(node->inputs[0], true);
    input.tensor.steps = steps;
    return true;
  }

  const Graph& graph_;
  const Obstacle& obstacle_;
  std::vector<int> uses_;
  std::vector<const Node*> readers_;
  std::vector<std::optional<Affine>> steps_;
  std::unordered_set<const Node*> absorbed_;
  Units units_;
};

}  // namespace

Units find_units(const Graph& graph, const Obstacle& obstacle) {
  return Finder(graph, obstacle).run();
}

std::string name_of(const Op& op) {
  constexpr std::array kNames = {
      "conv",      "transposed conv", "linear", "matmul", "max pool", "average pool", "mean",
      "argmax",    "softmax",         "resize", "",       "convert",  "prelu",        "elu",
      "transpose", "reshape",         "slice",  "pad",    "concat"};
  static_assert(kNames.size() == static_cast<size_t>(Kind::kConcat) + 1);
  if (op.kind == Kind::kElementwise) return std::string(info_of(op.function).name);
  return op.kind == Kind::kConvert && op.is_clamped() ? "clamp"
                                                      : kNames[static_cast<size_t>(op.kind)];
}

}  // namespace rushlight::network
