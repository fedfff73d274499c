// A `quantize` multiplies by the reciprocal of its scale. This moves that factor, and any constant
// ones before it, back through a fused expression into constants that are there anyway.
#include <algorithm>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/expression_builder.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/views.h"
#include "compiler/passes/channel_values.h"
#include "compiler/passes/passes.h"
#include "format/leaky_relu.h"

namespace rushlight {
namespace {

// Factors within this of 1 make nothing overflow that would not saturate.
constexpr float kLargestFactor = 0x1p40F;

bool is_uniform(const ChannelValues& factors) {
  return std::ranges::count(factors, factors[0]) == std::ssize(factors);
}

ChannelValues times(ChannelValues values, const ChannelValues& factors) {
  std::ranges::transform(values, factors, values.begin(), std::multiplies());
  return values;
}

class Requantization {
 public:
  // `inputs` are the expression's, and have the shape of `result`. If there is a `sums` among
  // them, the caller can scale that.
  Requantization(const Expression& terms, Values inputs, Value sums, Value result, int channel_dim,
                 Graph& graph)
      : terms_(terms),
        inputs_(std::move(inputs)),
        sums_(sums),
        shape_(result.shape()),
        dim_(channel_dim),
        graph_(graph) {
    if (sums) builder_.input(sums);
  }

  std::optional<BoundExpression> folded() {
    const Term& root = terms_.back();
    const std::optional<ChannelValues> factors = values_of(operand(root, 1));
    if (!factors) return std::nullopt;
    const std::optional<int> levels =
        scaled(operand(root, 0), *factors, literal(operand(root, 2)) == INT8_MIN);
    if (!levels || (sum_factors_ && sum_readers_ > 1)) return std::nullopt;
    const int result = builder_.apply(ScalarOp::kQuantize, root.dtype,
                                      std::array{*levels, number(1), copy(operand(root, 2))});
    BoundExpression expression = builder_.finish(result, sums_ ? 1 : 0);
    return expression.fits() ? std::optional(std::move(expression)) : std::nullopt;
  }

  const std::optional<ChannelValues>& sum_factors() const { return sum_factors_; }

 private:
  const Term& operand(const Term& term, int i) const { return terms_[term.operands[i]]; }
  Value input_of(const Term& term) const {
    return term.op == ScalarOp::kInput ? inputs_[term.immediate.integer()] : Value();
  }
  bool is_sums(const Term& term) const { return sums_ && input_of(term) == sums_; }
  static std::optional<float> literal(const Term& term) {
    if (term.op != ScalarOp::kConstant || term.dtype != DType::kF32) return std::nullopt;
    return static_cast<float>(term.immediate.real());
  }
  std::optional<ChannelValues> values_of(const Term& term) const {
    if (const std::optional<float> value = literal(term))
      return ChannelValues(shape_[dim_].value(), *value);
    if (term.dtype != DType::kF32 || !input_of(term)) return std::nullopt;
    return channel_values(input_of(term), dim_);
  }

  int number(float value) { return builder_.literal(DType::kF32, Scalar::of_real(value)); }
  int apply(ScalarOp op, std::initializer_list<int> operands) {
    return builder_.apply(op, DType::kF32, {operands.begin(), operands.size()});
  }
  int per_channel(const ChannelValues& values) {
    if (is_uniform(values)) return number(values[0]);
    const Value vector = constant(graph_, vector_constant<float>(DType::kF32, values));
    return builder_.input(expand(along(vector, dim_, static_cast<int>(shape_.size())), shape_));
  }

  int copy(const Term& term) {
    std::optional<int>& known = copies_[&term - terms_.data()];
    if (known) return *known;
    sum_readers_ += is_sums(term) ? 1 : 0;
    if (term.op == ScalarOp::kInput) return builder_.input(input_of(term));
    if (term.op == ScalarOp::kConstant) return builder_.literal(term.dtype, term.immediate);
    std::vector<int> operands;
    operands.reserve(term.operands.size());
    for (int i = 0; i < info_of(term.op).arity; ++i) operands.push_back(copy(operand(term, i)));
    return *(known = builder_.apply(term.op, term.dtype, operands));
  }

