// Reductions, scans, softmax and the norms.
#include <cfloat>
#include <cmath>

#include "format/attributes.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

using enum Combiner;

constexpr DType kFoldedTypes[] = {DType::kF32, DType::kI64, DType::kBool};

// Totals are doubles, so the order of their terms decides the last rounding at most.
constexpr Tolerance kOneRounding = {1e-12, 2 * kRounding};

Case fold(const Operand& x, Combiner combiner, const Shape& dims, DType result, bool shrinks) {
  Shape shape(x.view().shape().begin(), x.view().shape().end());
  Shape integers = {static_cast<int64_t>(combiner)};
  integers.insert(integers.end(), dims.begin(), dims.end());
  const std::string name =
      std::string(name_of(x.view().dtype)) + text_of(shape) + " with " + text_of(integers);
  for (const int64_t dim : dims) shape[dim] = shrinks ? 1 : shape[dim];
  return {name,
          {x},
          Operand(result, shape, with_gaps()),
          integers,
          result == DType::kF64 ? Tolerance{1e-12, 1e-14} : kOneRounding};
}

std::vector<Operand> folded_inputs(DType dtype) {
  std::vector<Operand> inputs = {Operand(dtype, {2, 3, 5, 70}),
                                 Operand(dtype, {1, 270, 3, 4}, channels_last()),
                                 Operand(dtype, {3, 2, 1, 40}, {.gap = 1, .step = 2}).flipped(3),
                                 Operand(dtype, {2, 1, 3, 1}).broadcast({2, 4, 3, 33})};
  if (dtype == DType::kF32) {
    inputs.push_back(floats({2, 3, 2, 40}).with_specials({5, 90, 170, 7, 300, 301}));
    inputs.push_back(floats({1, 2, 1, 3}).filled({-INFINITY, -INFINITY, -INFINITY, INFINITY}));
  }
  return inputs;
}

Cases line_cases(const std::vector<Combiner>& combiners, bool finds_position) {
  Cases cases;
  for (const DType dtype : kFoldedTypes) {
    std::vector<Operand> inputs = folded_inputs(dtype);
    inputs.push_back(Operand(dtype, {1, 50, 2, 70}));
    for (const Operand& x : inputs) {
      for (const Combiner combiner : combiners) {
        for (const int64_t dim : {1, 3}) {
          cases.push_back(
              fold(x, combiner, {dim}, finds_position ? DType::kI64 : dtype, finds_position));
        }
      }
    }
  }
  return cases;
}

// Rows of every kind, for a kernel with this many further inputs as long as a row.
Cases row_cases(int vectors, const Tolerance& tolerance) {
  Cases cases;
  const auto add = [&](const std::string& name, const Operand& x) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    Case& test = cases.emplace_back(Case{name + text_of(shape), {x}, floats(shape, with_gaps())});
    for (int i = 0; i < vectors; ++i) test.inputs.push_back(floats({shape.back()}));
    test.tolerance = tolerance;
    test.reals = {1e-5};
  };
  for (const int64_t size : {1, 3, 16, 17, 64, 101, 2500})
    add("", floats({2, 3, size}, {.gap = 1}));
  add("", floats({40}));
  add("", floats({300, 50}));
  add("permuted ", floats({3, 4, 20}, {.order = {1, 0, 2}}).flipped(0));
  add("long ", floats({1, 100'000}).filled([](int64_t, double x) { return x + 1; }));
  add("constant ", floats({2, 50}).filled({0.1}));
  add("offset ", floats({4, 300}).filled([](int64_t, double x) { return x + 1e5; }));
  add("spread ", floats({4, 70}).filled([](int64_t, double x) { return x * 30; }));
  add("not finite ", floats({5, 21}).with_specials({3, 41, 50}));
  add("-infinity ", floats({2, 5}).filled({-INFINITY}));
  return cases;
}

// Softmax alone takes rows of any stride, and lays short ones side by side.
Cases softmax_row_cases(const Tolerance& tolerance) {
  Cases cases = row_cases(0, tolerance);
  const auto add = [&](const std::string& name, const Operand& x) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    for (const Storage& to : {with_gaps(), Storage{.order = {0, 2, 1}}, Storage{.step = 2}}) {
      cases.push_back({name + text_of(shape), {x}, floats(shape, to), {}, tolerance});
    }
  };
  const Storage planar = {.order = {0, 2, 1}, .gap = 1};
  for (const Shape& shape : std::vector<Shape>{
           {2, 531, 2}, {1, 37, 1}, {3, 40, 21}, {1, 19, 600}, {2, 2, 300}, {35, 2, 5}}) {
    add("dense ", floats(shape));
    add("planar ", floats(shape, planar));
  }
  add("flipped ", floats({2, 20, 7}, {.step = 3}).flipped(2).flipped(1));
  add("broadcast ", floats({2, 20, 1}).broadcast({2, 20, 5}));
  add("spread ", floats({1, 50, 9}, planar).filled([](int64_t, double x) { return x * 30; }));
  add("not finite ", floats({1, 33, 3}, planar).with_specials({3, 41, 50, 60, 98, 0}));
  add("-infinity ", floats({1, 20, 2}).filled({-INFINITY, -INFINITY, 1}));
  return cases;
}

}  // namespace

