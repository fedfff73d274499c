#include <algorithm>
#include <cmath>
#include <utility>

#include "compiler/ops/assembly.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/dataflow.h"

namespace rushlight {
namespace {

// In ascending order of what is known.
enum class Sign : uint8_t { kAny, kNotNegative, kPositive };

// What holds for each element of a value. It is enough to tell that a norm has an epsilon.
struct Facts {
  Sign sign = Sign::kAny;
  // It depends on constants and sizes alone, so calibration has seen what comes of it.
  bool is_fixed = false;
  std::optional<double> literal;
};

Facts of_literal(Scalar value, DType dtype) {
  const double x = is_float(dtype) ? value.real() : static_cast<double>(value.integer());
  return {x > 0 ? Sign::kPositive : x == 0 ? Sign::kNotNegative : Sign::kAny, true, x};
}

Sign sign_of(const Term& term, const Facts& a, const Facts& b, const Facts& c) {
  using enum ScalarOp;
  const Sign least = std::min(a.sign, b.sign);
  const Sign most = std::max(a.sign, b.sign);
  switch (term.op) {
    case kCast: return is_float(term.dtype) ? a.sign : std::min(a.sign, Sign::kNotNegative);
    case kAdd: return least == Sign::kAny ? least : most;
    case kMul:
      return term.operands[0] == term.operands[1] ? std::max(least, Sign::kNotNegative) : least;
    case kDiv:
    case kMinimum: return least;
    case kMaximum: return most;
    case kClamp: return std::min(most, c.sign);
    case kWhere: return std::min(b.sign, c.sign);
    case kPow:
      return b.literal && std::fmod(*b.literal, 2) == 0 ? std::max(a.sign, Sign::kNotNegative)
                                                        : a.sign;
    case kAbs:
    case kRelu:
    case kSqrt:
    case kRsqrt:
    case kHypot: return std::max(a.sign, Sign::kNotNegative);
    case kLog1p: return a.sign;
    case kExp:
    case kSigmoid:
    case kHardsigmoid: return Sign::kNotNegative;
    default: return term.dtype == DType::kBool ? Sign::kNotNegative : Sign::kAny;
  }
}

bool may_be_undefined(ScalarOp op, const Facts& a, const Facts& b) {
  using enum ScalarOp;
  switch (op) {
    case kDiv:
    case kFloorDivide:
    case kRemainder:
    case kFmod: return b.sign != Sign::kPositive && (!b.is_fixed || b.literal == 0.0);
    case kPow:
      if (a.sign == Sign::kPositive) return false;
      if (b.sign == Sign::kAny) return true;
      return a.sign == Sign::kAny && !(b.literal && *b.literal == std::trunc(*b.literal));
    case kSqrt:
    case kLog1p: return a.sign == Sign::kAny;
    case kRsqrt:
    case kLog:
    case kLog2:
    case kLog10: return a.sign != Sign::kPositive;
    case kAsin:
    case kAcos:
    case kAcosh:
    case kAtanh: return true;
    default: return false;
  }
}

// Sets `cause` if the map may be undefined.
Facts of_map(const Node& node, std::span<const Facts> inputs, Cause& cause) {
  std::vector<Facts> terms;
  for (const Term& term : node.get<Expression>("expression")) {
    if (term.op == ScalarOp::kInput) {
      terms.push_back(inputs[term.immediate.integer()]);
    } else if (term.op == ScalarOp::kConstant) {
      terms.push_back(of_literal(term.immediate, term.dtype));
    } else if (term.op == ScalarOp::kSize) {
      terms.push_back({Sign::kPositive, true});
    } else {
      const auto [a, b, c] = term.operands;
      const bool is_fixed =
          std::ranges::all_of(std::span(term.operands).first(info_of(term.op).arity),
                              [&](uint8_t operand) { return terms[operand].is_fixed; });
      if (is_float(term.dtype) && !is_fixed && may_be_undefined(term.op, terms[a], terms[b]))
        cause = {&node, info_of(term.op).name};
      const bool keeps_literal = term.op == ScalarOp::kCast && is_float(term.dtype);
      terms.push_back({sign_of(term, terms[a], terms[b], terms[c]), is_fixed,
                       keeps_literal ? terms[a].literal : std::nullopt});
    }
  }
  return terms.back();
}

Facts of_result(const Node& node, std::span<const Facts> inputs, Cause& cause) {
  if (node.is(kMap)) return of_map(node, inputs, cause);
  if (node.is(kConstant)) {
    const std::optional<Scalar> value = uniform_value(*constant_of(node.outputs[0]));
    return value ? of_literal(*value, node.outputs[0].dtype()) : Facts{.is_fixed = true};
  }
  if (node.is(kIota)) return {Sign::kNotNegative, true};
  if (node.is(kSoftmax) && node.integer("log") == 0) return {Sign::kNotNegative};
  if (node.is(kLayerNorm) || node.is(kRmsNorm) || node.is(kGroupNorm)) {
    if (node.get<double>("epsilon") == 0) cause = {&node, node.op->name};
    return {};
  }
  if (node.op->view != nullptr) return inputs[0];
  if (node.is(kReduce) || node.is(kScan) || node.is(kPool) || is_selection(node))
    return {inputs[0].sign};
  if (node.is(kConcat) || node.is(kUpdateSlice))
    return {std::ranges::min(inputs, {}, &Facts::sign).sign};
  return {};
}

// `causes` starts with those of the graph's inputs. An operation hides the causes before it.
std::vector<Cause> causes_in(const Graph& graph, std::vector<Cause> causes) {
  std::vector<Facts> facts(graph.value_count());
  for (const Node& node : graph.nodes()) {
    Cause cause;
    std::vector<Facts> inputs;
    for (const Value x : node.inputs) {
      inputs.push_back(facts[x.id()]);
      if (!cause) cause = causes[x.id()];
    }
    for (const GraphPtr& region : node.regions) {
      const std::vector<Cause> inner =
          causes_in(*region, std::vector<Cause>(region->value_count()));
      for (const Value x : region->outputs()) {
        if (inner[x.id()]) cause = inner[x.id()];
      }
    }
    if (node.outputs.size() == 1) facts[node.outputs[0].id()] = of_result(node, inputs, cause);
    for (const Value x : node.outputs) {
      if (is_float(x.dtype())) causes[x.id()] = cause;
    }
  }
  return causes;
}

}  // namespace

std::vector<std::vector<Cause>> causes_of_non_finite(const Module& module,
                                                     const InputTest& may_be_non_finite) {
  std::vector<std::vector<Cause>> methods;
  std::vector<Cause> states(module.states.size());
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    methods.clear();
    for (const Method& method : module.methods) {
      const Graph& graph = *method.graph;
      const size_t count = method.input_names.size();
      std::vector<Cause> given(graph.value_count());
      for (size_t i = 0; i < count; ++i) {
        if (may_be_non_finite(method, i))
          given[graph.inputs()[i].id()].input = &method.input_names[i];
      }
      for (size_t i = 0; i < method.states.size(); ++i)
        given[graph.inputs()[count + i].id()] = states[method.states[i]];

      const std::vector<Cause>& causes = methods.emplace_back(causes_in(graph, std::move(given)));
      const std::span kept = std::span(graph.outputs()).last(method.states.size());
      for (size_t i = 0; i < kept.size(); ++i) {
        if (states[method.states[i]] || !causes[kept[i].id()]) continue;
        states[method.states[i]] = causes[kept[i].id()];
        has_changed = true;
      }
    }
  }
  return methods;
}

bool may_replace_nans(const Node& node) {
  // The `where` of a safe softmax replaces only the NaN of a row that is all masked.
  const bool is_safe_softmax =
      !node.inputs.empty() && node.inputs.back().made_by(kSoftmax) != nullptr &&
      with_literal(unexpanded(node.inputs[0]), ScalarOp::kEq).when(-HUGE_VAL);
  return node.is(kMap) && !is_safe_softmax &&
         std::ranges::any_of(node.get<Expression>("expression"), [](const Term& term) {
           return term.op == ScalarOp::kWhere && is_float(term.dtype);
         });
}

}  // namespace rushlight
