#include <cmath>

#include "base/index.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/passes/causal_mask.h"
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

// A product of queries and keys, scaled and then masked.
struct Scores {
  const Node* product = nullptr;
  Values masks;  // As `attention` takes them, but for a fill that is finite.
  double scale = 1;
  bool has_finite_fill = false;
};

// What lies under a mask, and the mask.
struct Masked {
  Value scores;
  Value mask;
  bool is_finite_fill = false;
};

// Each way to read `x` as a sum with a mask, or as a choice between scores and a number.
std::vector<Masked> ways_to_unmask(Value x) {
  if (const std::vector<Leaf> sum = operands_of(x, kAdd);
      !sum.empty() && sum[0].tensor && sum[1].tensor) {
    return {{sum[0].tensor, sum[1].tensor}, {sum[1].tensor, sum[0].tensor}};
  }
  const std::vector<Leaf> choice = operands_of(x, kWhere);
  if (choice.empty() || !choice[0].tensor || !choice[1].literal == !choice[2].literal) return {};
  const bool fills_if_true = choice[1].literal.has_value();
  const double fill = choice[fills_if_true ? 1 : 2].literal.value_or(0);
  if (fill == 0) return {};
  const Value condition = unexpanded(choice[0].tensor);
  Value mask = fills_if_true ? ~condition : condition;
  if (fill != -HUGE_VAL) mask = where(mask, full(x.graph(), x.dtype(), {}, 0), fill);
  return {{choice[fills_if_true ? 2 : 1].tensor, expand(mask, x.shape()), fill != -HUGE_VAL}};
}

// `found` has what is applied to `x` on its way to the softmax, whose operand has `shape`.
Scores split_scores(Value x, const Shape& shape, Scores found = {}) {
  constexpr size_t kMaxMasks = 2;
  x = unscaled(x, found.scale);
  found.product = x.made_by(kMatmul);
  if (found.product != nullptr || found.masks.size() == kMaxMasks) return found;
  for (const auto& [scores, mask, is_finite_fill] : ways_to_unmask(x)) {
    // Only a bool mask means the same before a scale as after it.
    if (found.scale != 1 && (found.scale < 0 || mask.dtype() != DType::kBool)) continue;
    Scores inner = found;
    inner.masks.push_back(reshape(mask, shape));
    inner.has_finite_fill |= is_finite_fill;
    inner = split_scores(scores, shape, inner);
    if (inner.product != nullptr) return inner;
  }
  return {};
}

// Such as a bias for relative positions and the mask of a shifted window.
Value joined_masks(Value first, Value second) {
  Value a = unbroadcast(first);
  Value b = unbroadcast(second);
  if (a.dtype() != DType::kBool) std::swap(a, b);
  const Value both = a.dtype() != DType::kBool   ? a + b
                     : b.dtype() == DType::kBool ? a & b
                                                 : where(a, b, -HUGE_VAL);
  return expand(both, first.shape());
}

// `attention` has one mask, and may be causal besides. Gives the mask, which may be null, and
// whether it is causal; or none if those cannot stand for all of the masks.
std::optional<std::pair<Value, bool>> one_mask(const Scores& scores) {
  const Values& masks = scores.masks;
  if (masks.size() < 2) {
    // A finite fill is not a sum, so it must be one that `with_lighter_operands` removes.
    if (scores.has_finite_fill && !as_causal_mask(masks[0])) return std::nullopt;
    return std::pair(masks.empty() ? Value() : masks[0], false);
  }
  if (scores.has_finite_fill) return std::nullopt;
  for (size_t i = 0; i < 2; ++i) {
    const std::optional<CausalMask> causal = as_causal_mask(masks[i]);
    if (causal && causal->offset == 0 && !causal->is_finite) return std::pair(masks[1 - i], true);
  }
  return std::pair(joined_masks(masks[0], masks[1]), false);
}