Cases reduce_cases() {
  Cases cases;
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI64, DType::kBool}) {
    const std::vector<Operand> inputs = folded_inputs(dtype);
    for (const Combiner combiner : {kSum, kMean, kProduct, kMax, kMin}) {
      if (combiner == kMean && !is_float(dtype)) continue;
      for (const Operand& x : inputs) {
        for (const Shape& dims : std::vector<Shape>{{3}, {1}, {2, 3}, {0, 3}, {0, 1, 2, 3}}) {
          cases.push_back(fold(x, combiner, dims, dtype, true));
        }
      }
      cases.push_back(fold(Operand(dtype, {}), combiner, {}, dtype, true));
      if (combiner == kMax || combiner == kMin) continue;
      cases.push_back(fold(Operand(dtype, {3, 0, 40}), combiner, {1}, dtype, true));
      cases.push_back(fold(Operand(dtype, {3, 0, 40}, with_gaps()), combiner, {1, 2}, dtype, true));
    }
  }
  for (const int64_t length : {2, 4, 7, 8, 16, 31, 49, 64, 531}) {
    const Operand x = floats({2, 9, length}, with_gaps())
                          .with_specials({length - 1, length, 3 * length - 1, 3 * length});
    for (const Combiner combiner : {kSum, kMean, kMax, kMin}) {
      cases.push_back(fold(x, combiner, {2}, DType::kF32, true));
      cases.push_back(fold(x, combiner, {0, 2}, DType::kF32, true));
    }
  }
  cases.push_back(
      fold(floats({1, 130, 28, 28}, channels_last()), kMean, {2, 3}, DType::kF32, true));
  cases.push_back(fold(floats({5, 21'000}).filled({0.1}), kSum, {1}, DType::kF32, true));
  // Few outputs, whose terms are shared out.
  for (const DType dtype : {DType::kF32, DType::kF64, DType::kI64, DType::kBool}) {
    for (const int64_t outputs : {1, 3, 19}) {
      const Operand x(dtype, {50'001 / outputs, outputs});
      for (const Combiner combiner : {kSum, kMin})
        cases.push_back(fold(x, combiner, {0}, dtype, true));
    }
  }
  return cases;
}

Cases map_reduce_cases() {
  using enum ScalarOp;
  const std::vector<Term> difference = {input(0), input(1), term(kSub, {0, 1})};
  const std::vector<std::vector<Term>> endings = {{term(kMul, {2, 2})},
                                                  {constant(1.9F), term(kLt, {3, 2}, DType::kBool)},
                                                  {term(kCast, {2}, DType::kI64)},
                                                  {term(kCast, {2}, DType::kF64)}};
  const Shape shape = {3, 21, 530};
  const std::vector<std::vector<Operand>> pairs = {
      {floats(shape).with_specials({7, 2000, 20'000}), floats(shape, with_gaps())},
      {floats({3, 1, 530}).broadcast(shape), floats(shape, {.order = {2, 0, 1}})},
      {floats({5, 1, 12}).broadcast({5, 70, 12}), floats({1, 70, 12}).broadcast({5, 70, 12})},
      {floats({2, 300, 3}), floats({2, 300, 1}).broadcast({2, 300, 3})}};
  Cases cases;
  for (const std::vector<Term>& ending : endings) {
    for (const std::vector<Operand>& pair : pairs) {
      for (const Shape& dims : std::vector<Shape>{{2}, {1}, {0, 2}, {0, 1, 2}}) {
        const Combiner combiner = dims.size() == 2                                ? kMax
                                  : dims[0] == 1 && is_float(ending.back().dtype) ? kMean
                                                                                  : kSum;
        Case& test = cases.emplace_back(fold(pair[0], combiner, dims, ending.back().dtype, true));
        test.inputs = pair;
        test.integers = {test.integers[0], 0};
        for (const int64_t dim : dims) test.integers[1] |= 1 << dim;
        test.expression = difference;
        test.expression.insert(test.expression.end(), ending.begin(), ending.end());
      }
    }
  }
  // A square that overflows float32 is infinite, though a double would hold it.
  for (const Operand& x :
       {floats(shape, with_gaps()).with_specials({7, 20'000}), floats({9, 2, 3}),
        floats({2, 9, 40}, {.step = 2}), floats({2, 2, 40}).filled({1, 2, 1e30})}) {
    for (const int64_t dim : {0, 2}) {
      Case& test = cases.emplace_back(fold(x, dim == 0 ? kMean : kSum, {dim}, DType::kF32, true));
      test.integers = {test.integers[0], 1 << dim};
      test.expression = {input(0), term(kMul, {0, 0})};
    }
  }
  Case& failing = cases.emplace_back(
      fold(Operand(DType::kI64, {4, 9}).filled({1, 2, 0}), kSum, {1}, DType::kI64, true));
  failing.integers[1] = 0b10;
  failing.expression = {input(0, DType::kI64), term(kDiv, {0, 0}, DType::kI64)};
  failing.fails = true;
  return cases;
}

Cases group_norm_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, const Operand& x, int64_t groups,
                       const Storage& to) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    cases.push_back({name + text_of(shape),
                     {x, floats({shape[1]}), floats({shape[1]})},
                     floats(shape, to),
                     {groups},
                     {16 * kRounding, 8 * kRounding},
                     {},
                     {1e-5}});
  };
  for (const Storage& from : {Storage(), channels_last(), with_gaps(), channels_last(1)}) {
    for (const Storage& to : {Storage(), channels_last(2), Storage{.step = 2}}) {
      add("", floats({2, 21, 3, 7}, from), 3, to);
    }
    add("long ", floats({1, 40, 31, 61}, from), 2, from);
    add("instance ", floats({3, 5, 4, 5}, from), 5, from);
    add("offset ", floats({1, 8, 9, 9}, from).filled([](int64_t, double x) { return x + 1e5; }), 2,
        from);
    add("constant ", floats({1, 4, 5, 5}, from).filled({0.1}), 1, from);
    add("not finite ", floats({2, 6, 2, 9}, from).with_specials({0, 41, 120}), 3, from);
  }
  add("features ", floats({7, 34}), 2, {});
  return cases;
}

Cases arg_reduce_cases() { return line_cases({kMax, kMin}, true); }

Cases scan_cases() { return line_cases({kSum, kProduct, kMax, kMin}, false); }

Cases softmax_cases() {
  // Rounding x - max, which is at most 60 here, changes its power by as many roundings.
  Cases cases = softmax_row_cases({FLT_MIN, (60 + 16) * kRounding});
  for (Case& test : cases) test.integers = {0};
  for (Case& test : softmax_row_cases({16 * kRounding, 4 * kRounding})) {
    test.name += ", logarithm";
    test.integers = {1};
    cases.push_back(test);
  }
  return cases;
}

// A normalised element is below 2 or so, and takes about eight roundings to make.
Cases layer_norm_cases() {
  Cases cases = row_cases(2, {16 * kRounding, 8 * kRounding});
  Case huge = cases.front();
  huge.name = "huge and constant";
  huge.inputs = {floats({40, 100}).filled([](int64_t at, double) {
                   const int64_t row = at / 100;
                   return 1e28 * static_cast<double>(row + 1);
                 }),
                 floats({100}), floats({100})};
  huge.output = floats({40, 100});
  cases.push_back(huge);
  return cases;
}

Cases rms_norm_cases() { return row_cases(1, {0, 16 * kRounding}); }

}  // namespace rushlight::test
