// Kernels that only move elements.
#include <cmath>
#include <functional>
#include <numeric>

#include "format/attributes.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

constexpr DType kWidths[] = {DType::kU8, DType::kBF16, DType::kF32, DType::kI32, DType::kF64};

// Positions from `low` up to `high`, with repeats.
Operand positions(const Shape& shape, int64_t low, int64_t high, const Storage& storage = {}) {
  return Operand(DType::kI64, shape, storage).filled([&](int64_t i, double old) {
    return static_cast<double>(low + (i + std::llabs(static_cast<int64_t>(old))) % (high - low));
  });
}

Case failing(Case test) {
  test.fails = true;
  return test;
}

}  // namespace

Cases copy_cases() {
  Cases cases;
  for (const DType dtype : kWidths) {
    const auto add = [&](const std::string& name, const Operand& x, const Storage& to = {}) {
      const Shape shape(x.view().shape().begin(), x.view().shape().end());
      cases.push_back(
          {name + " " + std::string(name_of(dtype)) + text_of(shape), {x}, {dtype, shape, to}});
    };
    add("scalar", {dtype, {}});
    add("dense", {dtype, {3, 5, 41}});
    add("rows", {dtype, {3, 5, 21}, {.gap = 1}}, with_gaps());
    add("heads", {dtype, {2, 3, 5, 16}, {.order = {0, 2, 1, 3}}});
    add("steps", {dtype, {4, 9}, {.step = 3}}, {.step = 2});
    add("flipped", Operand(dtype, {4, 9}).flipped(0).flipped(1));
    add("broadcast", Operand(dtype, {1, 5, 1}).broadcast({3, 5, 20}));
    add("long, flipped", Operand(dtype, {3, 71}, with_gaps()).flipped(1), with_gaps());
    add("every other", {dtype, {3, 48}, {.step = 2}}, with_gaps());
    add("filled", Operand(dtype, {5, 1}).broadcast({5, 71}), with_gaps());
    for (const int64_t channels : {2, 3, 4, 5}) {
      add("planes to pixels", {dtype, {2, channels, 5, 11}}, channels_last());
      add("pixels to planes", {dtype, {2, channels, 5, 11}, channels_last()});
    }
    add("transposed", {dtype, {37, 83}, {.order = {1, 0}}}, with_gaps());
    add("three channels", {dtype, {1, 3, 5, 9}, channels_last()});
    add("to channels last", {dtype, {2, 3, 6, 7}}, channels_last());
    add("from channels last", {dtype, {2, 32, 4, 8}, channels_last(1)});
  }
  // [channels, lines, phases down, pixels, phases across], from a source with channels innermost.
  for (const Shape& shape :
       {Shape{16, 3, 2, 131, 2}, Shape{3, 2, 3, 17, 3}, Shape{70, 2, 1, 19, 8}}) {
    cases.push_back({"depth to space " + text_of(shape),
                     {floats(shape, {.order = {1, 3, 2, 4, 0}, .gap = 1})},
                     floats(shape)});
  }
  cases.push_back({"long rows", {floats({3, 4'099}, with_gaps())}, floats({3, 4'099})});
  cases.push_back({"large", {floats({100'003})}, floats({100'003})});
  cases.push_back(
      {"large, transposed", {floats({310, 330}, {.order = {1, 0}})}, floats({310, 330})});
  cases.push_back(
      {"large, to a few planes", {floats({35, 2'001}, {.order = {1, 0}})}, floats({35, 2'001})});
  return cases;
}

Cases iota_cases() {
  return {{"dense", {}, {DType::kI64, {37}}, {37}},
          {"strided", {}, Operand(DType::kI64, {5}, {.step = 3}).flipped(0), {5}}};
}

Cases take_cases() {
  Cases cases;
  for (const DType dtype : kWidths) {
    for (int64_t dim = 0; dim < 3; ++dim) {
      for (const int64_t count : {1, 11}) {
        Shape shape = {4, 5, 6};
        const Operand x(dtype, shape, with_gaps());
        const Operand index = positions({count}, -shape[dim], shape[dim], {.step = 2});
        shape[dim] = count;
        cases.push_back({text_of(shape), {x, index}, {dtype, shape}, {dim, 1}});
        cases.push_back({text_of(shape) + ", transposed",
                         {x.flipped(2), index},
                         {dtype, shape, {.order = {2, 0, 1}}},
                         {dim, 1}});
      }
    }
  }
  cases.push_back(
      {"panels", {Operand::panels({37, 9}), positions({50}, 0, 37)}, floats({50, 9}), {0, 0}});
  for (const auto& [dtype, layout] : {std::pair{DType::kF16, Layout::kPanels},
                                      {DType::kBF16, Layout::kDotPanels},
                                      {DType::kI8, Layout::kDotPanels}}) {
    for (const int64_t depth : {1, 8, 11}) {
      cases.push_back({"panels of " + std::string(name_of(dtype)),
                       {Operand(dtype, {37, depth}).packed(layout), positions({50}, -37, 37)},
                       {dtype, {50, depth}, with_gaps()},
                       {0, 1}});
    }
  }
  cases.push_back(
      {"large", {floats({20, 300}), positions({90}, 0, 20)}, floats({90, 300}), {0, 0}});
  cases.push_back(
      failing({"beyond", {floats({4, 3}), positions({5}, 4, 9)}, floats({5, 3}), {0, 1}}));
  cases.push_back(
      failing({"before", {floats({4, 3}), positions({2}, -4, -3)}, floats({4, 2}), {1, 1}}));
  cases.push_back(failing({"negative", {floats({4}), positions({2}, -1, 0)}, floats({2}), {0, 0}}));
  cases.push_back(
      failing({"empty", {floats({0, 3}), positions({2}, 0, 1)}, floats({2, 3}), {0, 1}}));
  return cases;
}

Cases gather_cases() {
  Cases cases;
  for (const DType dtype : kWidths) {
    for (int64_t dim = 0; dim < 3; ++dim) {
      const Operand x(dtype, {5, 6, 7}, with_gaps());
      const Shape shape = {4, 6, 3};
      cases.push_back(
          {"any", {x, positions(shape, 0, 5, {.order = {2, 1, 0}})}, {dtype, shape}, {dim}});
      cases.push_back({"broadcast",
                       {x, positions({4, 6, 1}, 0, 5).broadcast(shape)},
                       {dtype, shape, with_gaps()},
                       {dim}});
    }
  }
  cases.push_back(
      {"large", {floats({90, 20}), positions({90, 300}, 0, 20)}, floats({90, 300}), {1}});
  cases.push_back(
      failing({"beyond", {floats({4, 3}), positions({4, 9}, 1, 9)}, floats({4, 9}), {1}}));
  cases.push_back(failing({"negative", {floats({4}), positions({2}, -1, 0)}, floats({2}), {0}}));
  for (const double wrong : {-0x1p63, -1.0, 4.0, 0x1p62}) {
    const Operand late = Operand(DType::kI64, {70}).filled([&](int64_t i, double) {
      return i == 41 ? wrong : static_cast<double>(i % 4);
    });
    cases.push_back(failing({"one among many", {floats({4}), late}, floats({70}), {0}}));
  }
  return cases;
}

Cases nonzero_cases() {
  Cases cases;
  for (const Shape& shape : {Shape{3, 5, 41}, Shape{200}, Shape{70, 2}, Shape{64, 1, 1}}) {
    const int64_t size = std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
    for (const int64_t period : {3, 1, 97}) {
      const int64_t count = (size + period - 1) / period;
      const Operand x(DType::kBool, {size});
      // Any byte but 0 is true.
      for (int64_t i = 0; i < size; ++i)
        x.view().as<uint8_t>()[i] = (size - 1 - i) % period == 0 ? 1 << i % 8 : 0;
      Shape integers = shape;
      integers.insert(integers.begin(), count);
      cases.push_back({text_of(integers),
                       {x},
                       {DType::kI64, {count, std::ssize(shape)}, {.order = {1, 0}, .gap = 1}},
                       integers});
    }
  }
  return cases;
}

Cases scatter_cases() {
  constexpr auto kReplace = static_cast<int64_t>(Combiner::kReplace);
  Cases cases;
  for (const DType dtype : kWidths) {
    for (int64_t dim = 0; dim < 3; ++dim) {
      const Operand target(dtype, {5, 6, 7}, with_gaps());
      const Shape shape = {4, 6, 7};
      const Operand updates(dtype, shape, {.order = {2, 1, 0}});
      cases.push_back({"any", {positions(shape, -5, 5), updates}, target, {dim, kReplace, 1}});
      cases.push_back({"broadcast",
                       {positions({4, 6, 1}, 0, 5).broadcast(shape), {dtype, shape}},
                       target,
                       {dim, kReplace, 0}});
    }
  }
  for (const DType dtype : {DType::kF32, DType::kI64, DType::kBool}) {
    for (const Combiner how :
         {Combiner::kSum, Combiner::kProduct, Combiner::kMax, Combiner::kMin}) {
      for (int64_t dim = 0; dim < 2; ++dim) {
        const Operand updates(dtype, {5, 6}, {.order = {1, 0}});
        cases.push_back({"combining",
                         {positions({5, 6}, -5, 5),
                          dtype == DType::kF32 ? updates.with_specials({3, 8, 20}) : updates},
                         {dtype, {5, 7}, with_gaps()},
                         {dim, static_cast<int64_t>(how), 1}});
      }
      cases.push_back({"combining rows",
                       {positions({9, 1}, -4, 4).broadcast({9, 23}), {dtype, {9, 23}, with_gaps()}},
                       {dtype, {4, 23}, with_gaps()},
                       {0, static_cast<int64_t>(how), 1}});
    }
  }
  const Operand target = floats({3, 4});
  cases.push_back({"empty", {positions({0, 4}, 0, 1), floats({0, 4})}, target, {0, kReplace, 0}});
  cases.push_back(
      failing({"beyond", {positions({2, 4}, 3, 9), floats({2, 4})}, target, {0, kReplace, 1}}));
  cases.push_back(
      failing({"negative", {positions({2, 4}, -1, 0), floats({2, 4})}, target, {1, kReplace, 0}}));
  return cases;
}

}  // namespace rushlight::test
