// Linear layers and convolutions on int8. With one group of scales, every bit must match.
#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/arithmetic.h"
#include "base/scalar.h"
#include "format/panels.h"
#include "format/quantization.h"
#include "kernels/cases.h"
#include "kernels/geometry.h"

namespace rushlight::test {
namespace {

using enum ScalarOp;

struct Scheme {
  Layout layout = Layout::kDotPanels;
  int64_t group_size = 0;  // For one group.
  DType scale_type = DType::kF32;
  bool is_dynamic = false;  // Each row or image has its own scale and zero point.
  double zero_point = -7;   // Otherwise.
  // Unless they are empty, these repeat in place of random values.
  std::vector<double> x = {};
  std::vector<double> weights = {};
};

// Over the whole range of integers of so many bits.
Operand integers(const Shape& shape, const Storage& storage = {}, int bits = 8,
                 const std::vector<double>& values = {}) {
  const Operand operand(DType::kI8, shape, storage);
  if (!values.empty()) return operand.filled(values);
  const double limit = 1 << (bits - 1);
  return operand.filled([=](int64_t, double old) {
    return std::clamp(std::floor(old * limit / 99), -limit, limit - 1);
  });
}

std::vector<double> values_of(const Operand& operand) {
  std::vector<double> values;
  const TensorView& view = operand.view();
  for (const int64_t offset : operand.offsets()) {
    values.push_back(convert(load(view, offset), view.dtype, DType::kF64).real());
  }
  return values;
}

// The leading inputs, scaled so that results are of the order of 1. `rows` is the shape of x's
// scale.
std::vector<Operand> operands(const Operand& x, const Shape& shape, const Shape& rows,
                              const Scheme& scheme) {
  const int bits = has_nibbles(scheme.layout) ? 4 : 8;
  const bool is_scaled = scheme.layout == Layout::kScaledNibblePanels;
  const Operand weight = integers(shape, {}, bits, scheme.weights);
  const int64_t depth = weight.view().element_count() / shape[0];
  const int64_t groups = scheme.group_size == 0 ? 1 : ceil_div(depth, scheme.group_size);
  const Operand scales =
      Operand(scheme.scale_type, {shape[0], groups}).filled([&](int64_t, double old) {
        return (2 + old) / (is_scaled ? 256 : 1 << bits);
      });
  const std::vector<double> values = values_of(weight);
  const std::vector<double> factors = values_of(scales);
  const Operand sums =
      Operand(groups == 1 ? DType::kI32 : DType::kF32, {shape[0]}).filled([&](int64_t n, double) {
        double sum = 0;
        for (int64_t k = 0; k < depth; ++k) {
          sum += values[n * depth + k] *
                 static_cast<double>(is_scaled ? multiplier_for(n, k / kScaledGroup) : 1) *
                 (groups == 1 ? 1 : factors[n * groups + k / scheme.group_size]);
        }
        return sum;
      });
  const Shape distinct = scheme.is_dynamic ? rows : Shape(rows.size(), 1);
  const Operand x_scale = floats(distinct, with_gaps()).filled([&](int64_t, double old) {
    return (2 + old) / 128 / std::sqrt(depth + 1);
  });
  const Operand x_zero =
      floats(distinct).filled(scheme.is_dynamic ? std::vector<double>{-128, 127, 5, 0, -60}
                                                : std::vector{scheme.zero_point});
  return {x,    weight.packed(scheme.layout), floats({shape[0]}),    scales.packed(Layout::kPanels),
          sums, x_scale.broadcast(rows),      x_zero.broadcast(rows)};
}

std::string text_of(const Scheme& scheme) {
  return std::string(has_nibbles(scheme.layout) ? ", 4 bits" : "") +
         (scheme.layout == Layout::kScaledNibblePanels ? ", scaled" : "") +
         (scheme.group_size == 0 ? "" : ", groups of " + std::to_string(scheme.group_size)) +
         (scheme.scale_type == DType::kF16 ? ", float16" : "") +
         (scheme.is_dynamic ? ", dynamic" : "") + (scheme.x.empty() ? "" : ", extreme");
}

Case linear(Shape rows, int64_t depth, int64_t columns, const Scheme& scheme = {},
            const Storage& storage = {}) {
  Shape x = rows;
  Shape out = rows;
  x.push_back(depth);
  out.push_back(columns);
  rows.push_back(1);
  Case test = {test::text_of(x) + " to " + std::to_string(columns) + text_of(scheme),
               operands(integers(x, storage, 8, scheme.x), {columns, depth}, rows, scheme),
               floats(out, storage),
               {scheme.group_size == 0 ? std::max<int64_t>(depth, 1) : scheme.group_size}};
  // A float is rounded for each eight inputs at most, and is up to a few times the result's scale.
  if (test.inputs[3].view().sizes[1] != 1) test.tolerance = sum_of(depth / 8 + 8);
  return test;
}

Case conv(const Shape& x, int64_t outputs, const Geometry& window, int64_t groups,
          const Scheme& scheme, const Storage& storage = channels_last()) {
  const Shape weight = {outputs, x[1] / groups, window.size[0], window.size[1]};
  Shape attributes = window.integers();
  attributes.push_back(groups);
  return {test::text_of(x) + " by " + test::text_of(weight) + " with " + test::text_of(attributes) +
              text_of(scheme),
          operands(integers(x, storage, 8, scheme.x), weight, {x[0]}, scheme),
          floats({x[0], outputs, window.output(0, x[2]), window.output(1, x[3])},
                 channels_last(storage.gap)),
          attributes};
}

// Inputs and weights at the ends of their ranges, where narrow sums would saturate.
std::vector<Scheme> extremes(Scheme scheme) {
  const double limit = has_nibbles(scheme.layout) ? 8 : 128;
  std::vector<Scheme> schemes;
  for (const double x : {-128, 127}) {
    for (const double weight : {-limit, limit - 1}) {
      scheme.x = {x};
      scheme.zero_point = -1 - x;
      scheme.weights = {weight};
      schemes.push_back(scheme);
    }
  }
  return schemes;
}

struct QuantParams {
  float reciprocal;
  float zero_point;
};

// Adds `plain` with each kind of epilogue, giving float32 and then int8.
void add_with_epilogues(Cases& cases, const Case& plain, const Storage& storage) {
  const auto view = plain.output.view().shape();
  const Shape shape(view.begin(), view.end());
  const auto add = [&](const std::string& name, const std::vector<Term>& terms,
                       const std::vector<Operand>& inputs = {}, QuantParams to = {37.5, 11},
                       Tolerance tolerance = {}) {
    Case test = plain;
    test.name += " + " + name;
    test.expression = terms;
    test.inputs.insert(test.inputs.end(), inputs.begin(), inputs.end());
    test.tolerance = tolerance;
    // A tolerance of only one kind is for only that kind of result.
    if (tolerance.absolute > 0 || tolerance.levels == 0) cases.push_back(test);
    if (tolerance.absolute > 0 && tolerance.levels == 0) return;
    const auto last = static_cast<uint8_t>(terms.size() - 1);
    test.expression.insert(
        test.expression.end(),
        {constant(to.reciprocal), constant(to.zero_point),
         term(kQuantize, {last, static_cast<uint8_t>(last + 1), static_cast<uint8_t>(last + 2)},
              DType::kI8)});
    test.name += ", quantized";
    test.output = Operand(DType::kI8, shape, storage);
    cases.push_back(test);
  };
  const Operand whole = floats(shape, storage).with_specials({1, 20, 41});
  const Operand bytes = integers(shape, storage);
  const auto with_bytes = [](std::vector<Term> rest) {
    rest.insert(rest.begin(), {input(0), input(1, DType::kI8), constant(0.013F), constant(-20),
                               term(kDequantize, {1, 2, 3})});
    return rest;
  };
  const std::vector<Term> clamp = {input(0), constant(-0.5), constant(1), term(kClamp, {0, 1, 2})};
  add("nothing", {input(0)});
  add("huge reciprocal", {input(0)}, {}, {1e12F, 127});
  add("relu", {input(0), term(kRelu, {0})});
  add("saturating relu", {input(0), term(kRelu, {0})}, {}, {200, -128});
  add("clamp", clamp);
  add("saturating clamp", clamp, {}, {170, -43});
  add("negative factor", clamp, {}, {-170, 42});
  add("crossed clamp", {input(0), constant(1), constant(-1), term(kClamp, {0, 1, 2})});
  add("ties", {input(0), input(1), term(kAdd, {0, 1})},
      {floats(shape, storage).filled({0x1p23, -0x1p23 - 4})}, {0x1p-24F, 1});
  add("reciprocal of one", {input(0), constant(40), term(kMul, {0, 1})}, {}, {1, 3});
  add("huge factor", {input(0), constant(1e12F), term(kMul, {0, 1})}, {}, {1, 3});
  add("hardswish", {input(0), term(kHardswish, {0})}, {}, {37.5, 11},
      {kRounding, 8 * kRounding, 1});
  const std::vector<Term> silu = {input(0), term(kSilu, {0})};
  add("silu", silu, {}, {}, sum_of(2));
  add("silu", silu, {}, {37.5, -110}, {.levels = 1});
  add("silu, huge reciprocal", silu, {}, {1e12F, 0}, {.levels = 1});
  add("silu, int8 residual", with_bytes({term(kSilu, {0}), term(kAdd, {4, 5})}), {bytes},
      {37.5, 11}, {.levels = 1});
  const auto leaky = [](const Term& slope) {
    return std::vector{constant(0), input(0),           term(kLt, {0, 1}, DType::kBool),
                       slope,       term(kMul, {1, 3}), term(kWhere, {2, 1, 4})};
  };
  add("leaky relu", leaky(constant(0.1F)));
  add("prelu by position", leaky(input(1)), {whole});
  add("gelu", {input(0), term(kGelu, {0})}, {}, {}, sum_of(2));
  add("negation", {input(0), term(kNeg, {0})});
  add("residual", {input(0), input(1), term(kAdd, {0, 1})}, {whole});
  add("residual, relu", {input(1), input(0), term(kAdd, {0, 1}), term(kRelu, {2})}, {whole});
  add("int8 residual", with_bytes({term(kAdd, {0, 4})}), {bytes});
  add("int8 residual, relu", with_bytes({term(kAdd, {4, 0}), term(kRelu, {5})}), {bytes},
      {90, -128});
  add("spaced int8 residual", with_bytes({term(kAdd, {0, 4})}), {integers(shape, {.step = 2})});
  add("int8 factor", with_bytes({term(kMul, {0, 4})}), {bytes});
  // A convolution's channels are along the first of these, and a linear layer's along the second.
  for (const size_t dim : {size_t{1}, shape.size() - 1}) {
    Shape along(shape.size(), 1);
    along[dim] = shape[dim];
    std::vector<Term> terms = clamp;
    terms.insert(terms.end(), {input(1), term(kMul, {3, 4})});
    add("clamp, factors", terms, {floats(along).broadcast(shape)});
    add("huge factors", terms, {floats(along).filled({3, 1e30, -1}).broadcast(shape)});
    add("prelu", leaky(input(1)), {floats(along).broadcast(shape)});
  }
  add("factors throughout", {input(0), input(1), term(kMul, {0, 1})}, {whole});
}

// SiLU and GELU before a `quantize`, over enough rows to be worked out in int16s. The inputs span
// from a hundredth to hundreds, and the steps go past both ends of what int16s are used for.
void add_with_activations(Cases& cases, const Case& plain, const Storage& storage) {
  const auto view = plain.output.view().shape();
  const Shape shape(view.begin(), view.end());
  const auto per_channel = [&](const std::vector<double>& values) {
    return floats({1, shape[1], 1, 1}).filled(values).broadcast(shape);
  };
  const std::vector<std::vector<double>> steps = {
      {1000, 0.25, 3, 21.7, 22, 50.5, 400}, {1000}, {0.25}, {30, 1001}, {30, 0.2}, {30, -30}};
  for (const ScalarOp op : {kSilu, kGelu, kGeluTanh}) {
    for (const std::vector<double>& levels : steps) {
      if (op != kSilu && levels.size() == 2) continue;  // Only SiLU is then alike on every set.
      Case test = plain;
      test.name += " + " + std::string(info_of(op).name) + " at " + std::to_string(levels.back());
      test.inputs[3] =
          floats({shape[1], 1}).filled({1e-4, 0.01, 0.03, 0.1, 2}).packed(Layout::kPanels);
      const bool varies = levels.size() > 1;
      if (varies) test.inputs.push_back(per_channel(levels));
      test.expression = {input(0),
                         term(op, {0}),
                         varies ? input(1) : constant(static_cast<float>(levels[0])),
                         term(kMul, {1, 2}),
                         constant(1),
                         constant(levels[0] > 100 ? 100 : -120),
                         term(kQuantize, {3, 4, 5}, DType::kI8)};
      test.output = Operand(DType::kI8, shape, storage);
      test.tolerance = {.levels = 1};
      cases.push_back(test);
    }
  }
}

// Inputs as after a ReLU, which x86 without VNNI multiplies as bytes. Four that share a sum add up
// to just what an int16 can take, or to just over it, and a few are as large as can be.
Scheme with_small_inputs(const std::vector<double>& weights = {}) {
  std::vector<double> x(1201);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i * 37 % 61) - 128;
  std::fill_n(x.begin() + 100, 200, -64);
  x[250] = -63;
  std::fill_n(x.begin() + 700, 19, 127);
  x[900] = 127;
  return {.zero_point = -128, .x = x, .weights = weights};
}

const Geometry kPointwise = {{1, 1}, {1, 1}, {0, 0, 0, 0}};

// These are large enough for Winograd's method to be chosen.
void add_winograd_cases(Cases& cases) {
  cases.push_back(conv({3, 45, 11, 15}, 40, {}, 1, {.is_dynamic = true}, channels_last(3)));
  cases.push_back(conv({1, 32, 8, 123}, 16, {{3, 3}, {1, 1}, {0, 2, 2, 0}}, 1, {}));
  cases.push_back(conv({1, 40, 22, 21}, 23, {{3, 3}, {1, 1}, {0, 0, 5, 1}}, 1, {}));
  // Filters that are not kept, with sums in one part and in two, and inputs in two blocks.
  cases.push_back(conv({1, 100, 20, 20}, 100, {}, 1, {}));
  cases.push_back(conv({1, 250, 24, 28}, 36, {}, 1, {}));
  // The largest sums of one part and of two, and the largest transforms of inputs and of filters.
  for (const Scheme& scheme : extremes({})) {
    for (const int64_t channels : {224, 256})
      cases.push_back(conv({1, channels, 16, 20}, scheme.x[0] < 0 ? 17 : 1, {}, 1, scheme));
  }
  const std::vector<double> turns = {127, -128, -128, 127, -128, 127, 127};
  cases.push_back(conv({1, 48, 16, 16}, 32, {}, 1, {.x = turns, .weights = {-128, 127}}));
  const Case plain = conv({1, 32, 12, 19}, 24, {}, 1, {});
  Cases with_epilogues;
  add_with_epilogues(with_epilogues, plain, channels_last(1));
  std::ranges::copy_if(with_epilogues, std::back_inserter(cases), [](const Case& test) {
    return test.name.find("int8") != std::string::npos;
  });
}

}  // namespace

