#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "base/half.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

using enum ScalarOp;

constexpr DType kTypes[] = {DType::kBool, DType::kU8,  DType::kI8,   DType::kI16, DType::kI32,
                            DType::kI64,  DType::kF16, DType::kBF16, DType::kF32, DType::kF64};

std::vector<double> edge_values() {
  return {
      0,          -0.0,    1,      -1,      2,    -3,    0.5,     -0.5,     1.5,          2.5,
      7,          63,      64,     127,     -128, 255,   32767,   65520,    0x1p23 - 0.5, 0x1p24,
      0x1p31 - 1, -0x1p31, 0x1p62, -0x1p63, 1e-7, 1e-40, FLT_MAX, -FLT_MAX, INFINITY,     -INFINITY,
      NAN};
}

// The edges, then every scale of either sign, then a fine sweep of where the functions bend.
std::vector<double> every_float(double sweep_end) {
  std::vector<double> values = edge_values();
  for (int step = -149 * 4; step < 128 * 4; ++step) {
    const double size = std::exp2(step / 4.0);
    values.insert(values.end(), {size, -size});
  }
  for (int step = -3000; step <= 3000; ++step) values.push_back(step * sweep_end / 3000);
  return values;
}

// The vector functions are good to a few roundings. Where one's logarithm is steep, rounding an
// intermediate costs that slope times as much, as it does in PyTorch.
Tolerance tolerance_of(ScalarOp op) {
  switch (op) {
    case kRsqrt:
    case kHardsigmoid:
    case kHardswish: return {FLT_TRUE_MIN, 4 * kRounding};
    case kExp:
    case kTanh:
    case kErf: return {FLT_TRUE_MIN, 6 * kRounding};
    case kSigmoid: return {FLT_MIN, 6 * kRounding};
    case kSilu: return {100 * FLT_MIN, 6 * kRounding};
    case kGelu: return {100 * FLT_MIN, (13 * 13 / 2.0 + 12) * kRounding};
    // Beyond -7, the reference's own 1 + tanh cancels to nothing.
    case kGeluTanh: return {1e-15, 100 * kRounding};
    default: return {};
  }
}

// In float64, the functions that have a vector form are within three units in the last place.
Tolerance tolerance_of(ScalarOp op, DType dtype) {
  if (dtype != DType::kF64) return tolerance_of(op);
  constexpr ScalarOp kVectorForms[] = {kExp, kExpm1, kLog,     kLog1p, kSin,
                                       kCos, kTanh,  kSigmoid, kSilu};
  return std::ranges::count(kVectorForms, op) > 0 ? Tolerance{0, 3 * DBL_EPSILON} : Tolerance{};
}

Case unary(ScalarOp op, const std::vector<double>& values, const Tolerance& tolerance) {
  const Shape shape = {std::ssize(values)};
  return {
      std::string(info_of(op).name), {floats(shape).filled(values)}, floats(shape), {}, tolerance,
      {input(0), term(op, {0})}};
}

// Every pair of edge values, and for a third operand each of them in turn.
Case on_edges(ScalarOp op, DType dtype) {
  const std::vector<double> values = edge_values();
  const auto count = std::ssize(values);
  const Shape shape = {count, count};
  const DType result = is_comparison(op) ? DType::kBool : dtype;
  Case test = {
      std::string(info_of(op).name) + " of " + std::string(name_of(dtype)), {}, {result, shape}};
  const bool divides = !is_float(dtype) && op >= kDiv && op <= kFmod;
  Term last = term(op, {}, result);
  for (int i = 0; i < info_of(op).arity; ++i) {
    const DType type = op == kWhere && i == 0 ? DType::kBool : dtype;
    const Operand x = Operand(type, shape).filled([&](int64_t at, double) {
      return values[(i == 0 ? at : i == 1 ? at / count : at + at / count) % count];
    });
    if (divides && i == 1) x.filled([](int64_t, double old) { return old == 0 ? 5 : old; });
    test.inputs.push_back(x);
    test.expression.push_back(input(i, type));
    last.operands[i] = i;
  }
  test.expression.push_back(last);
  test.tolerance = tolerance_of(op, dtype);
  return test;
}

