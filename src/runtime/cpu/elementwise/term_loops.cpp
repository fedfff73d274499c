#include "runtime/cpu/elementwise/term_loops.h"

#include <utility>

#include "base/half.h"
#include "runtime/cpu/elementwise/rounded_functions.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Applies a function of one, two or three vectors. Returns true, for a `case` to pass on.
template <class Function>
bool each_vector(const Runs& runs, Function function) {
  const auto* a = static_cast<const float*>(runs.operands[0]);
  const auto* b = static_cast<const float*>(runs.operands[1]);
  const auto* c = static_cast<const float*>(runs.operands[2]);
  auto* result = static_cast<float*>(runs.result);
  for_each_vector(runs.count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    if constexpr (requires(Vec v) { function(v); }) {
      lanes.write(function(lanes.read(a + i)), result + i);
    } else if constexpr (requires(Vec v) { function(v, v); }) {
      lanes.write(function(lanes.read(a + i), lanes.read(b + i)), result + i);
    } else {
      lanes.write(function(lanes.read(a + i), lanes.read(b + i), lanes.read(c + i)), result + i);
    }
  });
  return true;
}

template <Vec (&kFunction)(Vec)>
bool each_vector(const Runs& runs) {
  return each_vector(runs, [](Vec a) RUSHLIGHT_INLINE_LAMBDA { return kFunction(a); });
}

// The same for one or two scalars, in a loop that the compiler vectorizes.
template <class From, class To, class Function>
bool each(const Runs& runs, Function function) {
  const auto* a = static_cast<const From*>(runs.operands[0]);
  const auto* b = static_cast<const From*>(runs.operands[1]);
  auto* result = static_cast<To*>(runs.result);
  for (int64_t i = 0, count = runs.count; i < count; ++i) {
    if constexpr (requires(From x) { function(x); }) {
      result[i] = static_cast<To>(function(a[i]));  // NOLINT(*-signed-char-misuse): int8 is signed.
    } else {
      result[i] = static_cast<To>(function(a[i], b[i]));
    }
  }
  return true;
}

// The rare ops on integers go to their definition, an element at a time.
template <class From, class To>
bool each_by_definition(ScalarOp op, DType dtype, const Runs& runs) {
  const int arity = info_of(op).arity;
  for (int64_t i = 0; i < runs.count; ++i) {
    From x[3] = {};
    for (int n = 0; n < arity; ++n) x[n] = static_cast<const From*>(runs.operands[n])[i];
    To& result = static_cast<To*>(runs.result)[i];
    const std::optional<int64_t> value = reference::apply_integer(op, dtype, x[0], x[1], x[2]);
    if (!value) return false;
    result = static_cast<To>(dtype == DType::kBool ? *value != 0 : *value);
  }
  return true;
}

// The activations that are long formulas go in bundles. An epilogue's rows are short, so one call
// takes many. Returns false for any other op.
bool activate(ScalarOp op, const float* from, float* to, int64_t stride, int64_t rows,
              int64_t columns) {
  const auto each_row = [&](auto function) {
    for (int64_t at = 0; rows > 0; --rows, at += stride) {
      for_each_bundle(columns, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        lanes.write(function(lanes.read(from + at + i)), to + at + i);
      });
    }
    return true;
  };
  using enum ScalarOp;
  switch (op) {
    case kSigmoid: return each_row([](auto x) RUSHLIGHT_INLINE_LAMBDA { return sigmoid(x); });
    case kSilu: return each_row([](auto x) RUSHLIGHT_INLINE_LAMBDA { return silu(x); });
    case kGelu: return each_row([](auto x) RUSHLIGHT_INLINE_LAMBDA { return gelu(x); });
    case kGeluTanh: return each_row([](auto x) RUSHLIGHT_INLINE_LAMBDA { return gelu_tanh(x); });
    default: return false;
  }
}

RUSHLIGHT_INLINE Vec truth(Mask mask) { return select(mask, splat(1), zeros()); }

