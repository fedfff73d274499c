#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"

namespace rushlight {
namespace {

using enum ScalarOp;

// Looks through a reshape that only regroups the dimensions before the matrices.
Value ungrouped(Value x) {
  if (x.made_by(kReshape) == nullptr) return x;
  const Value inner = x.node()->inputs[0];
  return inner.rank() >= 2 && inner.size(-1) == x.size(-1) && inner.size(-2) == x.size(-2) ? inner
                                                                                           : x;
}

// Takes the constant factors off `x` and multiplies them into `scale`.
Value unscaled(Value x, double& scale) {
  constexpr int kMaxFactors = 4;
  for (int i = 0; i < kMaxFactors; ++i) {
    x = ungrouped(x);
    const WithLiteral product = with_literal(x, kMul);
    const WithLiteral quotient = with_literal(x, kDiv);
    const double factor = product.tensor ? product.literal : 1 / quotient.literal;
    if (!std::isnormal(factor)) break;
    scale *= factor;
    x = product.tensor ? product.tensor : quotient.tensor;
  }
  return x;
}

// The softmax inside PyTorch's decomposition of its own attention, which is
// where(not any(not (scores == -inf)), 0, softmax(scores)).
const Node* guarded_softmax(Value weights) {
  const std::vector<Leaf> choice = operands_of(weights, kWhere);
  const Node* softmax =
      choice.empty() || !choice[2].tensor ? nullptr : choice[2].tensor.made_by(kSoftmax);
  if (softmax == nullptr || choice[1].literal != 0.0) return nullptr;
  const Value sees_key =
      reduced_rows(unary_operand(unexpanded(choice[0].tensor), kNot), Combiner::kSum);
  const Value scores = with_literal(unary_operand(sees_key, kNot), kEq).when(-HUGE_VAL);
  return scores == softmax->inputs[0] ? softmax : nullptr;
}

struct Scores {
  const Node* product = nullptr;
  Value mask;
  double scale = 1;
};

Scores split_scores(Value scores) {
  std::vector<std::pair<Value, Value>> candidates = {{scores, {}}};
  if (const std::vector<Leaf> sum = operands_of(scores, kAdd);
      !sum.empty() && sum[0].tensor && sum[1].tensor) {
    candidates = {{sum[0].tensor, sum[1].tensor}, {sum[1].tensor, sum[0].tensor}};
  }
  for (const auto& [scaled, mask] : candidates) {
    Scores found = {.mask = mask};
    found.product = unscaled(scaled, found.scale).made_by(kMatmul);
    if (found.product != nullptr) return found;
  }
  return {};
}

// softmax(q k' * scale + mask) v, at the last product.
Value spelled_out_attention(const Site& site) {
  const Value weights = ungrouped(site.node.inputs[0]);
  const Node* guarded = guarded_softmax(weights);
  const Node* softmax = guarded != nullptr ? guarded : weights.made_by(kSoftmax);
  if (softmax == nullptr || softmax->integer("log") != 0 || !site.is_used_once(weights)) return {};
  // With no keys at all the plain form gives zeros, not NaN.
  if (guarded == nullptr && weights.size(-1).range().min < 1) return {};
  auto [product, mask, scale] = split_scores(softmax->inputs[0]);
  if (product == nullptr) return {};

  const Shape batch = part_of(weights.shape(), 0, weights.rank() - 2);
  const auto regrouped = [&](Value x) {
    return reshape(x, joined(batch, {x.size(-2), x.size(-1)}));
  };
  const Value q = regrouped(unscaled(product->inputs[0], scale));
  const Value k = regrouped(unscaled(product->inputs[1], scale));
  const Value v = site.node.inputs[1];
  const Value result = attention(q, transpose(k, k.rank() - 2, k.rank() - 1), regrouped(v), mask,
                                 false, scale, guarded != nullptr ? 0 : NAN);
  return reshape(result, with_size(site.node.inputs[0].shape(), v.rank() - 1, v.size(-1)));
}

// x [B, G, T, D], if `repeated` is each of its heads several times over.
Value before_repeat(Value repeated) {
  if (repeated.made_by(kReshape) == nullptr) return {};
  const Value copies = repeated.node()->inputs[0];
  if (copies.made_by(kExpand) == nullptr || copies.rank() != 5) return {};
  const Shape shape = with_size(repeated.shape(), 1, copies.size(1));
  const Shape once = {shape[0], shape[1], 1, shape[2], shape[3]};
  const bool matches =
      unexpanded(copies).shape() == once && with_size(copies.shape(), 2, 1) == once;
  return matches ? reshape(unexpanded(copies), shape) : Value();
}

// The bool mask that an additive one was made from, which is a quarter of the size.
Value as_bool_mask(Value mask) {
  const Value small = unexpanded(mask);
  const Value made = small.made_by(kReshape) != nullptr ? small.node()->inputs[0] : small;
  const std::vector<Leaf> choice = operands_of(made, kWhere);
  const bool matches = !choice.empty() && choice[0].tensor && choice[1].literal == 0.0 &&
                       choice[2].literal == -HUGE_VAL;
  return matches ? expand(reshape(choice[0].tensor, small.shape()), mask.shape()) : mask;
}

// The float16 tensor, such as a cache, that x was widened from.
Value before_widening(Value x) {
  const Value half = unary_operand(x, kCast);
  return half && half.dtype() == DType::kF16 && x.dtype() == DType::kF32 ? half : Value();
}

Value with_lighter_operands(Node node) {
  for (const auto before : {before_widening, before_repeat, before_widening}) {
    const Value k = before(node.inputs[1]);
    const Value v = before(node.inputs[2]);
    if (!k || !v || k.size(1) != v.size(1)) continue;
    node.inputs[1] = k;
    node.inputs[2] = v;
  }
  if (node.inputs.size() == 4) {
    node.inputs[3] = as_bool_mask(node.inputs[3]);
    const std::optional<SymInt> offset = causal_offset_of(node.inputs[3]);
    if (offset && node.integer("causal") == 0) {
      node.inputs.pop_back();
      node.set("causal", SymInt(1));
      node.set("causal_offset", *offset);
    }
  }
  return node.inputs[0].graph().add(node).front();
}

}  // namespace

GraphPtr match_attention(const Graph& graph) {
  const GraphPtr whole = rewrite(graph, [](Site& site) {
    return site.node.is(kMatmul) ? spelled_out_attention(site) : Value();
  });
  return rewrite(*whole, [](Site& site) {
    return site.node.is(kAttention) ? with_lighter_operands(site.node) : Value();
  });
}

}  // namespace rushlight