  // The term times the factors, if that takes no more operations than the term alone. With
  // `floors_at_zero`, every negative result is going to saturate to the level of zero.
  std::optional<int> scaled(const Term& term, const ChannelValues& factors, bool floors_at_zero) {
    const auto is_moderate = [](float factor) {
      return std::abs(factor) < kLargestFactor && std::abs(factor) > 1 / kLargestFactor;
    };
    // Terms may share operands, so without a budget the search could be exponential.
    if (!std::ranges::all_of(factors, is_moderate) || --budget_ < 0) return std::nullopt;
    if (is_sums(term)) {
      ++sum_readers_;
      sum_factors_ = factors;
      return builder_.input(sums_);
    }
    if (const std::optional<ChannelValues> values = values_of(term))
      return per_channel(times(*values, factors));
    switch (term.op) {
      case ScalarOp::kMul: return scaled_product(term, factors, floors_at_zero);
      case ScalarOp::kAdd: return scaled_sum(term, factors);
      case ScalarOp::kDequantize: {
        const std::optional<float> scale = literal(operand(term, 1));
        if (!scale || !is_uniform(factors) || factors[0] < 0) return std::nullopt;
        return apply(term.op,
                     {copy(operand(term, 0)), number(*scale * factors[0]), copy(operand(term, 2))});
      }
      default:
        if (*std::ranges::min_element(factors) < 0) return std::nullopt;
        return scaled_activation(term, factors, floors_at_zero);
    }
  }

  std::optional<int> scaled_product(const Term& term, const ChannelValues& factors,
                                    bool floors_at_zero) {
    const int side = values_of(operand(term, 1)) ? 1 : 0;
    const std::optional<ChannelValues> own = values_of(operand(term, side));
    if (!own) return std::nullopt;
    const Term& x = operand(term, 1 - side);
    const ChannelValues both = times(*own, factors);
    if (const std::optional<int> result = scaled(x, both, floors_at_zero)) return result;
    if (x.op == ScalarOp::kDequantize && literal(operand(x, 1))) {
      const int levels = apply(x.op, {copy(operand(x, 0)), number(1), copy(operand(x, 2))});
      return apply(term.op, {levels, per_channel(times(both, *values_of(operand(x, 1))))});
    }
    const bool drops_floor = floors_at_zero && *std::ranges::min_element(both) > 0 &&
                             x.op == ScalarOp::kClamp && literal(operand(x, 1)) == 0;
    const int plain = drops_floor
                          ? apply(ScalarOp::kMinimum, {copy(operand(x, 0)), copy(operand(x, 2))})
                          : copy(x);
    return apply(ScalarOp::kMul, {plain, per_channel(both)});
  }

  std::optional<int> scaled_sum(const Term& term, const ChannelValues& factors) {
    const std::optional<ChannelValues> before = sum_factors_;
    const std::optional<int> left = scaled(operand(term, 0), factors, false);
    const std::optional<int> right = left ? scaled(operand(term, 1), factors, false) : std::nullopt;
    if (right) return apply(term.op, {*left, *right});
    sum_factors_ = before;
    return std::nullopt;
  }

  // The factors are positive.
  std::optional<int> scaled_activation(const Term& term, const ChannelValues& factors,
                                       bool floors_at_zero) {
    const auto inner = [&](int i) { return scaled(operand(term, i), factors, false); };
    if (term.op == ScalarOp::kRelu) {
      const std::optional<int> x = inner(0);
      return x && !floors_at_zero ? apply(term.op, {*x}) : x;
    }
    if (term.op == ScalarOp::kClamp) {
      const std::optional<float> low = literal(operand(term, 1)), high = literal(operand(term, 2));
      const std::optional<int> x = low && high && is_uniform(factors) ? inner(0) : std::nullopt;
      if (!x) return std::nullopt;
      return apply(term.op, {*x, number(*low * factors[0]), number(*high * factors[0])});
    }
    const Term* slope = leaky_slope(terms_, term);
    const std::optional<int> x = slope != nullptr ? inner(1) : std::nullopt;
    if (!x) return std::nullopt;
    const int is_positive = builder_.apply(ScalarOp::kLt, DType::kBool, std::array{number(0), *x});
    return apply(term.op, {is_positive, *x, apply(ScalarOp::kMul, {*x, copy(*slope)})});
  }

