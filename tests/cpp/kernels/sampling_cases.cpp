// Resizing, grid sampling, bags and random numbers.
#include <cmath>

#include "format/attributes.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

template <class Enum>
int64_t number_of(Enum member) {
  return static_cast<int64_t>(member);
}

// From `low` up to `high`, in no order.
Operand scattered(const Shape& shape, int64_t low, int64_t high, const Storage& storage = {}) {
  return Operand(DType::kI64, shape, storage).filled([&](int64_t i, double) {
    return static_cast<double>(low + (i * 7919 + i / 3) % (high - low));
  });
}

}  // namespace

Cases resample_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, const Operand& x, const Storage& to, int64_t height,
                       int64_t width, int64_t taps) {
    const auto& sizes = x.view().sizes;
    Case test = {name + " " + text_of({sizes[1], height, width, taps}),
                 {x, scattered({width, taps}, -1, sizes[3] + 1, with_gaps()),
                  floats({width, taps}, {.order = {1, 0}})},
                 floats({sizes[0], sizes[1], height > 0 ? height : sizes[2], width}, to),
                 {},
                 sum_of(taps * 3)};
    if (height > 0) {
      test.inputs.push_back(scattered({height, 3}, -2, sizes[2] + 2));
      test.inputs.push_back(floats({height, 3}, with_gaps()));
    }
    for (const int64_t skips : {0, 1}) {
      test.integers = {skips};
      cases.push_back(test);
    }
  };
  for (const int64_t height : {19, 0}) {  // With 0, the rows stay as they are.
    for (const int64_t channels : {3, 1, 21, 83}) {
      const Shape shape = {2, channels, 6, 9};
      const int64_t taps = channels % 5 + 1;
      add("planes", floats(shape, with_gaps()), with_gaps(), height, 11, taps);
      add("pixels", floats(shape, channels_last()), channels_last(1), height, 11, taps);
      add("pixels to planes", floats(shape, channels_last(2)), {}, height, 5, taps);
      add("planes to pixels", floats(shape).flipped(2), channels_last(), height, 5, taps);
      add("transposed pixels", floats(shape, {.order = {0, 3, 1, 2}}), {.order = {0, 3, 1, 2}},
          height, 20, taps);
      add("steps", floats(shape, {.step = 2}).flipped(3), {.step = 3}, height, 4, taps);
    }
    add("transposed", floats({1, 2, 20, 7}, {.order = {0, 1, 3, 2}}), {}, height, 9, 2);
    add("long", floats({1, 4, 40, 150}), {}, height, 300, 2);
  }
  add("wide", floats({1, 2, 1100, 3}, {.order = {0, 1, 3, 2}}), {}, 0, 9, 2);
  add("deep", floats({1, 1100, 2, 3}, channels_last()), channels_last(), 0, 9, 2);
  add("large", floats({3, 40, 20, 30}), {}, 40, 60, 2);
  add("specials", floats({1, 2, 5, 20}).with_specials({3, 50, 121}), {}, 4, 9, 2);
  return cases;
}

Cases grid_sample_cases() {
  Cases cases;
  const auto add = [&](const Operand& x, int64_t count, Interpolation interpolation, Beyond beyond,
                       GridFrame frame, const Storage& storage) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    const int64_t axes = std::ssize(shape) - 2;
    const double reach = frame == GridFrame::kIndices ? 9 : 2.5;
    // Eighths fall on edges, and halfway between elements.
    const Operand points =
        floats({shape[0], count, axes}, storage).filled([&](int64_t i, double old) {
          return i % 3 == 0 ? std::round(old * reach * 8) / 8 : old * reach;
        });
    const Shape modes = {number_of(interpolation), number_of(beyond), number_of(frame)};
    cases.push_back({text_of(shape) + " in modes " + text_of(modes),
                     {x, points.with_specials({4, 11, 18})},
                     floats({shape[0], count, shape.back()}, with_gaps()),
                     modes,
                     sum_of(16)});
  };
  for (const auto how : {Interpolation::kLinear, Interpolation::kNearest, Interpolation::kCubic}) {
    for (const auto beyond : {Beyond::kZeros, Beyond::kBorder, Beyond::kReflection}) {
      for (const auto frame : {GridFrame::kEdges, GridFrame::kCentres, GridFrame::kIndices}) {
        add(floats({2, 4, 7, 3}), 70, how, beyond, frame, {});
        add(floats({1, 5, 1, 83}, with_gaps()).flipped(1), 33, how, beyond, frame, with_gaps());
        add(floats({1, 3, 4, 5, 2}), 40, how, beyond, frame, {});
        add(floats({2, 6, 1}), 20, how, beyond, frame, {.order = {2, 0, 1}});
      }
    }
  }
  add(floats({1, 9, 8, 20}), 2000, Interpolation::kLinear, Beyond::kZeros, GridFrame::kEdges, {});
  return cases;
}

Cases bag_cases() {
  Cases cases;
  const Operand bounds = Operand(DType::kI64, {7}, {.step = 2}).filled({-3, 1, 1, 9, 40, 49, 60});
  const Operand positions = scattered({50}, 0, 11, {.step = 2});
  for (const DType dtype : {DType::kF32, DType::kF16, DType::kBF16}) {
    for (const Combiner how : {Combiner::kSum, Combiner::kMean, Combiner::kMax}) {
      for (const int64_t width : {147, 1, 64}) {
        const Operand table(dtype, {11, width}, with_gaps());
        const Operand out = floats({6, width}, with_gaps());
        const std::string name = std::string(name_of(dtype)) + text_of({number_of(how), width});
        cases.push_back({name, {table, positions, bounds}, out, {number_of(how), -1}, sum_of(31)});
        cases.push_back(
            {name + " with weights and padding",
             {table.with_specials({0, 2, 5}), positions, bounds, floats({50}, {.step = 3})},
             out,
             {number_of(how), 0},
             sum_of(31)});
      }
    }
  }
  const Operand tens = Operand(DType::kI64, {301}).filled([](int64_t i, double) {
    return static_cast<double>(i * 10);
  });
  cases.push_back({"large",
                   {floats({90, 20}), scattered({3000}, 0, 90), tens},
                   floats({300, 20}),
                   {0, -1},
                   sum_of(10)});
  for (const int64_t low : {-1, 1}) {
    cases.push_back({"outside",
                     {floats({11, 3}), scattered({50}, low, low + 11), bounds},
                     floats({6, 3}),
                     {0, -1}});
    cases.back().fails = true;
  }
  return cases;
}

Cases random_cases() {
  Cases cases;
  const Operand seed = Operand(DType::kI64, {}).filled({-77});
  const Operand second = Operand(DType::kI64, {}).filled({5});
  for (const int64_t length : {37, 1, 128, 40'001}) {
    const std::string name = std::to_string(length);
    cases.push_back({name + " words",
                     {seed},
                     {DType::kI64, {length}},
                     {number_of(Distribution::kBits), length}});
    cases.push_back(
        {name + " uniform", {seed}, floats({length}), {number_of(Distribution::kUniform), length}});
    // The radius is up to 6, and the cosine's error is absolute.
    cases.push_back({name + " normal",
                     {seed, second},
                     floats({length}),
                     {number_of(Distribution::kNormal), length},
                     {12 * kRounding, 6 * kRounding}});
  }
  return cases;
}

}  // namespace rushlight::test
