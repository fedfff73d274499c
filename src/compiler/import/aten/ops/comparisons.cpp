// Comparisons, logic, and choosing elements by them.
#include <cfloat>
#include <cmath>

#include "compiler/import/aten/call.h"

namespace rushlight::aten {
namespace {

using enum ScalarOp;

std::function<Outputs(Call&)> comparison(ScalarOp op, bool is_swapped = false) {
  return [=](Call& call) {
    const DType common = call.promoted_dtype("self", "other");
    const Value a = call.tensor("self", common);
    const Value b = call.tensor("other", common);
    return is_swapped ? apply(op, {b, a}) : apply(op, {a, b});
  };
}

std::function<Outputs(Call&)> logical(ScalarOp op) {
  return [op](Call& call) {
    return apply(op, {call.tensor("self", DType::kBool), call.tensor("other", DType::kBool)});
  };
}

Value select_by(Call& call) {
  const DType dtype = call.result_dtype();
  return where(call.tensor("condition", DType::kBool), call.tensor("self", dtype),
               call.tensor("other", dtype));
}

Value masked_fill(Call& call) {
  return where(call.tensor("mask", DType::kBool), call.tensor("value", call.result_dtype()),
               call.self());
}

Value is_infinite(Value x) {
  return is_float(x.dtype()) ? eq(abs(x), HUGE_VAL) : full(x.graph(), DType::kBool, x.shape(), 0);
}

Value signbit(Call& call) {
  const Value x = call.self();
  return lt(is_float(x.dtype()) ? apply(kCopysign, {1, x}) : x, 0);
}

Value isclose(Call& call) {
  const DType dtype = is_float(call.self().dtype()) ? call.self().dtype() : DType::kF32;
  const Value a = call.tensor("self", dtype);
  const Value b = call.tensor("other", dtype);
  const Value gap = abs(a - b);
  const Value is_close =
      eq(call.self(), call.tensor("other")) |
      (lt(gap, HUGE_VAL) & le(gap, abs(b * call.real("rtol")) + call.real("atol")));
  return call.flag("equal_nan") ? is_close | (ne(a, a) & ne(b, b)) : is_close;
}

double largest_finite(DType dtype) {
  switch (dtype) {
    case DType::kF16: return 0x1.ffcp15;
    case DType::kBF16: return 0x1.fep127;
    case DType::kF32: return FLT_MAX;
    default: return DBL_MAX;
  }
}

Value nan_to_num(Call& call) {
  const Value x = call.self();
  if (!is_float(x.dtype())) return x;
  const auto given = [&](std::string_view name, double fallback) {
    return call.has(name) ? Operand(call.tensor(name, x.dtype())) : fallback;
  };
  const double largest = largest_finite(x.dtype());
  const Value bounded = where(eq(x, HUGE_VAL), given("posinf", largest),
                              where(eq(x, -HUGE_VAL), given("neginf", -largest), x));
  return where(ne(x, x), given("nan", 0), bounded);
}

}  // namespace

OpRows comparison_ops() {
  return {
      {"logical_and(self, other)", logical(kAnd)},
      {"logical_or(self, other)", logical(kOr)},
      {"logical_xor(self, other)", logical(kXor)},
      {"logical_not(self)", [](Call& c) { return ~c.tensor("self", DType::kBool); }},

      {"eq.Tensor eq.Scalar(self, other)", comparison(kEq)},
      {"ne.Tensor ne.Scalar not_equal.Tensor not_equal.Scalar(self, other)", comparison(kNe)},
      {"lt.Tensor lt.Scalar less.Tensor less.Scalar(self, other)", comparison(kLt)},
      {"le.Tensor le.Scalar less_equal.Tensor less_equal.Scalar(self, other)", comparison(kLe)},
      {"gt.Tensor gt.Scalar greater.Tensor greater.Scalar(self, other)", comparison(kLt, true)},
      {"ge.Tensor ge.Scalar greater_equal.Tensor greater_equal.Scalar(self, other)",
       comparison(kLe, true)},
      {"isnan(self)", [](Call& c) { return ne(c.self(), c.self()); }},
      {"isinf(self)", [](Call& c) { return is_infinite(c.self()); }},
      {"isfinite(self)", [](Call& c) { return eq(c.self(), c.self()) & ~is_infinite(c.self()); }},
      {"isposinf(self)", [](Call& c) { return is_infinite(c.self()) & lt(0, c.self()); }},
      {"isneginf(self)", [](Call& c) { return is_infinite(c.self()) & lt(c.self(), 0); }},
      {"signbit(self)", signbit},
      {"isclose(self, other, rtol=1e-05, atol=1e-08, equal_nan=False)", isclose},

      {"nan_to_num(self, nan=None, posinf=None, neginf=None)", nan_to_num},
      {"where.self where.ScalarSelf where.ScalarOther where.Scalar(condition, self, other)",
       select_by},
      {"masked_fill.Scalar masked_fill.Tensor(self, mask, value)", masked_fill},
  };
}

}  // namespace rushlight::aten
