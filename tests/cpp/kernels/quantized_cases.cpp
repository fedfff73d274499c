// The kernels that make int8 from floats or floats from quantized weights, and lookups.
#include <cfloat>
#include <cmath>

#include "base/arithmetic.h"
#include "format/panels.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

struct Scheme {
  Layout layout;
  int64_t group_size;  // 0 for one group.
  DType scale_type;
};

constexpr Scheme kSchemes[] = {{Layout::kDotPanels, 0, DType::kF32},
                               {Layout::kDotPanels, 8, DType::kF16},
                               {Layout::kNibblePanels, 0, DType::kF16},
                               {Layout::kNibblePanels, 24, DType::kF32},
                               {Layout::kNibblePanels, 32, DType::kF16}};

// Every value of so many bits, in no order that a layout could share.
Operand every_integer(const Shape& shape, const Storage& storage = {}, int bits = 8) {
  return Operand(DType::kI8, shape, storage).filled([=](int64_t at, double old) {
    return floor_mod(at * 37 + static_cast<int64_t>(old), 1 << bits) - (1 << (bits - 1));
  });
}

// A matrix that stands for numbers in [-1, 1].
struct Quantized {
  Quantized(int64_t rows, int64_t depth, const Scheme& scheme)
      : bits(has_nibbles(scheme.layout) ? 4 : 8),
        group_size(scheme.group_size == 0 ? std::max<int64_t>(depth, 1) : scheme.group_size),
        values(every_integer({rows, depth}, with_gaps(), bits)),
        scales(scheme.scale_type, {rows, ceil_div(depth, group_size)}, with_gaps()),
        name(text_of({rows, depth}) + " of " + std::to_string(bits) + " bits in groups of " +
             std::to_string(group_size)) {
    scales.filled([&](int64_t, double old) { return old / (1 << (bits - 1)); });
    if (scheme.layout != Layout::kStrided) values = values.packed(scheme.layout);
  }

  int bits;
  int64_t group_size;
  Operand values;
  Operand scales;
  std::string name;
};

Case linear(const Shape& x, int64_t columns, const Scheme& scheme) {
  const Quantized weight(columns, x.back(), scheme);
  Shape out = x;
  out.back() = columns;
  return {text_of(x) + " by " + weight.name,
          {floats(x, with_gaps()), weight.values, floats({columns}),
           weight.scales.packed(Layout::kPanels)},
          floats(out, with_gaps()),
          {weight.group_size},
          sum_of(x.back())};
}

}  // namespace

Cases dequantizing_linear_cases() {
  Cases cases;
  for (const Scheme& scheme : kSchemes) {
    for (int64_t rows = 1; rows <= 10; ++rows) {
      cases.push_back(linear({rows, 60 + rows}, 9 * rows + 1, scheme));
    }
    for (const int64_t rows : {1, 9}) {
      cases.push_back(linear({rows, 0}, 19, scheme));
      cases.push_back(linear({rows, 3}, 16, scheme));
      cases.push_back(linear({rows, 1101}, rows == 1 ? 130 : 21, scheme));
      Case& special = cases.emplace_back(linear({3, rows, 45}, 20, scheme));
      special.inputs[0].with_specials({7, 45 * rows + 44, 90 * rows});
      Case& large = cases.emplace_back(linear({rows, 45}, 20, scheme));
      large.inputs[0].filled([](int64_t, double old) { return old * 1e33; });
      large.tolerance.absolute *= 1e33;
    }
  }
  cases.push_back(linear({310, 40}, 70, kSchemes[4]));
  add_with_epilogues(cases, linear({2, 70}, 83, kSchemes[4]), 1, {});
  add_with_epilogues(cases, linear({9, 13}, 21, kSchemes[0]), 1, with_gaps());
  return cases;
}

Cases grouped_dequantizing_linear_cases() {
  Cases cases;
  for (const Scheme& scheme : {kSchemes[0], kSchemes[4]}) {
    add_mixtures(cases, [&](int64_t rows, int64_t depth, int64_t columns) {
      return linear({rows, depth}, columns, scheme);
    });
  }
  return cases;
}