Case on_every_double(ScalarOp op) {
  std::vector<double> values = every_float(20);
  for (int step = -1074 * 2; step < 1024 * 2; step += 3) {
    values.insert(values.end(), {std::exp2(step / 2.0), -std::exp2(step / 2.0)});
  }
  for (int step = -760; step <= 760; ++step) {
    values.insert(values.end(), {step + 0.3, step * step * std::numbers::pi / 2});
  }
  const Shape shape = {std::ssize(values)};
  return {std::string(info_of(op).name) + " of every double",
          {Operand(DType::kF64, shape).filled(values)},
          {DType::kF64, shape},
          {},
          tolerance_of(op, DType::kF64),
          {input(0, DType::kF64), term(op, {0}, DType::kF64)}};
}

// Quotients are found in floating point, those of long dividends in two steps.
void add_divisions(Cases& cases) {
  const Shape shape = {1'003};
  for (const auto& [dtype, largest] :
       {std::pair(DType::kI32, 0x1p30 - 1), std::pair(DType::kI64, 0x1p52 - 1),
        std::pair(DType::kI64, 0x1p63 - 0x1p12)}) {
    const Operand a = Operand(dtype, shape).filled([&](int64_t at, double old) {
      return at % 3 == 0 ? old : std::copysign(largest - static_cast<double>(at), old);
    });
    const Operand b =
        Operand(dtype, shape).filled([](int64_t, double old) { return old == 0 ? 1 : old; });
    for (const ScalarOp op : {kDiv, kFloorDivide, kRemainder, kFmod}) {
      cases.push_back({"inexact " + std::string(info_of(op).name),
                       {a, b},
                       {dtype, shape},
                       {},
                       {},
                       {input(0, dtype), input(1, dtype), term(op, {0, 1}, dtype)}});
    }
  }
  // Multiples of each divisor and their neighbours, up to both ends of int64.
  const Operand a(DType::kI64, shape), b(DType::kI64, shape);
  constexpr int64_t kDivisors[] = {
      1, -1, 3, -100, 1'000'000'007, (int64_t{1} << 51) - 1, -(int64_t{1} << 51)};
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t divisor = b.view().as<int64_t>()[i] = kDivisors[i % std::size(kDivisors)];
    const int64_t multiple = (INT64_MAX - 1) / (1 + i / 42) / divisor * divisor;
    a.view().as<int64_t>()[i] =
        i < 7 ? INT64_MIN : (multiple + (i % 3 - 1)) * (i % 2 == 0 ? 1 : -1);
  }
  for (const ScalarOp op : {kDiv, kFloorDivide, kRemainder, kFmod}) {
    cases.push_back(
        {"long " + std::string(info_of(op).name),
         {a, b},
         {DType::kI64, shape},
         {},
         {},
         {input(0, DType::kI64), input(1, DType::kI64), term(op, {0, 1}, DType::kI64)}});
  }
}

// Pairs of terms that run as one loop, alone and with another reader of the first.
void add_fused_terms(Cases& cases) {
  const Term less = term(kLt, {2, 0}, DType::kBool);
  for (const std::vector<Term>& rest :
       std::vector<std::vector<Term>>{{term(kMul, {0, 1}), term(kAdd, {3, 0})},
                                      {term(kMul, {0, 1}), term(kAdd, {1, 3}), term(kSub, {4, 3})},
                                      {less, term(kMul, {0, 1}), term(kWhere, {3, 0, 4})},
                                      {less, term(kMul, {0, 1}), term(kWhere, {3, 1, 4})},
                                      {less, term(kMul, {1, 1}), term(kWhere, {3, 0, 4}),
                                       term(kCast, {3}), term(kAdd, {5, 6})}}) {
    for (const float bound : {0.0F, 1.0F}) {
      Case& test = cases.emplace_back(on_edges(kMul, DType::kF32));
      test.name = "fused";
      test.expression = {input(0), input(1), constant(bound)};
      test.expression.insert(test.expression.end(), rest.begin(), rest.end());
    }
  }
}

void add_every_op(Cases& cases) {
  for (size_t i = static_cast<size_t>(kWhere); i < kScalarOps.size(); ++i) {
    const auto op = static_cast<ScalarOp>(i);
    for (const DType dtype : kTypes) {
      Case test = on_edges(op, dtype);
      std::vector<DType> types(test.inputs.size());
      for (size_t n = 0; n < types.size(); ++n) types[n] = test.inputs[n].view().dtype;
      if (!is_well_formed(test.expression, types, 0)) continue;
      cases.push_back(test);
      // A cast shows whether the result was wrapped before it was stored.
      if (is_float(dtype) || is_comparison(op)) continue;
      const auto last = static_cast<uint8_t>(test.expression.size() - 1);
      test.expression.push_back(term(kCast, {last}, DType::kI64));
      test.output = {DType::kI64, {test.output.view().sizes[0], test.output.view().sizes[1]}};
      cases.push_back(test);
    }
    if (info_of(op).arity == 1 && info_of(op).domain == Domain::kReal) {
      cases.push_back(
          unary(op, every_float(op == kGelu || op == kGeluTanh ? 15 : 110), tolerance_of(op)));
      if (tolerance_of(op, DType::kF64).relative > 0) cases.push_back(on_every_double(op));
    }
  }
  std::vector<double> middle;
  for (int step = -2000; step <= 4000; ++step) middle.push_back(step / 1000.0);
  for (const ScalarOp op : {kTanh, kErf, kGelu, kGeluTanh}) {
    cases.push_back(unary(op, middle, {0, 12 * kRounding}));
  }
}

// These are estimated on vectors, and must still round as the reference does. About one element in
// 2,000 is too near a tie for its estimate, so each case has several of those.
void add_rounded_functions(Cases& cases) {
  const Shape shape = {8'001};
  const auto up_to = [&](double limit) {
    return floats(shape).filled([=](int64_t, double x) { return x * limit; });
  };
  const auto of_any_scale = [&](double exponent) {
    return floats(shape).filled(
        [=](int64_t at, double x) { return std::exp2(x * exponent) * (at % 3 == 0 ? -1 : 1); });
  };
  const auto add = [&](ScalarOp op, const std::vector<Operand>& inputs) {
    Case test = {std::string(info_of(op).name) + ", rounded", inputs, floats(shape)};
    test.expression = inputs.size() == 1 ? std::vector{input(0), term(op, {0})}
                                         : std::vector{input(0), input(1), term(op, {0, 1})};
    cases.push_back(test);
  };
  const Operand small = up_to(1), medium = up_to(11), wide = of_any_scale(32);
  for (const ScalarOp op : {kLog, kLog1p, kExpm1, kAsin, kAcos, kAtanh}) add(op, {small});
  for (const ScalarOp op : {kAtan, kSinh, kCosh, kAsinh, kAcosh, kErfc}) add(op, {medium});
  const Operand near_zeros = up_to(1).filled(
      [](int64_t, double x) { return std::round(std::exp2(12 + 12 * x)) * std::numbers::pi / 2; });
  for (const ScalarOp op : {kSin, kCos, kTan}) add(op, {near_zeros});
  // The estimate alone rounds these the wrong way. Each is far from the others, in a new lane.
  const auto among_others = [&](const std::vector<double>& angles) {
    return floats(shape).filled(
        [=](int64_t at, double x) { return at % 131 == 0 ? angles[at / 131 % angles.size()] : x; });
  };
  add(kSin, {among_others({0x1.0d67a4p+0, 0x1.36791p+1, -0x1.6687c4p+2, 0x1.f66f3cp+3})});
  add(kCos, {among_others({0x1.2561d8p+0, 0x1.21497ep+1, -0x1.6eb4eep+2, 0x1.dc967ap+3})});
  for (const ScalarOp op : {kAtan2, kHypot, kFmod, kRemainder, kFloorDivide}) {
    add(op, {wide, medium});
  }
  add(kPow, {wide, up_to(5)});
  add(kPow, {medium, up_to(40).filled([](int64_t, double x) { return std::round(x); })});
  add(kPow, {up_to(0.4).filled([](int64_t, double x) { return 1 + x; }), up_to(300)});
  for (const double base : {2.0, 0.7, 1.0, 1e4, -2.0, 0.0}) {
    add(kPow, {floats({1}).filled({base}).broadcast(shape), up_to(160).with_specials({1, 2, 3})});
  }
  // Powers of two that lie within 2^-46 of a tie, and the edges.
  std::vector<double> exponents = edge_values();
  exponents.insert(exponents.end(), {0x1.d65f1cp-4, 0x1.32d81cp-3, -0x1.5e9a04p-6, -0x1.97c49cp-6,
                                     -0x1.3e53bcp-3, 128, -149, -150, -149.5});
  for (const Operand& y : {floats(shape).filled(exponents), up_to(160)}) {
    cases.push_back(
        {"powers of two", {y}, floats(shape), {}, {}, {constant(2), input(0), term(kPow, {0, 1})}});
  }
}

// Every 16-bit pattern is widened, and narrowed from a tie and from each side of it.
void add_half_casts(Cases& cases) {
  const Shape shape = {1 << 16};
  for (const DType half : {DType::kF16, DType::kBF16}) {
    const std::string name = "every " + std::string(name_of(half));
    const Operand all(half, shape), ties = floats(shape);
    for (int i = 0; i < shape[0]; ++i) {
      all.view().as<uint16_t>()[i] = i;
      const float exact = half == DType::kF16 ? f16_to_float(i) : bf16_to_float(i);
      const uint32_t tie = half == DType::kF16 ? 0x1000 : 0x8000;
      ties.view().as<uint32_t>()[i] = std::bit_cast<uint32_t>(exact) + tie + i % 3 - 1;
    }
    const Term cast = term(kCast, {0}, half);
    cases.push_back({name, {all}, floats(shape), {}, {}, {input(0, half), term(kCast, {0})}});
    cases.push_back({name + ", narrowed", {ties}, {half, shape}, {}, {}, {input(0), cast}});
    cases.push_back(
        {name + ", and on", {ties}, floats(shape), {}, {}, {input(0), cast, term(kCast, {1})}});
  }
}

// A lone op takes rows that are longer than a tile, unless its loop keeps a copy of one.
void add_lone_ops(Cases& cases) {
  const Shape shape = {2, 2'503};
  for (const DType dtype : kTypes) {
    for (const ScalarOp op : {kAdd, kSub, kMul, kFmod}) {
      for (const Storage& storage : {with_gaps(), Storage{.step = 2}}) {
        const Operand b =
            Operand(dtype, shape, storage).filled([](int64_t, double x) { return x == 0 ? 1 : x; });
        Case test = {"lone " + std::string(info_of(op).name) + " of " + std::string(name_of(dtype)),
                     {{dtype, shape}, b},
                     {dtype, shape, storage},
                     {},
                     {},
                     {input(0, dtype), input(1, dtype), term(op, {0, 1}, dtype)}};
        if (is_well_formed(test.expression, std::array{dtype, dtype}, 0)) cases.push_back(test);
        if (dtype != DType::kF16 && dtype != DType::kBF16) continue;
        // Half-width floats are computed in float32.
        test.expression = {input(0, dtype),  input(1, dtype),  term(kCast, {0}),
                           term(kCast, {1}), term(op, {2, 3}), term(kCast, {4}, dtype)};
        cases.push_back(test);
        // After a product, the sum is no lone op, though the two are one loop.
        test.expression.back() = term(kAdd, {4, 2});
        test.expression.push_back(term(kCast, {5}, dtype));
        cases.push_back(test);
      }
    }
  }
}

// Beside a long row, an operand that is the same all along it fills only one vector.
void add_scalar_operands(Cases& cases) {
  const Shape shape = {3, 1'203};
  const Operand x = floats(shape, with_gaps()), each_row = floats({3, 1}).broadcast(shape);
  const std::vector<std::vector<Term>> formulas = {
      {input(0), input(1), term(kSub, {0, 1})},
      {input(0), input(1), term(kDiv, {1, 0})},
      {input(1), constant(0.5F), term(kMaximum, {0, 1})},
      {input(0), constant(3), term(kDiv, {1, 0})},
      {input(0), input(1), term(kFmod, {0, 1})},
      {input(0), input(1), constant(1), term(kClamp, {0, 1, 2})},
      {input(0), input(1), constant(0), term(kLt, {2, 0}, DType::kBool), term(kMul, {0, 1}),
       term(kWhere, {3, 0, 4})}};
  for (const std::vector<Term>& terms : formulas) {
    cases.push_back({"scalar operand", {x, each_row}, floats(shape, with_gaps()), {}, {}, terms});
    cases.push_back({"scalar operand, in place", {each_row}, x, {}, {}, terms, {}, true});
  }
}

void add_every_cast(Cases& cases) {
  const Shape shape = {std::ssize(edge_values())};
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      const std::string name = std::string(name_of(from)) + " to " + std::string(name_of(to));
      const Operand x = Operand(from, shape).filled(edge_values());
      const Term cast = term(kCast, {0}, to);
      cases.push_back({name, {x}, {to, shape}, {}, {}, {input(0, from), cast}});
      cases.push_back(
          {name + " and on", {x}, floats(shape), {}, {}, {input(0, from), cast, term(kCast, {1})}});
    }
    const Term seven = {.op = kConstant,
                        .dtype = from,
                        .immediate = convert(Scalar::of_integer(7), DType::kI64, from)};
    cases.push_back({"fill", {}, {from, {3, 200}, with_gaps()}, {}, {}, {seven}});
    cases.push_back({"same",
                     {{from, {3, 20}, {.step = 2}}},
                     {from, {3, 20}, {.step = 3}},
                     {},
                     {},
                     {input(0, from)}});
  }
}

void add_layouts(Cases& cases) {
  const std::vector<Term> terms = {input(0), constant(2), term(kMul, {0, 1}), input(1),
                                   term(kSub, {2, 3})};
  const auto add = [&](const std::string& name, const Operand& a, const Operand& b,
                       const Storage& to) {
    const Shape shape(a.view().shape().begin(), a.view().shape().end());
    cases.push_back({name, {a, b.broadcast(shape)}, floats(shape, to), {}, {}, terms});
    cases.push_back({name + ", in place", {b.broadcast(shape)}, a, {}, {}, terms, {}, true});
  };
  add("scalar", floats({}), floats({}), {});
  add("long", floats({50'001}), floats({1}), {});
  add("rows", floats({3, 40, 21}, {.gap = 1}), floats({3, 1, 21}), with_gaps());
  add("all broadcast", floats({90, 21}), floats({1, 21}), {});
  cases.back().expression = {input(0), term(kNeg, {0})};
  add("columns", floats({5, 700}), floats({5, 1}), {});
  add("long columns", floats({3, 1300}), floats({3, 1}), {});
  add("longer columns", floats({3, 2300}), floats({3, 1}), {});
  add("channels", floats({2, 72, 17, 17}, channels_last()), floats({2, 72, 1, 1}), channels_last());
  add("transposed", floats({2, 45, 3, 17}), floats({2, 45, 3, 17}, channels_last()), {});
  add("flipped", floats({4, 30}).flipped(1), floats({4, 30}, {.step = 2}).flipped(0), {.step = 3});
}

void add_quantization(Cases& cases) {
  constexpr DType kI8 = DType::kI8;
  const std::vector<Term> quantize = {input(0), input(1), input(2),
                                      term(kQuantize, {0, 1, 2}, kI8)};
  const std::vector<Term> dequantize = {input(0, kI8), input(1), input(2),
                                        term(kDequantize, {0, 1, 2})};
  Case edges = on_edges(kQuantize, DType::kF32);
  edges.expression = quantize;
  edges.output = {kI8, {std::ssize(edge_values()), std::ssize(edge_values())}};
  cases.push_back(edges);

  const auto bytes = [](const Shape& shape, const Storage& storage = {}) {
    return Operand(kI8, shape, storage).filled([](int64_t at, double) {
      return at * 37 % 256 - 128;
    });
  };
  const Shape shape = {2, 3, 13, 23};
  for (const Shape& distinct :
       std::vector<Shape>{{1, 1, 1, 1}, {2, 1, 1, 1}, {1, 3, 1, 1}, {1, 1, 13, 1}, {1, 1, 1, 23}}) {
    const Operand factors = floats(distinct).filled({0.5, 3.7, 0.01}).broadcast(shape);
    const Operand zeros = floats(distinct).filled({-7, 127, -128, 0}).broadcast(shape);
    // With a factor of a half, every other one is a tie.
    const Operand x = floats(shape).filled([](int64_t at, double) { return at % 601 - 300; });
    x.with_specials({5, 700, 1793});
    for (const Storage& storage : {Storage(), with_gaps(), channels_last()}) {
      const std::string name = "quantize, with parameters for " + text_of(distinct);
      cases.push_back({name, {x, factors, zeros}, {kI8, shape, storage}, {}, {}, quantize});
      cases.push_back({"de" + name,
                       {bytes(shape, storage), factors, zeros},
                       floats(shape),
                       {},
                       {},
                       dequantize});
    }
  }

  for (const ScalarOp op : {kAdd, kMul}) {
    const std::vector<Term> terms = {input(1, kI8),
                                     constant(0.05F),
                                     constant(-9),
                                     term(kDequantize, {0, 1, 2}),
                                     input(0, kI8),
                                     constant(0.02F),
                                     constant(30),
                                     term(kDequantize, {4, 5, 6}),
                                     term(op, {3, 7}),
                                     term(kRelu, {8}),
                                     constant(31),
                                     constant(-128),
                                     term(kQuantize, {9, 10, 11}, kI8)};
    for (const Shape& image : std::vector<Shape>{{2, 72, 9, 9}, {1, 5, 1, 3}, {1, 531, 2, 3}}) {
      const Operand a = bytes(image, channels_last());
      for (const Operand& b : {Operand(kI8, image, channels_last(1)),
                               Operand(kI8, {image[0], image[1], 1, 1}).broadcast(image)}) {
        const std::string name = "quantized " + std::string(info_of(op).name) + text_of(image);
        cases.push_back({name, {b, a}, {kI8, image, channels_last(2)}, {}, {}, terms});
        cases.push_back({name + ", in place", {b}, a, {}, {}, terms, {}, true});
      }
    }
  }
}

}  // namespace

Cases map_cases() {
  Cases cases;
  add_every_op(cases);
  add_rounded_functions(cases);
  add_divisions(cases);
  add_fused_terms(cases);
  add_lone_ops(cases);
  add_scalar_operands(cases);
  add_every_cast(cases);
  add_half_casts(cases);
  add_layouts(cases);
  add_quantization(cases);

  const Operand x = Operand(DType::kI64, {9, 7}, with_gaps());
  const std::vector<Term> divide = {input(0, DType::kI64), size(1),
                                    term(kFloorDivide, {0, 1}, DType::kI64)};
  cases.push_back({"sizes", {x}, {DType::kI64, {9, 7}}, {0, -3}, {}, divide});
  cases.push_back(
      {"division by zero", {x}, {DType::kI64, {9, 7}}, {3, 0}, {}, divide, {}, false, true});

  Case longest = {"the most terms and inputs", {}, floats({3, 300})};
  for (int i = 0; i < kMaxExpressionInputs; ++i) {
    longest.inputs.push_back(floats({3, 300}, {.gap = i % 2}));
    longest.expression.push_back(input(i));
  }
  for (uint8_t i = kMaxExpressionInputs; i < kMaxTerms; ++i) {
    longest.expression.push_back(term(i % 2 == 0 ? kMul : kAdd, {uint8_t(i - 1), uint8_t(i % 8)}));
  }
  cases.push_back(longest);
  return cases;
}

}  // namespace rushlight::test
