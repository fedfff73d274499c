#include "runtime/cpu/elementwise/term_loops.h"

#include <cmath>
#include <utility>

#include "base/half.h"
#include "runtime/cpu/elementwise/conversions.h"
#include "runtime/cpu/elementwise/double_functions.h"
#include "runtime/cpu/elementwise/rounded_functions.h"
#include "runtime/cpu/elementwise/run_loops.h"
#include "runtime/cpu/elementwise/sine.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/quantize.h"
#include "runtime/reference/scalar_ops.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Applies a function of one to four vectors of floats.
template <class Function>
bool each_vector(const Runs& runs) {
  constexpr Function kFunction;
  const auto* a = static_cast<const float*>(runs.operands[0]);
  const auto* b = static_cast<const float*>(runs.operands[1]);
  const auto* c = static_cast<const float*>(runs.operands[2]);
  const auto* d = static_cast<const float*>(runs.operands[3]);
  auto* result = static_cast<float*>(runs.result);
  const int64_t a_moves = (runs.uniform & 1) != 0 ? 0 : -1;
  const int64_t b_moves = (runs.uniform & 2) != 0 ? 0 : -1;
  for_each_vector(runs.count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    const auto of = [&](const auto*... run)
                        RUSHLIGHT_INLINE_LAMBDA { return kFunction(lanes.read(run + i)...); };
    if constexpr (requires(Vec v) { kFunction(v); }) {
      lanes.write(of(a), result + i);
    } else if constexpr (requires(Vec v) { kFunction(v, v); }) {
      lanes.write(kFunction(lanes.read(a + (i & a_moves)), lanes.read(b + (i & b_moves))),
                  result + i);
    } else if constexpr (requires(Vec v) { kFunction(v, v, v); }) {
      lanes.write(of(a, b, c), result + i);
    } else {
      lanes.write(of(a, b, c, d), result + i);
    }
  });
  return true;
}

template <class Function>
TermLoop vector_loop(Function /*function*/) {
  return each_vector<Function>;
}

template <class Function>
bool each_float16(const Runs& runs) {
  const auto* a = static_cast<const uint16_t*>(runs.operands[0]);
  const auto* b = static_cast<const uint16_t*>(runs.operands[1]);
  auto* result = static_cast<uint16_t*>(runs.result);
  const int64_t whole = runs.count & -kLanes;
  for (int64_t i = 0; i < whole; i += kLanes)
    store_f16(Function()(load_f16(a + i), load_f16(b + i)), result + i);
  return whole == runs.count ||
         finish_runs(each_float16<Function>, runs, whole, kLanes, {{2, 2}, 2});
}

constexpr auto kSum = [](auto a, auto b) { return a + b; };
constexpr auto kDifference = [](auto a, auto b) { return a - b; };
constexpr auto kProduct = [](auto a, auto b) { return a * b; };

template <class Function>
TermLoop half_loop_of(Function /*function*/, DType dtype) {
  if (dtype == DType::kF16) return each_float16<Function>;
  if (dtype != DType::kBF16) return nullptr;
  return loop_of<uint16_t, uint16_t>([](uint16_t a, uint16_t b) {
    return float_to_bf16(Function()(bf16_to_float(a), bf16_to_float(b)));
  });
}

template <Vec (&kFunction)(Vec)>
struct Unary {
  RUSHLIGHT_INLINE Vec operator()(Vec a) const { return kFunction(a); }
};