  const Expression& terms_;
  Values inputs_;
  Value sums_;
  Shape shape_;
  int dim_;
  Graph& graph_;
  ExpressionBuilder builder_;
  std::array<std::optional<int>, kMaxTerms> copies_;
  std::optional<ChannelValues> sum_factors_;
  int sum_readers_ =
      0;  // The sums can be scaled only if that is the one way in which they are read.
  int budget_ = kMaxTerms;
};

Value fold_into_integer_layer(const Site& site, const Expression& terms) {
  constexpr size_t kOwnInputs = kInputScale + 2;
  Node layer = site.node;
  const Value result = site.original.outputs[0];
  const std::optional<ChannelValues> bias = channel_values(layer.inputs[kBias], 0);
  const ConstantPtr scales = constant_of(layer.inputs[kScales]);
  if (!bias || scales == nullptr || scales->dtype() != DType::kF32 || scales->shape()[1] != 1)
    return {};
  Graph apart;
  Values inputs = {apart.add_input({DType::kF32, {}})};
  inputs.insert(inputs.end(), layer.inputs.begin() + kOwnInputs, layer.inputs.end());
  Requantization requantization(terms, inputs, inputs[0], result,
                                layer.is(kIntegerConv) ? 1 : result.rank() - 1, site.graph);
  const std::optional<BoundExpression> epilogue = requantization.folded();
  if (!epilogue) return {};
  if (const std::optional<ChannelValues>& factors = requantization.sum_factors()) {
    layer.inputs[kScales] = constant(site.graph, scale_rows(scales, *factors));
    layer.inputs[kBias] =
        constant(site.graph, vector_constant<float>(DType::kF32, times(*bias, *factors)));
  }
  layer.inputs.resize(kOwnInputs);
  layer.inputs.insert(layer.inputs.end(), epilogue->inputs.begin() + 1, epilogue->inputs.end());
  layer.set("expression", epilogue->terms);
  return site.graph.add(std::move(layer)).front();
}

// Other maps stay exactly as PyTorch rounds them. With round scales, their ties are common.
Value fold_into_channel_map(const Site& site, const Expression& terms) {
  const Value result = site.original.outputs[0];
  for (int dim = 0; dim < result.rank(); ++dim) {
    const auto varies = [&](Value x) {
      const auto values = x.dtype() == DType::kF32 ? channel_values(x, dim) : std::nullopt;
      return values && !is_uniform(*values);
    };
    if (std::ranges::none_of(site.node.inputs, varies)) continue;
    const std::optional<BoundExpression> folded =
        Requantization(terms, site.node.inputs, {}, result, dim, site.graph).folded();
    return folded ? map(site.graph, *folded, result.shape()) : Value();
  }
  return {};
}

Value fold_factor(const Site& site) {
  const Node& node = site.node;
  const bool is_layer = node.is(kIntegerConv) || node.is(kIntegerLinear);
  if (!is_layer && !node.is(kMap)) return {};
  const auto& terms = node.get<Expression>("expression");
  if (terms.empty() || terms.back().op != ScalarOp::kQuantize ||
      !node.get<Shape>("sizes").empty() || product(site.original.outputs[0].shape()) == 0) {
    return {};
  }
  return is_layer ? fold_into_integer_layer(site, terms) : fold_into_channel_map(site, terms);
}

}  // namespace

GraphPtr fold_requantization(const Graph& graph) { return rewrite(graph, fold_factor); }

}  // namespace rushlight