Cases grouped_integer_linear_cases() {
  Cases cases;
  for (const Scheme& scheme :
       {Scheme{.is_dynamic = true}, Scheme{Layout::kNibblePanels, 32, DType::kF16, true},
        Scheme{.layout = Layout::kScaledNibblePanels, .is_dynamic = true}}) {
    add_mixtures(cases, [&](int64_t rows, int64_t depth, int64_t columns) {
      Case test = linear({rows}, depth, columns, scheme, with_gaps());
      test.tolerance = sum_of(depth / 8 + 8);  // For the float epilogues.
      return test;
    });
  }
  return cases;
}

Cases dynamic_linear_cases() {
  Cases cases;
  const auto add = [&](const Shape& rows, int64_t depth, int64_t columns, Layout layout,
                       bool normalizes) {
    Case& test = cases.emplace_back(linear(rows, depth, columns, {layout}, with_gaps()));
    const auto shape = test.inputs[0].view().shape();
    test.inputs[0] = floats({shape.begin(), shape.end()}, with_gaps());
    test.inputs.erase(test.inputs.begin() + 5, test.inputs.end());
    test.inputs.push_back(floats({depth}));
    test.integers.push_back(normalizes ? 1 : 0);
    test.reals = {0.01};
    if (!normalizes) return &test;
    test.name += ", normalized";
    // The results' terms are up to about 16 times the root of the depth.
    test.tolerance = {256 * kRounding * std::sqrt(depth), 16 * kRounding};
    return &test;
  };
  for (const Layout layout : {Layout::kScaledNibblePanels, Layout::kDotPanels}) {
    for (const bool normalizes : {false, true}) {
      for (const int64_t rows : {1, 3, 8, 21}) add({rows}, 64 + 5 * rows, 77, layout, normalizes);
      add({2, 55}, 128, 20, layout, normalizes);
      add({}, 700, 300, layout, normalizes);
      add({5}, 7, 3, layout, normalizes);
      add({4}, 70, 9, layout, normalizes)->inputs[0].with_specials({3, 80, 205});
    }
  }
  return cases;
}

