// Linear layers, matmul and convolutions.
#include <cmath>

#include "base/half.h"
#include "format/attributes.h"
#include "kernels/cases.h"
#include "kernels/geometry.h"

namespace rushlight::test {
namespace {

using enum ScalarOp;

Case linear(Shape rows, int64_t depth, int64_t columns, const Storage& storage = {}) {
  Shape out = rows;
  rows.push_back(depth);
  out.push_back(columns);
  return {text_of(rows) + " to " + std::to_string(columns),
          {floats(rows, storage), Operand::panels({columns, depth}), floats({columns})},
          floats(out, storage),
          {},
          sum_of(depth)};
}

Case conv(const Shape& x, int64_t outputs, const Geometry& window, int64_t groups = 1,
          const Storage& storage = channels_last()) {
  const Shape weight = {outputs, x[1] / groups, window.size[0], window.size[1]};
  Shape integers = window.integers();
  integers.push_back(groups);
  return {text_of(x) + " by " + text_of(weight) + " with " + text_of(integers),
          {floats(x, storage), Operand::panels(weight), floats({outputs})},
          floats({x[0], outputs, window.output(0, x[2]), window.output(1, x[3])},
                 channels_last(storage.gap)),
          integers,
          sum_of(weight[1] * weight[2] * weight[3])};
}

Case with_specials(Case test) {
  const int64_t count = test.inputs[0].view().element_count();
  test.inputs[0].with_specials({count / 7, count / 2, count - 1});
  test.name += ", not finite";
  return test;
}

// Adds `plain` with a weight of each half-width float.
void add_with_half_weights(Cases& cases, const Case& plain) {
  // Then it makes no difference whether a kernel rounds x.
  const Operand x = plain.inputs[0].clone().filled(
      [](int64_t, double old) { return bf16_to_float(float_to_bf16(static_cast<float>(old))); });
  const auto shape = plain.inputs[1].view().shape();
  for (const DType dtype : {DType::kF16, DType::kBF16}) {
    Case& test = cases.emplace_back(plain);
    test.name += ", " + std::string(name_of(dtype));
    test.inputs[1] = Operand(dtype, {shape.begin(), shape.end()})
                         .packed(dtype == DType::kF16 ? Layout::kPanels : Layout::kDotPanels);
    if (dtype == DType::kBF16) test.inputs[0] = x;
  }
}

Case pool_case(DType dtype, const Shape& x, const Geometry& window, Combiner combiner,
               const Shape& options, const Storage& from = channels_last(1),
               const Storage& to = channels_last(2)) {
  Shape integers = window.integers();
  integers.insert(integers.end(), {window.size[0], window.size[1], static_cast<int64_t>(combiner),
                                   options[0], options[1], options[2]});
  // With ceil_mode, the last window hangs over the padding.
  const Shape out = {x[0], x[1], window.output(0, x[2] + options[0] * (window.stride[0] - 1)),
                     window.output(1, x[3] + options[0] * (window.stride[1] - 1))};
  Case test = {text_of(x) + " with " + text_of(integers),
               {{dtype, x, from}},
               {dtype, out, to},
               integers,
               combiner == Combiner::kMax ? Tolerance() : sum_of(8)};
  test.reals = {-9, 1.5, 20};
  return dtype == DType::kF32 ? with_specials(test) : test;
}

Cases pool_cases(DType dtype) {
  Cases cases;
  const auto add = [&](const Shape& x, const Geometry& window, Combiner combiner,
                       const Shape& options) {
    cases.push_back(pool_case(dtype, x, window, combiner, options));
  };
  for (const Geometry& window : odd_windows()) {
    add({2, 19, 8, 10}, window, Combiner::kMax, {0, 0, 0});
    add({1, 19, 8, 10}, window, Combiner::kMax, {1, 0, 0});
    for (const Shape& options : std::vector<Shape>{{0, 0, 0}, {1, 1, 0}, {1, 0, 0}, {0, 1, 5}}) {
      add({1, 19, 8, 10}, window, Combiner::kMean, options);
    }
  }
  add({1, 64, 6, 300}, {{3, 3}, {2, 2}}, Combiner::kMax, {0, 0, 0});
  add({1, 5, 3, 300}, {}, Combiner::kMean, {0, 0, 0});
  if (dtype == DType::kF32) return cases;
  for (const int64_t channels : {1, 9, 16, 40, 64, 150}) {
    for (const Combiner combiner : {Combiner::kMax, Combiner::kMean}) {
      add({2, channels, 7, 7}, {{7, 7}, {1, 1}, {0, 0, 0, 0}}, combiner, {0, 0, 0});
    }
  }
  // Sums that no int16 holds.
  add({1, 33, 112, 112}, {{112, 112}, {1, 1}, {0, 0, 0, 0}}, Combiner::kMean, {0, 0, 0});
  cases.back().inputs[0].filled([](int64_t at, double old) {
    const int64_t channel = at / 112 / 112;
    return channel == 0 ? -128 : channel == 1 ? 127 : old / 2 + 4.0 * (channel - 17);
  });
  cases.back().reals = {3, 0.9, -2};
  return cases;
}

}  // namespace

void add_with_epilogues(Cases& cases, const Case& plain, int channel_dim, const Storage& storage) {
  const auto view = plain.output.view().shape();
  const Shape shape(view.begin(), view.end());
  Shape per_channel(shape.size(), 1);
  Shape per_position = shape;
  std::swap(per_channel[channel_dim], per_position[channel_dim]);
  const Operand whole = floats(shape, storage);
  const Operand channels = floats(per_channel).broadcast(shape);
  const Operand positions = floats(per_position).broadcast(shape);

  const auto add = [&](const std::string& name, const std::vector<Term>& terms,
                       const std::vector<Operand>& inputs = {}) -> Case& {
    Case& test = cases.emplace_back(plain);
    test.name += " + " + name;
    test.expression = terms;
    test.inputs.insert(test.inputs.end(), inputs.begin(), inputs.end());
    test.tolerance.absolute *= 1.5;  // No epilogue here has a steeper slope.
    return test;
  };
  for (const ScalarOp op : {kRelu, kHardswish, kHardsigmoid, kSilu, kGelu, kGeluTanh, kSin}) {
    add(std::string(info_of(op).name), {input(0), term(op, {0})});
  }
  add("clamp", {input(0), constant(-0.5), constant(1), term(kClamp, {0, 1, 2})});
  add("crossed clamp", {input(0), constant(1), constant(-1), term(kClamp, {0, 1, 2})});
  add("NaN bound", {input(0), constant(NAN), term(kMaximum, {0, 1})});
  add("minimum", {input(0), constant(0.25), term(kMinimum, {0, 1})});
  add("maximum of an input", {input(0), input(1), term(kMaximum, {0, 1})}, {whole});
  add("residual", {input(0), input(1), term(kAdd, {0, 1})}, {whole});
  add("residual, relu", {input(1), input(0), term(kAdd, {0, 1}), term(kRelu, {2})}, {whole});
  add("residual, gelu", {input(0), input(1), term(kAdd, {0, 1}), term(kGelu, {2})}, {whole});
  add("relu, residual", {input(0), term(kRelu, {0}), input(1), term(kAdd, {1, 2})}, {whole});
  add("input, silu, residual",
      {input(1), input(0), term(kAdd, {0, 1}), term(kSilu, {2}), input(2), term(kAdd, {4, 3})},
      {whole, channels});
  add("gate", {input(0), input(1), term(kMul, {0, 1})}, {whole});
  add("silu, gate", {input(0), term(kSilu, {0}), input(1), term(kMul, {2, 1})}, {whole});
  add("residual, scale", {input(0), input(1), term(kAdd, {0, 1}), input(2), term(kMul, {2, 3})},
      {whole, channels});
  add("square", {input(0), term(kRelu, {0}), input(1), term(kMul, {2, 2})}, {whole});
  const auto leaky = [](const Term& slope, float threshold) {
    return std::vector{constant(threshold),
                       input(0),
                       term(kLt, {0, 1}, DType::kBool),
                       slope,
                       term(kMul, {1, 3}),
                       term(kWhere, {2, 1, 4})};
  };
  add("leaky relu", leaky(constant(0.1), 0));
  add("leaky relu above zero", leaky(constant(1), 0.5));
  add("prelu", leaky(input(1), 0), {channels});
  add("prelu by position", leaky(input(1), 0), {positions});
  add("relu of an input", {input(0), input(1), term(kRelu, {1})}, {whole});
  add("per channel", {input(0), input(1), term(kAdd, {0, 1})}, {channels});
  add("per position", {input(0), input(1), term(kAdd, {0, 1})}, {positions});
  add("scale, residual", {input(0), input(1), term(kMul, {0, 1}), input(2), term(kAdd, {2, 3})},
      {channels, floats(shape, {.step = 2})});
  add("mask, size",
      {input(0), input(1, DType::kBool), size(0), term(kCast, {2}), term(kWhere, {1, 0, 3})},
      {Operand(DType::kBool, shape)})
      .integers.push_back(5);
  Case& failing =
      add("division by zero", {size(0), term(kDiv, {0, 0}, DType::kI64), term(kCast, {1})});
  failing.integers.push_back(0);
  failing.fails = true;
}

Cases grouped_linear_cases() {
  Cases cases;
  add_mixtures(cases, [](int64_t rows, int64_t depth, int64_t columns) {
    return linear({rows}, depth, columns, with_gaps());
  });
  return cases;
}

Cases linear_cases() {
  Cases cases;
  for (int64_t rows = 1; rows <= 7; ++rows) {  // Every shape of tile.
    for (const int64_t columns : {1, 4, 11, 16, 24, 45, 64, 71}) {
      cases.push_back(linear({rows}, 4 + rows, columns, with_gaps()));
    }
  }
  cases.push_back(linear({}, 300, 200));
  cases.push_back(linear({5}, 0, 19));
  cases.push_back(linear({49}, 33, 150));
  cases.push_back(linear({1}, 1100, 130));
  cases.push_back(linear({13}, 2100, 70, with_gaps()));
  cases.push_back(linear({610}, 5, 40));
  cases.push_back(linear({300}, 1030, 65));
  cases.push_back(linear({2, 3, 7}, 9, 20, with_gaps()));
  cases.push_back(linear({4, 9}, 9, 20, {.order = {1, 0, 2}}));
  cases.push_back(linear({2, 33}, 9, 20, {.order = {1, 0, 2}}));
  cases.push_back(linear({45, 7}, 9, 70, {.order = {1, 0, 2}}));
  for (const int64_t columns : {1, 4, 7, 12, 17, 24}) {  // Several terms to a vector.
    add_with_half_weights(cases, with_specials(linear({37}, 30 + columns, columns, with_gaps())));
    cases.push_back(linear({300}, 533, columns));
  }
  add_with_epilogues(cases, with_specials(linear({35}, 43, 21)), 1, {});
  add_with_half_weights(cases, linear({130}, 2100, 70));
  // Large enough for the rows to be interleaved.
  cases.push_back(with_specials(linear({17}, 259, 260, with_gaps())));
  cases.push_back(linear({7}, 1030, 256));
  Case& odd = cases.emplace_back(linear({3, 5}, 9, 20));
  odd.inputs[0] = floats({1, 5, 9}).broadcast({3, 5, 9}).flipped(1);
  odd.output = odd.output.flipped(1);
  add_with_epilogues(cases, with_specials(linear({2, 9}, 12, 83)), 2, {});
  add_with_epilogues(cases, linear({3}, 1030, 18, with_gaps()), 1, {.gap = 1});
  for (int64_t rows = 1; rows <= 14; ++rows) {
    add_with_half_weights(cases, linear({rows}, 5 * rows, 7 * rows + 1, with_gaps()));
  }
  for (const int64_t rows : {2, 11}) {
    add_with_half_weights(cases, linear({rows}, 0, 5));
    add_with_half_weights(cases, linear({rows}, 1101, 70));
    Case finished = with_specials(linear({3, rows}, 13, 83, with_gaps()));
    finished.expression = {input(0), term(kRelu, {0})};
    add_with_half_weights(cases, finished);
  }
  // Rounding to bfloat16 changes each product by 2^-9 at most.
  add_with_half_weights(cases, linear({12}, 64, 16));
  cases.back().inputs[0] = floats({12, 64});
  cases.back().tolerance.absolute += 64 * 0x1p-9;
  return cases;
}

Cases matmul_cases() {
  Cases cases;
  const Storage transposed = {.order = {0, 2, 1}, .gap = 1};
  for (const Shape& sizes : std::vector<Shape>{{1, 1, 1, 1},
                                               {3, 1, 40, 70},
                                               {2, 19, 35, 1},
                                               {2, 7, 0, 5},
                                               {1, 300, 6, 17},
                                               {2, 20, 530, 67}}) {
    for (const Storage& storage : {Storage(), transposed, Storage{.step = 2}}) {
      cases.push_back({text_of(sizes),
                       {floats({sizes[0], sizes[1], sizes[2]}, storage),
                        floats({sizes[0], sizes[2], sizes[3]}, storage)},
                       floats({sizes[0], sizes[1], sizes[3]}, with_gaps()),
                       {},
                       sum_of(sizes[2])});
    }
  }
  cases.push_back(with_specials(
      {"broadcast and flipped",
       {floats({2, 3, 5, 9}).flipped(3), floats({1, 3, 9, 1}).broadcast({2, 3, 9, 20})},
       floats({2, 3, 5, 20}, {.order = {0, 2, 1, 3}}),
       {},
       sum_of(9)}));
  cases.push_back({"rank 2", {floats({5, 3}), floats({3, 4})}, floats({5, 4}), {}, sum_of(3)});
  add_plain_matmul_cases(cases);
  return cases;
}

Cases conv2d_cases() {
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 5, 8, 9}, 19, window));
    cases.push_back(conv({1, 6, 7, 13}, 70, window, 2, channels_last(1)));
  }
  for (const int64_t width : {1, 4, 7, 8, 16, 24, 90}) {  // Groups within, on and across panels.
    cases.push_back(conv({1, 15, 5, 6}, 5 * width, {}, 5));
  }
  for (const int64_t width : {2, 4, 8}) {  // Several groups to a vector, and a part of one left.
    cases.push_back(with_specials(conv({2, 9 * width, 5, 14}, 9 * width, {}, 9)));
    cases.push_back(conv({1, 5 * width, 9, 31}, 5 * width, {{3, 3}, {2, 2}}, 5, channels_last(1)));
  }
  for (const int64_t line : {3, 9, 17, 33}) {  // These end in narrow tiles.
    cases.push_back(conv({1, 40, 3, line}, 40, {}, 5));
    cases.push_back(conv({1, 40, 5, line + 10}, 40, dilated_square(3, 2), 5));
    cases.push_back(conv({1, 24, 4, 2 * line}, 24, {{3, 3}, {2, 2}}, 6));
  }
  add_with_epilogues(cases, conv({1, 24, 3, 9}, 24, {}, 3), 1, channels_last(2));
  for (const int64_t outputs : {3, 8, 40}) {  // Runs that overlap, and several terms to a vector.
    add_with_half_weights(cases, with_specials(conv({2, 6, 9, 11}, outputs, {})));
    add_with_half_weights(cases, conv({1, 10, 7, 23}, outputs, {{5, 5}, {1, 2}, {2, 2, 2, 2}}));
  }
  cases.push_back(conv({1, 0, 3, 3}, 5, {}));
  cases.push_back(conv({1, 7, 1, 1}, 5, {}));
  cases.push_back(conv({1, 3, 1, 700}, 20, {{1, 3}, {1, 1}, {0, 1, 0, 1}}));
  cases.push_back(conv({1, 130, 5, 5}, 70, {{3, 3}, {2, 2}}));
  cases.push_back(conv({1, 1030, 2, 3}, 17, {{1, 2}}));
  cases.push_back(conv({1, 31, 5, 6}, 256, {{3, 3}, {2, 2}}));  // Its rows are interleaved.
  // These are large enough for Winograd's method, whose transforms magnify errors a few times.
  const auto winograd = [](Case test) {
    test.tolerance.absolute *= 2;
    return test;
  };
  cases.push_back(winograd(conv({1, 80, 13, 14}, 80, {})));
  cases.push_back(winograd(conv({1, 72, 16, 15}, 40, {})));
  cases.push_back(
      winograd(conv({2, 32, 23, 25}, 48, {.padding = {0, 2, 1, 0}}, 1, channels_last(1))));
  cases.push_back(with_specials(conv({1, 48, 12, 12}, 48, {})));
  add_with_epilogues(cases, winograd(conv({1, 32, 11, 12}, 48, {})), 1, channels_last(2));
  // So few tiles that the filters are transformed in registers.
  add_with_epilogues(cases, winograd(conv({1, 131, 7, 7}, 150, {})), 1, channels_last(2));
  cases.push_back(winograd(conv({2, 96, 8, 7}, 80, {})));
  cases.push_back(winograd(conv({1, 128, 12, 15}, 72, {})));
  cases.push_back(with_specials(conv({1, 144, 8, 8}, 128, {})));
  // Channels that end within a vector, and enough tiles for the filters to be kept.
  add_with_half_weights(cases, winograd(conv({1, 13, 38, 37}, 12, {})));
  cases.push_back(winograd(conv({1, 24, 45, 47}, 70, {})));
  cases.push_back(winograd(conv({1, 18, 41, 43}, 30, {})));
  add_with_epilogues(cases, with_specials(conv({1, 16, 33, 35}, 20, {})), 1, channels_last(2));
  // Winograd's method along lines only: taps in threes and beyond, dilations, and several lines.
  for (const int64_t taps : {3, 5, 7, 11}) {
    for (const int64_t dilation : {1, 3}) {
      const Geometry window = {{1, taps}, {1, 1}, {0, taps, 0, 2}, {1, dilation}};
      cases.push_back(winograd(conv({2, 64, 1, 131}, 80, window)));
    }
  }
  const Geometry atrous = {{3, 3}, {2, 1}, {2, 5, 2, 5}, {2, 5}};
  cases.push_back(winograd(conv({1, 56, 9, 37}, 64, atrous)));
  cases.push_back(with_specials(conv({1, 64, 1, 99}, 64, {{1, 6}, {1, 1}, {0, 1, 0, 1}, {1, 2}})));
  cases.push_back(winograd(conv({1, 400, 1, 64}, 48, {{1, 6}, {1, 1}, {0, 0, 0, 0}})));
  cases.push_back(winograd(conv({1, 40, 10, 52}, 48, {{5, 5}, {1, 1}, {2, 2, 2, 2}})));
  const Case line = winograd(conv({1, 64, 1, 61}, 64, {{1, 3}, {1, 1}, {0, 2, 0, 2}, {1, 2}}));
  add_with_epilogues(cases, line, 1, channels_last(2));
  add_with_half_weights(cases, line);
  Case& flipped = cases.emplace_back(conv({2, 5, 6, 7}, 9, {}));
  flipped.inputs[0] = flipped.inputs[0].flipped(2).flipped(3);
  add_with_epilogues(cases, with_specials(conv({2, 4, 5, 6}, 42, {}, 2)), 1, channels_last(2));
  for (const int64_t side : {2, 4}) {  // Few rows, and many.
    add_with_half_weights(cases, with_specials(conv({1, 5, side, side}, 19, {})));
    add_with_half_weights(cases, conv({1, 21, side, side}, 72, {}, 3));
    add_with_half_weights(cases, conv({1, 131, side, side}, 20, {}));
    add_with_half_weights(cases, conv({1, 1031, side, 3}, 17, {{1, 2}, {1, 1}, {0, 1, 0, 0}}));
  }
  add_with_half_weights(cases, winograd(conv({1, 80, 12, 12}, 32, {})));
  add_with_half_weights(cases, winograd(conv({1, 72, 16, 16}, 24, {})));
  return cases;
}