// softmax(q k' * scale + mask) v, at the last product.
Value spelled_out_attention(const Site& site) {
  const Value weights = ungrouped(site.node.inputs[0]);
  const Node* guarded = guarded_softmax(weights);
  const Node* softmax = guarded != nullptr ? guarded : weights.made_by(kSoftmax);
  if (softmax == nullptr || softmax->integer("log") != 0 || !site.is_used_once(weights)) return {};
  // For a query with no keys at all the plain form gives zeros, not NaN.
  if (guarded == nullptr && weights.size(-1).range().min < 1 &&
      weights.size(-1) != weights.size(-2))
    return {};
  Scores scores = split_scores(softmax->inputs[0], weights.shape());
  const auto masking = scores.product != nullptr ? one_mask(scores) : std::nullopt;
  if (!masking) return {};

  const Shape batch = part_of(weights.shape(), 0, weights.rank() - 2);
  const auto regrouped = [&](Value x) {
    return reshape(x, joined(batch, {x.size(-2), x.size(-1)}));
  };
  const Value q = regrouped(unscaled(scores.product->inputs[0], scores.scale));
  const Value k = regrouped(unscaled(scores.product->inputs[1], scores.scale));
  const Value v = site.node.inputs[1];
  const Value result =
      attention(q, transpose(k, k.rank() - 2, k.rank() - 1), regrouped(v), masking->first,
                masking->second, scores.scale, guarded != nullptr ? 0 : NAN);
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

// As models make for inputs that have no padding.
bool hides_nothing(Value mask) {
  const ConstantPtr known = constant_of(unexpanded(mask));
  if (known == nullptr) return false;
  const SharedTensor elements = without_broadcast(known)->read();
  for (Odometer at(elements.view.shape()); !at.done(); at.advance()) {
    const Scalar element = load(elements.view, offset_of(elements.view, *at));
    if (mask.dtype() == DType::kBool ? element.integer() == 0 : element.real() != 0) return false;
  }
  return true;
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
  if (node.inputs.size() == 4 && hides_nothing(node.inputs[3])) node.inputs.pop_back();
  if (node.inputs.size() == 4) {
    node.inputs[3] = as_bool_mask(node.inputs[3]);
    const std::optional<CausalMask> causal = as_causal_mask(node.inputs[3]);
    if (causal && node.integer("causal") == 0) {
      node.inputs.pop_back();
      node.set("causal", SymInt(1));
      node.set("causal_offset", causal->offset);
    }
  }
  return node.inputs[0].graph().add(node).front();
}

// The int8 rows and their scales, if x is their product.
Values scaled_rows(Value x) {
  const std::vector<Leaf> factors = operands_of(x, kMul);
  if (factors.empty() || !factors[1].tensor || x.dtype() != DType::kF32) return {};
  const Value levels = unary_operand(factors[0].tensor, kCast);
  const Value scales = unexpanded(factors[1].tensor);
  const bool matches = levels && levels.dtype() == DType::kI8 &&
                       scales.type() == Type{DType::kF32, with_size(x.shape(), 3, 1)};
  return matches ? Values{levels, scales} : Values();
}

}  // namespace

GraphPtr match_int8_attention(const Graph& graph) {
  return rewrite(graph, [](Site& site) -> Value {
    Values& inputs = site.node.inputs;
    if (!site.node.is(kAttention)) return {};
    const Values k = scaled_rows(inputs[1]), v = scaled_rows(inputs[2]);
    if (k.empty() || v.empty()) return {};
    inputs[1] = k[0];
    inputs[2] = v[0];
    inputs.insert(inputs.begin() + 3, {k[1], v[1]});
    site.node.op = &kInt8Attention;
    return site.graph.add(std::move(site.node)).front();
  });
}

GraphPtr match_attention(const Graph& graph) {
  const GraphPtr whole = rewrite(graph, [](Site& site) {
    return site.node.is(kMatmul) ? spelled_out_attention(site) : Value();
  });
  return rewrite(*whole, [](Site& site) {
    return site.node.is(kAttention) ? with_lighter_operands(site.node) : Value();
  });
}

}  // namespace rushlight
