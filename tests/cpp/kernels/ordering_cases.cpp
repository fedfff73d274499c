// Sorting and searching.
#include <cmath>

#include "kernels/cases.h"

namespace rushlight::test {
namespace {

// Many ties, both zeros, both infinities and NaNs of both signs.
Operand awkward_floats(const Shape& shape) {
  return floats(shape).filled({0.0, 2, NAN, -0.0, -HUGE_VAL, 2, -NAN, -1e-40, HUGE_VAL, -3, 0.0});
}

Operand ramp(DType dtype, const Shape& shape, double step) {
  return Operand(dtype, shape, with_gaps()).filled([&](int64_t i, double) {
    return std::floor(static_cast<double>(i % shape.back() - 3) * step);
  });
}

}  // namespace

Cases sort_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, const Operand& x, int64_t dim, int64_t count) {
    Shape shape(x.view().shape().begin(), x.view().shape().end());
    shape[dim] = count;
    for (const int64_t descending : {0, 1}) {
      cases.push_back({name + " " + text_of(shape),
                       {x},
                       {DType::kI64, shape, {.step = 2}},
                       {dim, descending, count}});
    }
  };
  for (const DType dtype : {DType::kF32, DType::kI64}) {
    for (int64_t dim = 0; dim < 3; ++dim) {
      for (const int64_t count : {1, 3, 5}) {
        add("small", Operand(dtype, {5, 6, 7}, with_gaps()).flipped(1), dim, count);
      }
    }
    add("broadcast", Operand(dtype, {2, 1}).broadcast({2, 300}), 1, 300);
    for (const int64_t count : {1, 7, 499, 500}) {
      add("long", {dtype, {3, 500}}, 1, count);
      add("longer", {dtype, {1, 1024 + count % 2}}, 1, count * 2);
      add("ramp", ramp(dtype, {2, 500}, 1e9), 1, count);
    }
  }
  for (const int64_t count : {2, 40, 300}) add("awkward", awkward_floats({2, 300}), 1, count);
  return cases;
}

Cases search_cases() {
  Cases cases;
  for (const int64_t after_equals : {0, 1}) {
    const auto add = [&](const std::string& name, const Operand& sorted, const Operand& values) {
      const Shape shape(values.view().shape().begin(), values.view().shape().end());
      cases.push_back({name, {sorted, values}, {DType::kI64, shape, with_gaps()}, {after_equals}});
    };
    for (const DType dtype : {DType::kF32, DType::kI64}) {
      add("empty", {dtype, {0}}, {dtype, {4}});
      add("repeats", ramp(dtype, {3, 20}, 0.4), ramp(dtype, {3, 13}, 1).flipped(1));
      add("many", ramp(dtype, {1, 90}, 2).broadcast({4, 90}), {dtype, {4, 300}, {.order = {1, 0}}});
    }
    add("awkward", floats({7}).filled({-HUGE_VAL, -3, 0.0, -0.0, 2, HUGE_VAL, NAN}),
        awkward_floats({11}));
  }
  return cases;
}

Cases nms_cases() {
  Cases cases;
  for (const int64_t count : {0, 1, 2, 17, 300}) {
    // Whole corners give overlaps that equal a threshold, and some boxes are empty or inside out.
    const Operand boxes = floats({4, count}).filled([=](int64_t at, double x) {
      return std::round(4 * x) + (at < 2 * count ? 0 : 6);
    });
    for (const double threshold : {0.0, 1.0 / 3, 0.5}) {
      cases.push_back({.name = text_of({count}) + " at " + std::to_string(threshold),
                       .inputs = {boxes},
                       .output = floats({count}),
                       .reals = {threshold}});
    }
  }
  cases.push_back({.name = "awkward",
                   .inputs = {awkward_floats({4, 37})},
                   .output = floats({37}),
                   .reals = {0.1}});
  return cases;
}

}  // namespace rushlight::test
