#include "compiler/interchange/network/fused_ops.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/interchange/network/operators.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/views.h"

namespace rushlight::network {
namespace {

bool can_fuse_clamp(const Op& op) {
  using enum ScalarOp;
  return has_weight(op.kind) || op.function == kAdd || op.function == kSub || op.function == kMul;
}

class Matcher {
 public:
  Matcher(const Graph& graph, const SupportCheck& why_unsupported)
      : graph_(graph),
        why_unsupported_(why_unsupported),
        uses_(count_uses(graph)),
        readers_(graph.value_count()),
        qparams_(graph.value_count()) {
    for (const Node& node : graph.nodes()) {
      if (!is_live(node, uses_)) continue;
      for (const Value input : node.inputs) readers_[input.id()] = &node;
      propagate_qparams(node);
    }
  }

  FusedOps run() {
    for (const Node& node : graph_.nodes()) {
      if (!is_live(node, uses_) || node.is(kConstant) || fused_nodes_.contains(&node)) continue;
      if (std::string reason = try_match(node); !reason.empty())
        fused_ops_.refused.emplace(&node, std::move(reason));
    }
    return std::move(fused_ops_);
  }

 private:
  // An int8 value has the qparams of its `quantize`, or else those of its first `dequantize`.
  void propagate_qparams(const Node& node) {
    if (node.is(kDequantize) && !qparams_[node.inputs[0].id()])
      qparams_[node.inputs[0].id()] = uniform_affine(node);
    if (node.outputs.size() != 1 || node.outputs[0].dtype() != DType::kI8) return;
    std::optional<Affine>& qparams = qparams_[node.outputs[0].id()];
    if (node.is(kQuantize)) qparams = uniform_affine(node);
    if (!keeps_qparams(node)) return;
    for (const Value input : node.inputs) {
      if (!qparams) qparams = qparams_[input.id()];
    }
  }

  const Node* only_reader(Value x) const { return uses_[x.id()] == 1 ? readers_[x.id()] : nullptr; }

  std::string try_match(const Node& node) {
    std::optional<FusedOp> plain = describe(node);
    if (!plain) return "there is no operator for " + name_of_operation(node);
    plain->node = &node;
    plain->op.source = node.source;
    plain->result = node.outputs[0];
    for (Input& input : plain->inputs) {
      if (!input.value || input.value.dtype() != DType::kI8) continue;
      std::optional<Affine>& qparams = qparams_[input.value.id()];
      if (!qparams) qparams = input.tensor.qparams;
      if (!qparams || input.tensor.qparams.value_or(*qparams) != *qparams)
        return "its int8 has no scale";
      input.tensor.qparams = qparams;
    }
    plain->qparams = qparams_[plain->result.id()];
    if (plain->result.dtype() == DType::kI8 && !plain->qparams) return "its int8 has no scale";
    for (Input& input : plain->inputs) {
      if (!input.value && is_data_movement(plain->op.kind)) input.tensor.qparams = plain->qparams;
    }
    if (plain->qparams && plain->op.kind == Kind::kPad)
      plain->op.number = (plain->op.number - plain->qparams->zero_point) * plain->qparams->scale;

    std::string reason;
    for (const bool in_int8 : {true, false}) {
      FusedOp fused = *plain;
      std::vector<const Node*> fused_nodes;
      fuse_clamp(fused, fused_nodes);
      if (in_int8 && !fuse_conversions(fused, fused_nodes)) continue;
      std::string found = why_unsupported_(fused);
      if (found.empty()) {
        fused_nodes_.insert(fused_nodes.begin(), fused_nodes.end());
        fused_ops_.accepted.push_back(std::move(fused));
        return "";
      }
      if (reason.empty()) reason = std::move(found);
    }
    return reason;
  }

  void fuse_clamp(FusedOp& fused, std::vector<const Node*>& fused_nodes) const {
    const Node* reader = can_fuse_clamp(fused.op) ? only_reader(fused.result) : nullptr;
    const auto bounds = reader != nullptr ? clamp_of(*reader) : std::nullopt;
    // Only a clamp that includes zero can become int8 saturation, whose range always does.
    if (!bounds || bounds->first > 0 || bounds->second < 0) return;
    std::tie(fused.op.low, fused.op.high) = *bounds;
    fused.result = reader->outputs[0];
    fused_nodes.push_back(reader);
  }

  // Returns false unless all its inputs and its output can be int8.
  bool fuse_conversions(FusedOp& fused, std::vector<const Node*>& fused_nodes) const {
    if (is_data_movement(fused.op.kind) || fused.op.quantizes_input || fused.node->is(kDequantize))
      return false;
    if (!fused.qparams) {
      const Node* reader = only_reader(fused.result);
      if (reader == nullptr || !reader->is(kQuantize)) return false;
      fused.qparams = uniform_affine(*reader);
      fused.result = reader->outputs[0];
      fused_nodes.push_back(reader);
    }
    if (has_weight(fused.op.kind)) return fused.qparams && fused.inputs[0].tensor.qparams;
    return fused.qparams && std::ranges::all_of(fused.inputs, [&](Input& x) { return to_int8(x); });
  }

  bool to_int8(Input& input) const {
    if (input.tensor.qparams) return true;
    if (!input.value) return quantize_constant(input.tensor);
    const Node* node = input.value.made_by(kDequantize);
    const std::optional<Affine> qparams = node != nullptr ? uniform_affine(*node) : std::nullopt;
    if (!qparams || qparams_[node->inputs[0].id()] != qparams) return false;
    input = input_of(node->inputs[0], true);
    input.tensor.qparams = qparams;
    return true;
  }

  const Graph& graph_;
  const SupportCheck& why_unsupported_;
  std::vector<int> uses_;
  std::vector<const Node*> readers_;
  std::vector<std::optional<Affine>> qparams_;
  std::unordered_set<const Node*> fused_nodes_;
  FusedOps fused_ops_;
};

}  // namespace

FusedOps match_fused_ops(const Graph& graph, const SupportCheck& why_unsupported) {
  return Matcher(graph, why_unsupported).run();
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
