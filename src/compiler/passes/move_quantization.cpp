// Widens the stretches of a graph that are in int8, without changing any result.
#include <algorithm>
#include <ranges>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "runtime/reference/scalar_ops.h"

namespace rushlight {
namespace {

// How many nodes a `quantize` passes, which bounds both the recursion and a pass's time.
constexpr int kMaxAdvance = 16;
// A sum of this many int8 differences fits an int32.
constexpr int64_t kMaxPooled = int64_t{1} << 23;

std::optional<Affine> dequantize_qparams(Value x) {
  return x.made_by(kDequantize) != nullptr ? uniform_affine(*x.node()) : std::nullopt;
}

// Copies a node that only selects elements, with `x` as its first operand.
Value select_from(const Node& node, Value x) {
  if (node.is(kPool)) return integer_pool(node, x, {}, {});
  Node copy = node;
  copy.inputs[0] = x;
  return x.graph().add(std::move(copy)).front();
}

Value delay_past_concat(const Node& node) {
  const auto first =
      std::ranges::find_if(node.inputs, [](Value x) { return !!dequantize_qparams(x); });
  if (first == node.inputs.end()) return {};
  const Affine qparams = *dequantize_qparams(*first);
  Values parts;
  for (const Value part : node.inputs) {
    const ConstantPtr padding = constant_of(unexpanded(part));
    if (dequantize_qparams(part) == qparams) {
      parts.push_back(dequantize_operands(part).values);
    } else if (padding != nullptr && uniform_value(*padding) == Scalar::of_real(0)) {
      parts.push_back(full(part.graph(), DType::kI8, part.shape(), qparams.zero_point));
    } else {
      return {};
    }
  }
  return dequantize(concat(parts, node.dim()), qparams);
}

Value delay(const Site& site) {
  const Node& node = site.node;
  // Weights are matched where their layers read them.
  if (node.inputs.empty() || is_dequantized_constant(node.inputs[0])) return {};
  if (node.is(kConcat)) return delay_past_concat(node);
  const Quantized x = dequantize_operands(node.inputs[0]);
  if (!x || !is_selection(node)) return {};
  if (const std::optional<Affine> qparams = dequantize_qparams(node.inputs[0])) {
    return dequantize(select_from(node, x.values), *qparams);
  }
  if (node.op->view == nullptr) return {};
  return dequantize(
      {select_from(node, x.values), select_from(node, x.scale), select_from(node, x.zero_point)});
}

// Produces values in int8 with the given qparams, quantizing as early in the graph as it can.
class Advance {
 public:
  Advance(const Site& site, const Affine& qparams, bool only_moves)
      : site_(site), qparams_(qparams), only_moves_(only_moves) {}

  Value quantized(Value x, int budget = kMaxAdvance) const {
    if (dequantize_qparams(x) == qparams_) return dequantize_operands(x).values;
    const bool may_pass =
        x.node() != nullptr && (only_moves_ || site_.is_used_once(x)) && budget > 0;
    const Value moved = may_pass ? before(*x.node(), budget - 1) : Value();
    return moved ? moved : quantize(x, qparams_).values;
  }

 private:
  int8_t quantized_scalar(double x) const {
    return rushlight::quantized(static_cast<float>(x), 1 / qparams_.scale, qparams_.zero_point);
  }

  Value before(const Node& node, int budget) const {
    if (node.is(kConcat)) {
      Values parts;
      for (const Value part : node.inputs) parts.push_back(quantized(part, budget));
      return concat(parts, node.dim());
    }
    // Quantizing a selection from a shared tensor or a table is cheaper than quantizing all of it.
    if (is_selection(node)) {
      const Value x = node.inputs[0];
      const bool pays = only_moves_ ? !node.is(kExpand) && constant_of(x) == nullptr
                                    : site_.is_used_once(x) && x.node() != nullptr;
      return pays && !node.is(kTake) ? select_from(node, quantized(x, budget)) : Value();
    }
    if (only_moves_) return {};
    if (const Value x = needlessly_clamped(node)) return quantized(x, budget);
    return node.is(kMap) ? by_table(node) : integer_mean(node);
  }