Cases integer_linear_cases() {
  constexpr Layout kScaled = Layout::kScaledNibblePanels;
  constexpr Layout kNibbles = Layout::kNibblePanels;
  const std::vector<Scheme> schemes = {{},
                                       {.scale_type = DType::kF16, .is_dynamic = true},
                                       {.group_size = 16, .is_dynamic = true},
                                       {.layout = kNibbles},
                                       {kNibbles, 32, DType::kF16, true},
                                       {kNibbles, 24},
                                       {.layout = kScaled, .is_dynamic = true}};
  Cases cases;
  for (const Scheme& scheme : schemes) {
    for (const int64_t rows : {1, 2, 3, 4, 5, 6, 7, 8, 13, 14}) {  // Every shape of tile.
      for (const int64_t columns : {3, 24, 43, 77}) {
        cases.push_back(linear({rows}, 30 + 3 * rows, columns, scheme, with_gaps()));
      }
    }
    for (const int64_t depth : {0, 1, 3, 7, 15, 16, 64, 129})
      cases.push_back(linear({9}, depth, 17, scheme));
    cases.push_back(linear({}, 700, 300, scheme));
    cases.push_back(linear({2, 3, 7}, 41, 20, scheme, with_gaps()));
    cases.push_back(linear({4, 9}, 41, 20, scheme, {.order = {1, 0, 2}}));
    cases.push_back(linear({200}, 260, 5, scheme));
  }
  for (const std::vector<double>& weights : {std::vector<double>{}, {-128}, {127}}) {
    for (const int64_t depth : {7, 40, 520})
      cases.push_back(linear({101}, depth, depth == 40 ? 83 : 43, with_small_inputs(weights)));
  }
  cases.push_back(linear({610}, 5, 70, schemes[1]));
  cases.push_back(linear({2, 33}, 9, 20, schemes[1], {.order = {1, 0, 2}}));
  cases.push_back(linear({45, 7}, 9, 20, schemes[1], {.order = {1, 0, 2}}));
  cases.push_back(linear({5}, 300, 130, {kNibbles, 128}));
  for (const Layout layout : {Layout::kDotPanels, kNibbles}) {
    for (const Scheme& scheme : extremes({.layout = layout})) {
      for (const int64_t rows : {1, 8}) cases.push_back(linear({rows}, 500, 1, scheme));
      if (scheme.weights[0] != -128) continue;  // These come nearest to overflowing an int32.
      for (const int64_t rows : {1, 8})
        cases.push_back(linear({rows}, kMaxIntegerDepth, 1, scheme));
    }
  }
  for (const Scheme& scheme : extremes({.layout = kScaled})) {
    for (const int64_t rows : {1, 8, 19}) cases.push_back(linear({rows}, 500, 2, scheme));
  }
  // Some groups' sums would wrap in an int16, and others just would not. The last has no partner.
  Scheme one_sided = {.layout = kScaled, .zero_point = -128, .x = {127}};
  for (const double weight : {4, -4, 1, 1, 5, -3, 2, -5, 0, 0, 4})
    one_sided.weights.insert(one_sided.weights.end(), kScaledGroup, weight);
  cases.push_back(linear({19}, 11 * kScaledGroup, 18, one_sided));
  for (const int64_t columns : {3, 43, 77})
    cases.push_back(linear({21}, 300, columns, schemes.back()));
  add_with_epilogues(cases, linear({19}, 40, 37, schemes.back()), {});
  Case& odd = cases.emplace_back(linear({3, 5}, 9, 20, schemes[1]));
  odd.inputs[0] = integers({1, 5, 9}).broadcast({3, 5, 9}).flipped(1);
  odd.inputs[5].with_specials({4});
  odd.output = odd.output.flipped(1);
  add_with_epilogues(cases, linear({2, 5}, 12, 83), {});
  const Case unsound = linear({3}, 40, 37, schemes[1], with_gaps());
  unsound.inputs[2].with_specials({2, 9, 35});
  add_with_epilogues(cases, unsound, {.gap = 1});
  return cases;
}