bool apply_real(ScalarOp op, const Runs& runs) {
  using enum ScalarOp;
  switch (op) {
    case kEq: return each_vector(runs, [](Vec a, Vec b) { return truth(a == b); });
    case kNe: return each_vector(runs, [](Vec a, Vec b) { return splat(1) - truth(a == b); });
    case kLt: return each_vector(runs, [](Vec a, Vec b) { return truth(a < b); });
    case kLe: return each_vector(runs, [](Vec a, Vec b) { return truth(a <= b); });
    case kAdd: return each_vector(runs, [](Vec a, Vec b) { return a + b; });
    case kSub: return each_vector(runs, [](Vec a, Vec b) { return a - b; });
    case kMul: return each_vector(runs, [](Vec a, Vec b) { return a * b; });
    case kDiv: return each_vector(runs, [](Vec a, Vec b) { return a / b; });
    case kMinimum: return each_vector(runs, [](Vec a, Vec b) { return minimum(a, b); });
    case kMaximum: return each_vector(runs, [](Vec a, Vec b) { return maximum(a, b); });
    case kCopysign: return each_vector(runs, [](Vec a, Vec b) { return copy_sign(a, b); });
    case kClamp:
      return each_vector(runs, [](Vec a, Vec b, Vec c) { return minimum(maximum(a, b), c); });
    case kRelu: return each_vector(runs, [](Vec a) { return at_least(a, zeros()); });
    case kRsqrt: return each_vector(runs, [](Vec a) { return splat(1) / sqrt(a); });
    case kNeg: return each_vector<negate>(runs);
    case kAbs: return each_vector<abs>(runs);
    case kFloor: return each_vector<floor>(runs);
    case kCeil: return each_vector<ceil>(runs);
    case kRound: return each_vector<round>(runs);
    case kTrunc: return each_vector<trunc>(runs);
    case kSqrt: return each_vector<sqrt>(runs);
    case kExp: return each_vector<exp>(runs);
    case kTanh: return each_vector<tanh>(runs);
    case kErf: return each_vector<erf>(runs);
    case kHardsigmoid: return each_vector<hardsigmoid>(runs);
    case kHardswish: return each_vector<hardswish>(runs);
    default:
      if (!activate(op, static_cast<const float*>(runs.operands[0]),
                    static_cast<float*>(runs.result), 0, 1, runs.count)) {
        apply_rounded(op, runs);
      }
      return true;
  }
}

bool apply_bool(ScalarOp op, const Runs& runs) {
  using enum ScalarOp;
  if (is_comparison(op)) return apply_real(op, runs);
  switch (op) {
    case kAnd: return apply_real(kMul, runs);
    case kOr: return apply_real(kMaximum, runs);
    case kXor: return apply_real(kNe, runs);
    case kNot: return each_vector(runs, [](Vec a) { return splat(1) - a; });
    default: return each_by_definition<float, float>(op, DType::kBool, runs);
  }
}

bool apply_integer(ScalarOp op, DType dtype, const Runs& runs) {
  using enum ScalarOp;
  using Bits = uint64_t;  // For which overflow wraps.
  switch (op) {
    case kEq: return each<int64_t, float>(runs, [](auto a, auto b) { return a == b; });
    case kNe: return each<int64_t, float>(runs, [](auto a, auto b) { return a != b; });
    case kLt: return each<int64_t, float>(runs, [](auto a, auto b) { return a < b; });
    case kLe: return each<int64_t, float>(runs, [](auto a, auto b) { return a <= b; });
    case kAdd: return each<Bits, Bits>(runs, [](auto a, auto b) { return a + b; });
    case kSub: return each<Bits, Bits>(runs, [](auto a, auto b) { return a - b; });
    case kMul: return each<Bits, Bits>(runs, [](auto a, auto b) { return a * b; });
    case kAnd: return each<Bits, Bits>(runs, [](auto a, auto b) { return a & b; });
    case kOr: return each<Bits, Bits>(runs, [](auto a, auto b) { return a | b; });
    case kXor: return each<Bits, Bits>(runs, [](auto a, auto b) { return a ^ b; });
    case kMinimum:
      return each<int64_t, int64_t>(runs, [](auto a, auto b) { return a < b ? a : b; });
    case kMaximum:
      return each<int64_t, int64_t>(runs, [](auto a, auto b) { return a > b ? a : b; });
    default: return each_by_definition<int64_t, int64_t>(op, dtype, runs);
  }
}

bool apply_where(DType dtype, const Runs& runs) {
  if (is_held_as_float(dtype)) {
    return each_vector(runs, [](Vec a, Vec b, Vec c) { return select(a == zeros(), c, b); });
  }
  const auto* condition = static_cast<const float*>(runs.operands[0]);
  for (int64_t i = 0; i < runs.count; ++i) {
    const void* chosen = runs.operands[condition[i] != 0 ? 1 : 2];
    static_cast<int64_t*>(runs.result)[i] = static_cast<const int64_t*>(chosen)[i];
  }
  return true;
}

// Rounds or wraps the result, in place, to what `dtype` can hold.
bool narrow(DType dtype, const Runs& term) {
  const Runs runs = {{term.result}, term.result, term.count};
  switch (dtype) {
    case DType::kU8: return each<int64_t, int64_t>(runs, [](auto a) { return uint8_t(a); });
    case DType::kI16: return each<int64_t, int64_t>(runs, [](auto a) { return int16_t(a); });
    case DType::kI32: return each<int64_t, int64_t>(runs, [](auto a) { return int32_t(a); });
    case DType::kF16:
      return each_vector(runs, [](Vec a) RUSHLIGHT_INLINE_LAMBDA {
        uint16_t halves[kLanes];
        store_f16(a, halves);
        return load_f16(halves);
      });
    case DType::kBF16:
      return each<float, float>(runs, [](float a) { return bf16_to_float(float_to_bf16(a)); });
    default: return true;
  }
}