  Value needlessly_clamped(const Node& node) const {
    std::vector<Leaf> leaves = operands_of(&node, ScalarOp::kClamp);
    if (const Value x = unary_operand(node.outputs[0], ScalarOp::kRelu)) {
      leaves = {{x}, {{}, 0.0}, {{}, INFINITY}};
    }
    const bool saturates = !leaves.empty() && leaves[1].literal && leaves[2].literal &&
                           quantized_scalar(*leaves[1].literal) == INT8_MIN &&
                           quantized_scalar(*leaves[2].literal) == INT8_MAX;
    return saturates ? leaves[0].tensor : Value();
  }

  Value integer_mean(const Node& node) const {
    if (!node.is(kPool) && !node.is(kReduce)) return {};
    const Value x = node.inputs[0];
    const std::optional<Affine> from = dequantize_qparams(x);
    if (!from || node.get<Combiner>("combiner") != Combiner::kMean) return {};
    Value values = dequantize_operands(x).values;
    Node pool = node;
    if (node.is(kReduce)) {
      const Dims dims = node.dims("dims");
      if (x.rank() == 3 && dims == Dims{2}) values = unsqueeze(values, 2);
      if (values.rank() != 4 || (x.rank() == 4 && dims != Dims{2, 3})) return {};
      pool = pool_node(part_of(values.shape(), 2, 4), {{1, 1}, {1, 1}, {0, 0}, {0, 0}},
                       {Combiner::kMean});
      pool.source = node.source;
    }
    const Range area = product(pool.get<Shape>("window")).range();
    if (values.rank() != 4 || area.min < 1 || area.max > kMaxPooled) return {};
    return reshape(integer_pool(pool, values, *from, qparams_), node.outputs[0].shape());
  }

  // A chain of maps from one dequantized tensor has only 256 results.
  Value by_table(const Node& last) const {
    std::vector<const Expression*> chain;
    Value x = last.outputs[0];
    for (; x.made_by(kMap) != nullptr && chain.size() < kMaxAdvance; x = x.node()->inputs[0]) {
      if (x.node()->inputs.size() != 1 || !x.node()->get<Shape>("sizes").empty()) return {};
      chain.push_back(&x.node()->get<Expression>("expression"));
    }
    const std::optional<Affine> from = dequantize_qparams(x);
    if (!from || !std::ranges::any_of(chain, is_costly)) return {};
    std::array<int8_t, 256> table{};
    for (size_t byte = 0; byte < table.size(); ++byte) {
      std::optional<Scalar> value =
          Scalar::of_real(dequantized(static_cast<int8_t>(byte), from->scale, from->zero_point));
      for (const Expression* terms : std::views::reverse(chain)) {
        value = reference::evaluate(*terms, {&*value, 1}, {});
        if (!value) return {};
      }
      table[byte] = quantized_scalar(value->real());
    }
    return lookup(dequantize_operands(x).values, table);
  }

  static bool is_costly(const Expression* terms) {
    return std::ranges::any_of(
        *terms, [](const Term& term) { return info_of(term.op).domain == Domain::kReal; });
  }

  const Site& site_;
  Affine qparams_;
  bool only_moves_;
};

template <bool kOnlyMoves>
Value advance(const Site& site) {
  const std::optional<Affine> qparams =
      site.node.is(kQuantize) ? uniform_affine(site.node) : std::nullopt;
  return qparams ? Advance(site, *qparams, kOnlyMoves).quantized(site.node.inputs[0]) : Value();
}

Value spell_out(Site& site) {
  Node& node = site.node;
  for (size_t i = 0; i < node.inputs.size() && (node.is(kMap) || node.is(kQuantize)); ++i) {
    if (site.original.inputs[i].made_by(kDequantize) == nullptr) continue;
    if (const Node* shared = node.inputs[i].made_by(kMap)) {
      node.inputs[i] = site.graph.add(*shared).front();
    }
  }
  return node.is(kQuantize) || node.is(kDequantize) ? node.op->decompose(node) : Value();
}

}  // namespace

GraphPtr delay_dequantize(const Graph& graph) { return rewrite(graph, delay); }
GraphPtr advance_quantize(const Graph& graph) { return rewrite(graph, advance<false>); }
GraphPtr move_quantize(const Graph& graph) { return rewrite(graph, advance<true>); }
GraphPtr spell_out_quantization(const Graph& graph) { return rewrite(graph, spell_out); }

}  // namespace rushlight