Cases integer_conv2d_cases() {
  const Scheme dynamic = {.is_dynamic = true};
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 5, 8, 9}, 19, window, 1, dynamic));
    cases.push_back(conv({1, 6, 7, 8}, 70, window, 2, {}, channels_last(1)));
  }
  for (const int64_t width : {1, 4, 7, 16, 24, 90}) {  // Groups within, on and across panels.
    cases.push_back(conv({1, 15, 3, 4}, 5 * width, {}, 5, {}));
  }
  for (const Scheme& scheme : extremes({})) cases.push_back(conv({1, 70, 3, 4}, 17, {}, 1, scheme));
  cases.push_back(conv({1, 0, 3, 3}, 5, {}, 1, {}));
  cases.push_back(conv({23, 7, 1, 1}, 5, {}, 1, dynamic));
  cases.push_back(conv({3, 3, 2, 130}, 20, {{1, 3}, {1, 1}, {0, 1, 0, 1}}, 1, dynamic));
  cases.push_back(conv({1, 130, 9, 9}, 70, {{3, 3}, {2, 2}}, 1, {}));
  Case& flipped = cases.emplace_back(conv({2, 5, 6, 7}, 9, {}, 1, {}));
  flipped.inputs[0] = flipped.inputs[0].flipped(2).flipped(3);
  add_with_epilogues(cases, conv({2, 4, 3, 4}, 42, {}, 2, {}), channels_last(2));
  for (const int64_t outputs : {13, 32, 47, 75})  // Every width of tile, over many rows.
    add_with_epilogues(cases, conv({1, 5, 6, 9}, outputs, kPointwise, 1, {}), channels_last(1));
  for (const int64_t outputs : {16, 24, 43, 96}) {
    for (const Storage& storage : {channels_last(), channels_last(1)})
      add_with_activations(cases, conv({1, 5, 7, 9}, outputs, kPointwise, 1, {}), storage);
  }

  // Padding that is packed as zeros, whose lines are skipped.
  for (const double zero_point : {-128, 0}) {
    for (const Geometry& window : {Geometry(), Geometry{{2, 3}, {2, 1}, {3, 1, 4, 1}},
                                   dilated_square(3, 4), dilated_square(3, 9)}) {
      cases.push_back(conv({2, 5, 7, 13}, 70, window, 1, {.zero_point = zero_point}));
    }
    cases.push_back(conv({1, 4, 3, 400}, 5, {}, 1, {.zero_point = zero_point}));
  }
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 8, 9, 11}, 19, window, 1, with_small_inputs()));
    cases.push_back(conv({1, 48, 7, 8}, 54, window, 2, with_small_inputs(), channels_last(1)));
  }
  cases.push_back(conv({1, 8, 3, 400}, 5, {{3, 2}}, 1, with_small_inputs()));
  // Pixels that may be read in place.
  cases.push_back(conv({2, 24, 7, 9}, 40, {{1, 1}, {2, 3}, {0, 0, 0, 0}}, 2, {}, channels_last(3)));

  // Patches: of parts of lines, of several images, and with a piece for each tap.
  cases.push_back(conv({2, 5, 3, 700}, 7, {{2, 3}, {1, 2}}, 1, dynamic));
  cases.push_back(conv({2, 8, 9, 170}, 7, {{2, 2}}, 1, dynamic));
  cases.push_back(conv({9, 8, 7, 6}, 7, {{2, 2}}, 1, dynamic));
  cases.push_back(conv({2, 6, 9, 11}, 17, dilated_square(3, 12), 1, dynamic));
  cases.push_back(conv({1, 8, 1, 2000}, 5, {{1, 3}, {1, 1}, {0, 900, 0, 0}, {1, 450}}, 1, {}));
  cases.push_back(conv({1, 8, 23, 25}, 5, {{2, 2}, {5, 6}, {1, 1, 1, 1}, {1, 4}}, 1, {}));

  for (const int64_t width : {4, 8}) {  // Several groups to a vector.
    for (const Geometry& window : odd_windows())
      cases.push_back(conv({2, 3 * width, 7, 9}, 3 * width, window, 3, dynamic));
    for (const Scheme& scheme : extremes({}))
      cases.push_back(conv({1, 16, 3, 4}, 16, {}, 16 / width, scheme));
    for (const int64_t channels : {16, 40, 64, 104}) {
      for (const int64_t stride : {1, 2}) {
        cases.push_back(conv({1, channels, 6, 11}, channels, {{3, 3}, {stride, stride}},
                             channels / width, {}, channels_last(2)));
      }
    }
  }
  add_winograd_cases(cases);
  return cases;
}