bool apply_cast(DType from, DType to, const Runs& runs) {
  const auto same = [](auto a) { return a; };
  const auto is_set = [](auto a) { return a != 0; };
  if (!is_held_as_float(from)) {
    if (to == DType::kBool) return each<int64_t, float>(runs, is_set);
    return is_float(to) ? each<int64_t, float>(runs, same) : each<int64_t, int64_t>(runs, same);
  }
  if (to == DType::kBool) return each<float, float>(runs, is_set);
  if (is_float(to)) return each<float, float>(runs, same);
  return each<float, int64_t>(runs, [](float a) {
    return a >= -0x1p63F && a < 0x1p63F ? a : -0x1p63F;  // As `convert` has it.
  });
}

bool apply_wide(const Term& term, DType operand_type, const Runs& runs) {
  if (term.op == ScalarOp::kWhere) return apply_where(term.dtype, runs);
  if (term.op == ScalarOp::kCast) {
    return apply_cast(operand_type, term.dtype, runs) && narrow(term.dtype, runs);
  }
  if (operand_type == DType::kF32) return apply_real(term.op, runs);
  if (operand_type == DType::kBool) return apply_bool(term.op, runs);
  return apply_integer(term.op, operand_type, runs) && narrow(term.dtype, runs);
}

// Arithmetic on int8 itself is rare, and borrows the loops of the wider integers.
bool apply_widened(const Term& term, DType operand_type, const Runs& runs) {
  const auto same = [](auto a) { return a; };
  int64_t copies[4][kTileSize];
  Runs wide = runs;
  for (int n = 0; n < info_of(term.op).arity; ++n) {
    if ((term.op == ScalarOp::kWhere && n > 0 ? term.dtype : operand_type) != DType::kI8) continue;
    each<int8_t, int64_t>({{runs.operands[n]}, copies[n], runs.count}, same);
    wide.operands[n] = copies[n];
  }
  if (term.dtype != DType::kI8) return apply_wide(term, operand_type, wide);
  wide.result = copies[3];
  return apply_wide(term, operand_type, wide) &&
         each<int64_t, int8_t>({{wide.result}, runs.result, runs.count}, same);
}

// Calls `loop(factor, zero_point)` with readers of those operands of a quantize or a dequantize.
template <class Loop>
bool with_parameters(const Runs& runs, const Loop& loop) {
  const auto uniform = [&](int n) {
    const Vec value = splat(*static_cast<const float*>(runs.operands[n]));
    return [value](int64_t, const auto&) RUSHLIGHT_INLINE_LAMBDA { return value; };
  };
  const auto varying = [&](int n) {
    const auto* run = static_cast<const float*>(runs.operands[n]);
    return [run](int64_t i, const auto& lanes)
               RUSHLIGHT_INLINE_LAMBDA { return lanes.read(run + i); };
  };
  runs.has_uniform_parameters ? loop(uniform(1), uniform(2)) : loop(varying(1), varying(2));
  return true;
}

bool apply_quantize(const Runs& runs) {
  return with_parameters(runs, [&](auto reciprocal, auto zero_point) RUSHLIGHT_INLINE_LAMBDA {
    const auto* x = static_cast<const float*>(runs.operands[0]);
    write_int8_row(runs.count, static_cast<int8_t*>(runs.result),
                   [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
                     return to_levels(lanes.read(x + i), reciprocal(i, lanes),
                                      zero_point(i, lanes));
                   });
  });
}

bool apply_dequantize(const Runs& runs) {
  return with_parameters(runs, [&](auto scale, auto zero_point) RUSHLIGHT_INLINE_LAMBDA {
    const auto* q = static_cast<const int8_t*>(runs.operands[0]);
    auto* result = static_cast<float*>(runs.result);
    for_each_vector(runs.count, [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
      lanes.write(from_levels(read_int8(lanes, q + i), scale(i, lanes), zero_point(i, lanes)),
                  result + i);
    });
  });
}

}  // namespace

void apply_in_place(ScalarOp op, float* values, int64_t stride, int64_t rows, int64_t columns) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  if (activate(op, values, values, stride, rows, columns)) return;
  for (; rows > 0; --rows, values += stride) apply_real(op, {{values}, values, columns});
}

bool apply_term(const Term& term, DType operand_type, const Runs& runs) {
  if (term.op == ScalarOp::kQuantize) return apply_quantize(runs);
  if (term.op == ScalarOp::kDequantize) return apply_dequantize(runs);
  const bool has_int8 = operand_type == DType::kI8 || term.dtype == DType::kI8;
  return (has_int8 ? apply_widened : apply_wide)(term, operand_type, runs);
}

RUSHLIGHT_END_ISA
