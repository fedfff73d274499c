#include "compiler/quantize/judged.h"

#include <algorithm>
#include <utility>

#include "compiler/ir/op_def.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/layers.h"
#include "compiler/quantize/trial.h"

namespace rushlight {
namespace {

bool is_position(Value x) { return x.dtype() == DType::kI64 || x.dtype() == DType::kI32; }

enum class Origin : uint8_t {
  kFixed,
  // What follows from the inputs through no weights, such as the length of a mask.
  kExact,
  kNoisy,
  // A position that noisy values have decided, or what follows from one through no layer. A layer
  // after it, as in a mixture of experts, must be judged by its own result.
  kPicked,
};

bool applies_weights(const Node& node) { return node.op->inputs_before_epilogue > 0; }

// Whether quantizing may change it, or has: a layer, a lookup in a table, or a branch or a loop.
bool may_add_noise(const Node& node) {
  return applies_weights(node) || is_layer(node) || node.is(kDequantizingTake) ||
         !node.regions.empty();
}

// By id.
std::vector<Origin> origins_in(const Method& method) {
  const Graph& graph = *method.graph;
  std::vector<Origin> origins(graph.value_count());
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i];
    const bool is_float_state = i >= method.input_names.size() && is_float(input.dtype());
    origins[input.id()] = is_float_state ? Origin::kNoisy : Origin::kExact;
  }
  for (const Node& node : graph.nodes()) {
    const bool adds_noise = may_add_noise(node);
    Origin origin = adds_noise ? Origin::kNoisy : Origin::kFixed;
    bool reads_noise = adds_noise;
    for (const Value x : node.inputs) {
      origin = std::max(origin, origins[x.id()]);
      reads_noise |= origins[x.id()] >= Origin::kNoisy && !is_position(x);
    }
    if (applies_weights(node)) origin = Origin::kNoisy;
    for (const Value result : node.outputs)
      origins[result.id()] = reads_noise && is_position(result) ? Origin::kPicked : origin;
  }
  return origins;
}

// Marks all that `x` is computed from, and says whether any of what is new to it may add noise.
bool mark_behind(Value x, std::vector<bool>& is_marked) {
  bool finds_noise = false;
  for (Values waiting = {x}; !waiting.empty();) {
    const Value next = waiting.back();
    waiting.pop_back();
    const Node* node = next.node();
    if (node == nullptr || is_marked[next.id()]) continue;
    is_marked[next.id()] = true;
    finds_noise |= may_add_noise(*node);
    waiting.insert(waiting.end(), node->inputs.begin(), node->inputs.end());
  }
  return finds_noise;
}

// A softmax runs along the last dimension, so one along another is followed by a permutation.
std::optional<Scores> log_probabilities_in(Value x) {
  int dim = x.rank() - 1;
  if (const Node* turn = x.made_by(kPermute)) {
    dim = inverse(turn->dims("order"))[dim];
    x = turn->inputs[0];
  }
  const Node* softmax = x.made_by(kSoftmax);
  if (softmax == nullptr || softmax->integer("log") == 0) return std::nullopt;
  return Scores{dim, true};
}

struct JudgedFloat {
  Value x;
  std::optional<Scores> scores;
};

// A float is listed for each of its readers, since quantizing may give each a copy of its own.
std::vector<JudgedFloat> floats_behind(Value result, const std::vector<Origin>& origins) {
  const auto is_judged = [&](Value x) {
    return is_float(x.dtype()) && origins[x.id()] != Origin::kPicked;
  };
  if (is_judged(result)) return {{result, log_probabilities_in(result)}};
  std::vector<JudgedFloat> found;
  std::vector<bool> is_seen(origins.size());
  for (std::vector<JudgedFloat> waiting = {{result}}; !waiting.empty();) {
    const auto [x, scores] = waiting.back();
    waiting.pop_back();
    if (origins[x.id()] == Origin::kFixed || is_seen[x.id()]) continue;
    const Node* node = x.node();
    // A branch or a loop may have layers of its own, which its float results show.
    if (is_judged(x) || (is_float(x.dtype()) && !node->regions.empty())) {
      const std::optional<Scores> own = log_probabilities_in(x);
      found.push_back({x, own ? own : scores});
    } else if (node != nullptr) {
      is_seen[x.id()] = true;
      const bool ranks = node->is(kArgReduce) || node->is(kSort);
      for (const Value input : node->inputs)
        waiting.push_back({input, ranks ? std::optional(Scores{node->dim()}) : std::nullopt});
    }
  }
  return found;
}

}  // namespace

std::vector<int> outputs_to_judge(const Method& method, bool judges_logits) {
  const size_t returned =
      method.result_count() + (judges_logits ? 0 : method.mutated_inputs.size());
  std::vector<bool> is_shown(method.graph->value_count());
  std::vector<int> chosen;
  for (int i = 0; i < std::ssize(method.graph->outputs()); ++i) {
    const bool has_new_noise = mark_behind(method.graph->outputs()[i], is_shown);
    if (has_new_noise || std::cmp_less(i, returned)) chosen.push_back(i);
  }
  return chosen;
}

Judged with_judged_results(Module module, size_t method, std::span<const int> outputs) {
  const Method& own = module.methods[method];
  const std::vector<Origin> origins = origins_in(own);
  Values floats;
  std::vector<int> results;
  std::vector<std::optional<Scores>> all_scores;
  for (const int i : outputs) {
    for (const auto& [x, scores] : floats_behind(own.graph->outputs()[i], origins)) {
      floats.push_back(x);
      results.push_back(i);
      all_scores.push_back(scores);
    }
  }
  return {with_probes(std::move(module), method, floats), results, all_scores};
}

}  // namespace rushlight