Cases integer_map_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, std::vector<Term> terms, float scale,
                       const std::vector<Operand>& inputs, const Storage& storage) {
    terms.insert(terms.begin(), {input(0, DType::kI8), constant(scale), constant(-20),
                                 term(kDequantize, {0, 1, 2})});
    const auto last = static_cast<uint8_t>(terms.size() - 1);
    terms.insert(
        terms.end(),
        {constant(0.7F / scale), constant(9),
         term(kQuantize, {last, static_cast<uint8_t>(last + 1), static_cast<uint8_t>(last + 2)},
              DType::kI8)});
    const auto view = inputs[0].view().shape();
    const Shape shape(view.begin(), view.end());
    const Operand out(DType::kI8, shape, storage);
    cases.push_back({name + test::text_of(shape), inputs, out, {}, {}, terms});
    cases.push_back({name + test::text_of(shape) + ", in place",
                     {inputs.begin() + 1, inputs.end()},
                     inputs[0],
                     {},
                     {},
                     terms,
                     {},
                     true});
  };
  const std::vector<Term> prelu = {constant(0), term(kLt, {4, 3}, DType::kBool), input(1),
                                   term(kMul, {3, 6}), term(kWhere, {5, 3, 7})};
  for (const Shape& shape : std::vector<Shape>{
           {2, 72, 29, 27}, {1, 5, 1, 3}, {3, 24, 5, 7}, {1, 531, 1, 1}, {2, 40, 3, 3}}) {
    for (const Storage& storage : {channels_last(), channels_last(2), Storage()}) {
      const Operand x = integers(shape, storage);
      const auto channels = [&] { return floats({1, shape[1], 1, 1}).broadcast(shape); };
      add("rescaled", {}, 0.02F, {x}, storage);
      add("prelu", prelu, 0.02F, {x, channels()}, storage);
      add("gate", {input(1), term(kMul, {3, 4})}, 0.02F,
          {x, floats({shape[0], shape[1], 1, 1}).with_specials({0, 2, 4}).broadcast(shape)},
          storage);
      add("huge gate", {input(1), term(kMul, {3, 4})}, 0.02F,
          {x, floats({shape[0], shape[1], 1, 1}).filled({1, 1e20, -2}).broadcast(shape)}, storage);
      for (const float scale : {1.0F, 0.02F}) {
        add("batch norm", {input(1), term(kMul, {3, 4}), input(2), term(kAdd, {5, 6})}, scale,
            {x, channels(), channels()}, storage);
      }
      add("sum",
          {input(1, DType::kI8), constant(0.03F), constant(7), term(kDequantize, {4, 5, 6}),
           term(kAdd, {3, 7}), term(kRelu, {8})},
          0.02F, {x, integers(shape, channels_last(1))}, storage);
      add("negation", {term(kNeg, {3})}, 0.02F, {x}, storage);
    }
  }
  return cases;
}