// The rare ops on integers go to their definition, an element at a time.
template <class T>
bool each_by_definition(const Runs& runs) {
  const auto [op, dtype, operand_type] = runs.operation;
  const int arity = info_of(op).arity;
  for (int64_t i = 0; i < runs.count; ++i) {
    T x[3] = {};
    for (int n = 0; n < arity; ++n) x[n] = static_cast<const T*>(runs.operands[n])[i];
    const std::optional<int64_t> value = reference::apply_integer(op, dtype, x[0], x[1], x[2]);
    if (!value) return false;
    static_cast<T*>(runs.result)[i] = static_cast<T>(dtype == DType::kBool ? *value != 0 : *value);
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

bool apply_activation(const Runs& runs) {
  return activate(runs.operation.op, static_cast<const float*>(runs.operands[0]),
                  static_cast<float*>(runs.result), 0, 1, runs.count);
}

RUSHLIGHT_INLINE Vec truth(Mask mask) { return select(mask, splat(1), zeros()); }

TermLoop float_loop(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kEq: return vector_loop([](Vec a, Vec b) { return truth(a == b); });
    case kNe: return vector_loop([](Vec a, Vec b) { return splat(1) - truth(a == b); });
    case kLt: return vector_loop([](Vec a, Vec b) { return truth(a < b); });
    case kLe: return vector_loop([](Vec a, Vec b) { return truth(a <= b); });
    case kAdd: return vector_loop(kSum);
    case kSub: return vector_loop(kDifference);
    case kMul: return vector_loop(kProduct);
    case kDiv: return vector_loop([](Vec a, Vec b) { return a / b; });
    case kMinimum: return vector_loop([](Vec a, Vec b) { return minimum(a, b); });
    case kMaximum: return vector_loop([](Vec a, Vec b) { return maximum(a, b); });
    case kCopysign: return vector_loop([](Vec a, Vec b) { return copy_sign(a, b); });
    case kClamp: return vector_loop([](Vec a, Vec b, Vec c) { return minimum(maximum(a, b), c); });
    case kRelu: return vector_loop([](Vec a) { return at_least(a, zeros()); });
    case kRsqrt: return vector_loop([](Vec a) { return splat(1) / sqrt(a); });
    case kNeg: return each_vector<Unary<negate>>;
    case kAbs: return each_vector<Unary<abs>>;
    case kFloor: return each_vector<Unary<floor>>;
    case kCeil: return each_vector<Unary<ceil>>;
    case kRound: return each_vector<Unary<round>>;
    case kTrunc: return each_vector<Unary<trunc>>;
    case kSqrt: return each_vector<Unary<sqrt>>;
    case kExp: return each_vector<Unary<exp>>;
    case kTanh: return each_vector<Unary<tanh>>;
    case kErf: return each_vector<Unary<erf>>;
    case kHardsigmoid: return each_vector<Unary<hardsigmoid>>;
    case kHardswish: return each_vector<Unary<hardswish>>;
    case kSigmoid:
    case kSilu:
    case kGelu:
    case kGeluTanh: return apply_activation;
    case kSin:
    case kCos: return apply_sine;
    default: return apply_rounded;
  }
}

TermLoop bool_loop(ScalarOp op) {
  using enum ScalarOp;
  switch (op) {
    case kAnd: return float_loop(kMul);
    case kOr: return float_loop(kMaximum);
    case kXor: return float_loop(kNe);
    case kNot: return vector_loop([](Vec a) { return splat(1) - a; });
    default: return is_comparison(op) ? float_loop(op) : each_by_definition<float>;
  }
}

// These pass on a NaN.
template <class T>
T lesser(T a, T b) {
  return ((a < b) | (a != a)) ? a : b;  // NOLINT(*-redundant-expression)
}
template <class T>
T greater(T a, T b) {
  return ((a > b) | (a != a)) ? a : b;  // NOLINT(*-redundant-expression)
}

// What doubles and integers have in common, or else null. `Wrapping` is T without its overflow.
template <class T, class Wrapping>
TermLoop number_loop(ScalarOp op) {
  using enum ScalarOp;
  using W = Wrapping;
  switch (op) {
    case kEq: return loop_of<T, float>([](T a, T b) { return a == b ? 1.0F : 0.0F; });
    case kNe: return loop_of<T, float>([](T a, T b) { return a != b ? 1.0F : 0.0F; });
    case kLt: return loop_of<T, float>([](T a, T b) { return a < b ? 1.0F : 0.0F; });
    case kLe: return loop_of<T, float>([](T a, T b) { return a <= b ? 1.0F : 0.0F; });
    case kAdd: return loop_of<W, W>([](W a, W b) { return a + b; });
    case kSub: return loop_of<W, W>([](W a, W b) { return a - b; });
    case kMul: return loop_of<W, W>([](W a, W b) { return a * b; });
    case kNeg: return loop_of<W, W>([](W a) { return -a; });
    case kMinimum: return loop_of<T, T>([](T a, T b) { return lesser(a, b); });
    case kMaximum: return loop_of<T, T>([](T a, T b) { return greater(a, b); });
    case kClamp: return loop_of<T, T>([](T a, T b, T c) { return lesser(greater(a, b), c); });
    case kRelu: return loop_of<T, T>([](T a) { return greater<T>(a, 0); });
    default: return nullptr;
  }
}

TermLoop double_loop(ScalarOp op) {
  using enum ScalarOp;
  using T = double;
  if (const TermLoop common = number_loop<T, T>(op)) return common;
  switch (op) {
    case kDiv: return loop_of<T, T>([](T a, T b) { return a / b; });
    case kAbs: return loop_of<T, T>([](T a) { return std::abs(a); });
    case kSqrt: return loop_of<T, T>([](T a) { return std::sqrt(a); });
    case kRsqrt: return loop_of<T, T>([](T a) { return 1 / std::sqrt(a); });
    case kFloor: return loop_of<T, T>([](T a) { return std::floor(a); });
    case kCeil: return loop_of<T, T>([](T a) { return std::ceil(a); });
    case kRound: return loop_of<T, T>([](T a) { return std::nearbyint(a); });
    case kTrunc: return loop_of<T, T>([](T a) { return std::trunc(a); });
    case kCopysign: return loop_of<T, T>([](T a, T b) { return std::copysign(a, b); });
    default: return apply_double_function;
  }
}

// For any dividend, and a divisor below 2^51. The first quotient falls a little short, so what it
// leaves has the dividend's sign and is below 2^52.
RUSHLIGHT_INLINE int64_t long_quotient(int64_t a, int64_t b) {
  const auto divisor = static_cast<double>(b);
  const auto most = static_cast<int64_t>(static_cast<double>(a) * (1 - 0x1p-50) / divisor);
  const auto more = static_cast<int64_t>(static_cast<double>(a - most * b) / divisor);
  return static_cast<int64_t>(static_cast<uint64_t>(most) + static_cast<uint64_t>(more));
}

// Rounded toward zero. Returns false on a division by zero.
template <class T>
bool find_quotients(const Runs& runs, T* quotients) {
  using Bits = std::make_unsigned_t<T>;
  const auto* a = static_cast<const T*>(runs.operands[0]);
  const auto* b = static_cast<const T*>(runs.operands[1]);
  // A quotient in double never rounds up to a whole number if its dividend is below 2^53.
  constexpr Bits kBound = Bits{1} << (sizeof(T) == sizeof(double) ? 52 : 30);
  const auto excess = [](T x, Bits bound) { return (static_cast<Bits>(x) + bound) / (2 * bound); };
  Bits long_dividends = 0, long_divisors = 0, zeros = 0;
  for (int64_t i = 0; i < runs.count; ++i) {
    long_dividends |= excess(a[i], kBound);
    long_divisors |= excess(b[i], kBound / 2);
    zeros |= b[i] == 0 ? 1 : 0;
  }
  if (zeros != 0) return false;
  const Runs division = {{a, b}, quotients, runs.count};
  if (long_dividends == 0)
    return loop_of<T, T>([](T x, T y) { return static_cast<double>(x) / static_cast<double>(y); })(
        division);
  if constexpr (sizeof(T) == sizeof(double)) {
    if (long_divisors == 0)
      return loop_of<T, T>([](T x, T y) { return long_quotient(x, y); })(division);
  }
  for (int64_t i = 0; i < runs.count; ++i) {
    quotients[i] = b[i] == -1 ? static_cast<T>(-static_cast<Bits>(a[i])) : a[i] / b[i];
  }
  return true;
}

template <class T>
T rest_after(T a, T b, T quotient) {
  using Bits = std::make_unsigned_t<T>;
  return static_cast<T>(static_cast<Bits>(a) - static_cast<Bits>(quotient) * static_cast<Bits>(b));
}

// All ones if the quotient that left this rest was rounded up, and otherwise zero.
template <class T>
T was_rounded_up(T rest, T b) {
  return ((rest != 0) & ((rest ^ b) < 0)) ? -1 : 0;
}

template <class T>
bool divide_integers(const Runs& runs) {
  const ScalarOp op = runs.operation.op;
  if (op == ScalarOp::kDiv) return find_quotients(runs, static_cast<T*>(runs.result));
  alignas(kAlignment) T quotients[kTileSize];
  const TermLoop finish =
      op == ScalarOp::kFmod ? loop_of<T, T>([](T a, T b, T q) { return rest_after(a, b, q); })
      : op == ScalarOp::kFloorDivide
          ? loop_of<T, T>([](T a, T b, T q) { return q + was_rounded_up(rest_after(a, b, q), b); })
          : loop_of<T, T>([](T a, T b, T q) {
              const T rest = rest_after(a, b, q);
              return rest + (b & was_rounded_up(rest, b));
            });
  return find_quotients(runs, quotients) &&
         finish({{runs.operands[0], runs.operands[1], quotients}, runs.result, runs.count});
}

template <class T>
TermLoop integer_loop(ScalarOp op) {
  using enum ScalarOp;
  using Bits = std::make_unsigned_t<T>;
  constexpr Bits kLastBit = 8 * sizeof(T) - 1;
  if (const TermLoop common = number_loop<T, Bits>(op)) return common;
  switch (op) {
    case kAnd: return loop_of<T, T>([](T a, T b) { return a & b; });
    case kOr: return loop_of<T, T>([](T a, T b) { return a | b; });
    case kXor: return loop_of<T, T>([](T a, T b) { return a ^ b; });
    case kNot: return loop_of<T, T>([](T a) { return ~a; });
    case kAbs: return loop_of<Bits, Bits>([](Bits a) { return static_cast<T>(a) < 0 ? -a : a; });
    case kShiftLeft:
      return loop_of<Bits, Bits>(
          [](Bits a, Bits b) { return (b > kLastBit ? 0 : a) << (b & kLastBit); });
    case kShiftRight:
      return loop_of<T, T>(
          [](T a, T b) { return a >> (static_cast<Bits>(b) > kLastBit ? kLastBit : b); });
    case kDiv:
    case kFloorDivide:
    case kRemainder:
    case kFmod: return divide_integers<T>;
    default: return each_by_definition<T>;
  }
}

// For runs other than of int8. The result is not yet rounded or wrapped to a narrower dtype.
TermLoop unnarrowed_loop(const Operation& operation) {
  const auto [op, dtype, operand_type] = operation;
  if (op == ScalarOp::kCast) return conversion(operand_type, dtype);
  if (op == ScalarOp::kWhere) {
    if (size_of(held_as(dtype)) <= 4) {  // A selection leaves the bits of any four bytes alone.
      return vector_loop([](Vec a, Vec b, Vec c) { return select(a == zeros(), c, b); });
    }
    return loop_of<int64_t, int64_t, float>(
        [](float a, int64_t b, int64_t c) { return a != 0 ? b : c; });
  }
  if (operand_type == DType::kBool) return bool_loop(op);
  switch (held_as(operand_type)) {
    case DType::kF32: return float_loop(op);
    case DType::kF64: return double_loop(op);
    case DType::kI64: return integer_loop<int64_t>(op);
    default: return integer_loop<int32_t>(op);
  }
}

bool apply_and_narrow(const Runs& runs) {
  alignas(kAlignment) uint16_t elements[kTileSize];
  return unnarrowed_loop(runs.operation)(runs) &&
         narrowing_of(runs.operation.dtype)({{runs.result}, elements, runs.count}) &&
         widening_of(runs.operation.dtype)({{elements}, runs.result, runs.count});
}

// Arithmetic on int8 itself is rare, and borrows the loops of int32.
bool apply_widened(const Runs& runs) {
  const auto [op, dtype, operand_type] = runs.operation;
  const auto wider = [](DType type) { return type == DType::kI8 ? DType::kI32 : type; };
  alignas(kAlignment) int32_t copies[4][kTileSize];
  Runs wide = runs;
  wide.operation = {op, wider(dtype), wider(operand_type)};
  for (int n = 0; n < info_of(op).arity; ++n) {
    if ((op == ScalarOp::kWhere && n > 0 ? dtype : operand_type) != DType::kI8) continue;
    loop_of<int8_t, int32_t>([](int8_t a) { return a; })(
        {{runs.operands[n]}, copies[n], runs.count});
    wide.operands[n] = copies[n];
  }
  if (dtype != DType::kI8) return loop_for(wide.operation)(wide);
  wide.result = copies[3];
  return loop_for(wide.operation)(wide) && loop_of<int32_t, int8_t>([](int32_t a) { return a; })(
                                               {{copies[3]}, runs.result, runs.count});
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
  constexpr int kBoth = 0b110;
  (runs.uniform & kBoth) == kBoth ? loop(uniform(1), uniform(2)) : loop(varying(1), varying(2));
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

TermLoop loop_for(const Operation& operation) {
  const auto [op, dtype, operand_type] = operation;
  if (op == ScalarOp::kQuantize) return apply_quantize;
  if (op == ScalarOp::kDequantize) return apply_dequantize;
  if (operand_type == DType::kI8 || dtype == DType::kI8) return apply_widened;
  const bool may_not_fit =
      held_as(dtype) != dtype && dtype != DType::kBool && op != ScalarOp::kWhere;
  return may_not_fit ? apply_and_narrow : unnarrowed_loop(operation);
}

TermLoop loop_before_narrowing(const Operation& operation) {
  const TermLoop loop = loop_for(operation);
  return loop == apply_and_narrow ? unnarrowed_loop(operation) : loop;
}

bool takes_any_count(TermLoop loop) {
  return loop != apply_and_narrow && loop != apply_widened && loop != apply_rounded &&
         loop != apply_double_function && loop != divide_integers<int32_t> &&
         loop != divide_integers<int64_t>;
}

bool multiply_and_add(const Runs& runs) {
  return vector_loop([](Vec a, Vec b, Vec c) { return a * b + c; })(runs);
}

bool select_if_less(const Runs& runs) {
  return vector_loop([](Vec a, Vec b, Vec c, Vec d) { return select(a < b, c, d); })(runs);
}

bool scale_unless_positive(const Runs& runs) {
  return vector_loop([](Vec a, Vec b) { return select(zeros() < a, a, a * b); })(runs);
}

TermLoop half_loop(ScalarOp op, DType dtype) {
  switch (op) {
    case ScalarOp::kAdd: return half_loop_of(kSum, dtype);
    case ScalarOp::kSub: return half_loop_of(kDifference, dtype);
    case ScalarOp::kMul: return half_loop_of(kProduct, dtype);
    default: return nullptr;
  }
}

void apply_in_place(ScalarOp op, float* values, int64_t stride, int64_t rows, int64_t columns) {
  if (stride == columns) columns *= std::exchange(rows, 1);
  if (activate(op, values, values, stride, rows, columns)) return;
  const TermLoop loop = float_loop(op);
  for (; rows > 0; --rows, values += stride) {
    for (int64_t i = 0; i < columns; i += kTileSize) {
      loop({{values + i},
            values + i,
            std::min(kTileSize, columns - i),
            {op, DType::kF32, DType::kF32}});
    }
  }
}

RUSHLIGHT_END_ISA