Cases dequantizing_take_cases() {
  Cases cases;
  const auto add = [&](const Quantized& table, const Operand& scales,
                       const std::vector<double>& positions, int64_t wraps) -> Case& {
    const auto count = std::ssize(positions);
    return cases.emplace_back(
        Case{table.name,
             {table.values, scales, Operand(DType::kI64, {count}, {.step = 2}).filled(positions)},
             floats({count, table.values.view().sizes[1]}, with_gaps()),
             {table.group_size, wraps}});
  };
  for (Scheme scheme : kSchemes) {
    for (const Layout layout : {scheme.layout, Layout::kPanels, Layout::kStrided}) {
      scheme.layout = layout;
      for (const int64_t depth : {3, 64, 77}) {
        const Quantized table(37, depth, scheme);
        for (const Operand& scales : {table.scales, table.scales.packed(Layout::kPanels)}) {
          add(table, scales, {0, 36, 15, 16, -1, -37, 15}, 1);
        }
      }
    }
  }
  const Quantized table(4, 2100, kSchemes[4]);
  add(table, table.scales, {3, 2, 1, 0}, 0);
  const Quantized scaled(37, 301, {Layout::kScaledNibblePanels, 0, DType::kF32});
  add(scaled, scaled.scales, {0, 1, 36, 17}, 0);
  add(table, table.scales, {1, 4, 5}, 1).fails = true;
  add(table, table.scales, {1, -5}, 1).fails = true;
  add(table, table.scales, {-1}, 0).fails = true;
  return cases;
}

Cases lookup_cases() {
  Cases cases;
  const Operand table = every_integer({256});
  const auto add = [&](const Operand& x, const Storage& to) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    x.filled([](int64_t at, double) { return at * 37 % 256 - 128; });
    cases.push_back({text_of(shape), {x, table}, {DType::kI8, shape, to}});
    cases.push_back({text_of(shape) + ", in place", {table}, x});
    cases.back().is_in_place = true;
  };
  for (const int64_t count : {1, 15, 16, 63, 64, 97, 30'001}) add({DType::kI8, {count}}, {});
  add({DType::kI8, {}}, {});
  add({DType::kI8, {3, 5, 70}, with_gaps()}, {.gap = 1});
  add({DType::kI8, {2, 70, 3, 5}, channels_last()}, {});
  add(Operand(DType::kI8, {4, 70}).flipped(1), {.step = 2});
  return cases;
}

Cases quantize_rows_cases() {
  Cases cases;
  const auto add = [&](const std::string& name, const Operand& x) {
    const Shape shape(x.view().shape().begin(), x.view().shape().end());
    Shape rows = shape;
    rows.back() = 1;
    cases.push_back({name + text_of(shape), {x}, {DType::kI8, shape, with_gaps()}});
    cases.back().further_outputs = {floats(rows), floats(rows, with_gaps())};
  };
  const auto add_rotated = [&](const std::string& name, const Operand& x) {
    add(name + " rotated", x);
    const auto small = [](int64_t, double old) { return old / 64; };
    cases.back().inputs.push_back(floats({x.view().shape().back()}).filled(small));
  };
  for (const int64_t count : {0, 1, 7, 16, 45, 64, 131})
    add("random", floats({2, 3, count}, with_gaps()));
  add("long", floats({5001}));
  add("many", floats({200, 90}).flipped(0));
  add("positive", floats({3, 45}).filled([](int64_t, double old) { return old + 2; }));
  add("negative", floats({3, 45}).filled([](int64_t, double old) { return old - 2; }));
  add("ties", floats({511}).filled([](int64_t at, double) { return at / 2.0 - 100; }));
  add("zeros", floats({2, 45}).filled({0, -0.0}));
  add("tiny", floats({2, 45}).filled([](int64_t, double old) { return old * 1e-39; }));
  add("huge", floats({2, 45}).filled({FLT_MAX, 1, -FLT_MAX, 3e37}));
  for (const int64_t count : {45, 64, 131})
    add_rotated("random", floats({2, 3, count}, with_gaps()));
  add_rotated("many", floats({200, 192}).flipped(0));
  add_rotated("huge", floats({2, 68}).filled({FLT_MAX, 1, -FLT_MAX, 3e37}));
  // Each row has its odd one out in another place.
  for (const double odd : std::vector<double>{9, -9, NAN, INFINITY, -INFINITY}) {
    add(std::to_string(odd),
        floats({85, 85}).filled([=](int64_t at, double old) { return at % 86 == 0 ? odd : old; }));
    if (std::isfinite(odd)) continue;
    add_rotated(std::to_string(odd), floats({84, 84}).filled([=](int64_t at, double old) {
      return at % 85 == 0 ? odd : old;
    }));
  }
  return cases;
}

}  // namespace rushlight::test