Cases integer_stem_conv2d_cases() {
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 3, 7, 37}, 9, window, 1, {.is_dynamic = true}, {}));
    cases.push_back(conv({1, 3, 8, 9}, 32, window, 1, {}));
  }
  for (const int64_t channels : {1, 2, 4}) {
    for (const Storage& storage : {Storage(), channels_last(), Storage{.gap = 1, .step = 2}}) {
      cases.push_back(conv({2, channels, 11, 12}, 8, {{3, 3}, {2, 2}}, 1, {}, storage));
    }
  }
  for (const Scheme& scheme : extremes({}))
    cases.push_back(conv({1, 3, 4, 5}, 5, {}, 1, scheme, {}));
  cases.push_back(conv({1, 3, 48, 64}, 100, {{16, 16}, {16, 16}, {0, 0, 0, 0}}, 1, {}, {}));
  cases.push_back(conv({1, 1, 1, 900}, 16, {{1, 10}, {1, 5}, {0, 0, 0, 0}}, 1, {}, {}));
  cases.push_back(conv({1, 3, 150, 1}, 16, {}, 1, {}, {}));
  add_with_epilogues(cases, conv({1, 3, 3, 4}, 20, {}, 1, {}, {}), channels_last());
  return cases;
}

Cases integer_depthwise_conv2d_cases() {
  const Scheme fixed = {.layout = Layout::kPanels};
  const Scheme dynamic = {.layout = Layout::kPanels, .is_dynamic = true};
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 35, 8, 14}, 35, window, 35, dynamic));
    cases.push_back(conv({1, 16, 7, 16}, 16, window, 16, fixed, channels_last(1)));
  }
  for (const auto& [shape, window] : dilated_squares())
    cases.push_back(conv(shape, shape[1], window, shape[1], dynamic));
  for (const int64_t channels : {9, 32, 40, 64, 90}) {  // Every tile that slides.
    for (const int64_t size : {3, 5}) {
      for (const int64_t stride : {1, 2}) {
        cases.push_back(conv({1, channels, 9, 70}, channels,
                             {{size, size}, {3 - stride, stride}, {2, 1, 0, 3}}, channels, fixed,
                             channels_last(stride - 1)));
      }
    }
  }
  cases.push_back(conv({1, 20, 41, 3}, 20, {}, 20, fixed));
  cases.push_back(conv({1, 70, 30, 90}, 70, {{2, 6}}, 70, fixed));
  cases.push_back(conv({1, 20, 9, 30}, 20, {{2, 9}, {1, 3}, {1, 9, 1, 9}, {1, 3}}, 20, fixed));
  cases.push_back(conv({1, 20, 9, 12}, 20, {{2, 6}, {1, 1}, {9, 99, 9, 99}, {17, 39}}, 20, fixed));
  for (const Scheme& scheme : extremes(fixed)) {  // Sums that a float32 cannot hold.
    for (const int64_t taps : {1024, 1101}) {
      cases.push_back(
          conv({1, 19, 1, taps + 1}, 19, {{1, taps}, {1, 1}, {0, 0, 0, 1}}, 19, scheme));
    }
  }
  cases.push_back(conv({1, 3, 40, 36}, 3, {{33, 33}, {3, 2}}, 3, fixed));
  cases.push_back(conv({1, 1, 1, 1}, 1, {}, 1, fixed));
  cases.push_back(conv({1, 20, 1, 600}, 20, {{1, 5}, {1, 1}, {0, 4, 0, 0}}, 20, fixed));
  cases.push_back(conv({1, 149, 9, 23}, 149, {}, 149, fixed));
  Case& flipped = cases.emplace_back(conv({1, 18, 6, 7}, 18, {}, 18, fixed));
  flipped.inputs[0] = flipped.inputs[0].flipped(2).flipped(3);
  add_with_epilogues(cases, conv({2, 21, 3, 9}, 21, {}, 21, fixed), channels_last(2));
  add_with_activations(cases, conv({1, 40, 5, 9}, 40, {}, 40, fixed), channels_last());
  for (const Scheme& scheme : extremes(fixed))
    cases.push_back(conv({1, 8, 5, 6}, 8, {{5, 5}}, 8, scheme));
  return cases;
}

}  // namespace rushlight::test