Cases stem_conv2d_cases() {
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 3, 9, 37}, 19, window, 1, {}));
    cases.push_back(conv({1, 3, 8, 9}, 32, window));
  }
  for (const int64_t channels : {1, 2, 4}) {
    for (const Storage& storage : {Storage(), channels_last(), Storage{.gap = 1, .step = 2}}) {
      cases.push_back(conv({2, channels, 11, 12}, 8, {{3, 3}, {2, 2}}, 1, storage));
    }
  }
  cases.push_back(conv({1, 3, 48, 64}, 100, {{16, 16}, {16, 16}, {0, 0, 0, 0}}, 1, {}));
  cases.push_back(conv({1, 1, 1, 900}, 16, {{1, 10}, {1, 5}, {0, 0, 0, 0}}, 1, {}));
  cases.push_back(conv({1, 3, 150, 1}, 16, {}, 1, {}));
  Case& grey = cases.emplace_back(conv({1, 3, 9, 9}, 8, {}));
  grey.inputs[0] = floats({1, 1, 9, 9}).broadcast({1, 3, 9, 9}).flipped(3);
  add_with_epilogues(cases, with_specials(conv({1, 3, 7, 8}, 20, {}, 1, {})), 1, channels_last());
  return cases;
}

Cases depthwise_conv2d_cases() {
  Cases cases;
  for (const Geometry& window : odd_windows()) {
    cases.push_back(conv({2, 35, 8, 14}, 35, window, 35));
    cases.push_back(conv({1, 16, 7, 16}, 16, window, 16, channels_last(1)));
  }
  for (const auto& [shape, window] : dilated_squares())
    cases.push_back(conv(shape, shape[1], window, shape[1], channels_last(1)));
  add_with_epilogues(cases, conv({1, 19, 5, 11}, 19, dilated_square(3, 2), 19), 1,
                     channels_last(2));
  cases.push_back(conv({1, 1, 1, 1}, 1, {}));
  cases.push_back(conv({1, 20, 1, 600}, 20, {{1, 5}, {1, 1}, {0, 4, 0, 0}}, 20));
  cases.push_back(conv({1, 72, 23, 23}, 72, {}, 72));
  Case& flipped = cases.emplace_back(conv({1, 18, 6, 7}, 18, {}, 18));
  flipped.inputs[0] = flipped.inputs[0].flipped(2).flipped(3);
  add_with_epilogues(cases, with_specials(conv({2, 21, 5, 9}, 21, {}, 21)), 1, channels_last(2));
  return cases;
}

Cases pool2d_cases() {
  Cases cases = pool_cases(DType::kF32);
  std::vector<Geometry> windows = odd_windows();
  windows.push_back({{1, 4}, {1, 4}, {0, 0, 0, 0}});
  for (const Geometry& window : windows) {
    const auto add = [&](const Shape& x, Combiner combiner, const Shape& options,
                         const Storage& from, const Storage& to) {
      cases.push_back(pool_case(DType::kF32, x, window, combiner, options, from, to));
      cases.back().name += ", not channels-last";
    };
    add({2, 19, 8, 10}, Combiner::kMax, {0, 0, 0}, with_gaps(), with_gaps());
    add({1, 3, 8, 10}, Combiner::kMean, {1, 1, 0}, {}, {});
    add({1, 17, 8, 270}, Combiner::kMean, {0, 0, 0}, {.step = 2}, channels_last());
    add({1, 5, 8, 10}, Combiner::kMax, {1, 0, 0}, channels_last(), {});
    add({2, 1, 8, 10}, Combiner::kMax, {0, 0, 0}, with_gaps(), {.step = 2});
  }
  return cases;
}
Cases integer_pool2d_cases() { return pool_cases(DType::kI8); }

}  // namespace rushlight::test
