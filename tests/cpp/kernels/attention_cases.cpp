#include <cfloat>
#include <cmath>

#include "kernels/cases.h"

namespace rushlight::test {
namespace {

struct Sizes {
  int64_t batch, heads, key_heads, queries, keys, depth, value_depth;
  DType cache = DType::kF32;
};

// Heads lie side by side within each token, as in a merged projection.
Case attention(const Sizes& n, int64_t causal = 0, int64_t offset = 0, int64_t valid = INT64_MAX,
               double scale = 0.25) {
  const Storage tokens = {.order = {0, 2, 1, 3}, .gap = 1};
  const Shape q = {n.batch, n.heads, n.queries, n.depth};
  const Shape k = {n.batch, n.key_heads, n.keys, n.depth};
  const Shape v = {n.batch, n.key_heads, n.keys, n.value_depth};
  // An error in a score is a relative error in its weight, and the values are at most 1.
  const double error = sum_of(n.depth).absolute * std::abs(scale) + sum_of(16).absolute;
  return {text_of(q) + " over " + text_of(v) + " with " + text_of({causal, offset, valid}) +
              " in " + std::string(name_of(n.cache)),
          {floats(q, tokens), Operand(n.cache, k, tokens), Operand(n.cache, v)},
          floats({n.batch, n.heads, n.queries, n.value_depth}, tokens),
          {causal, offset, valid},
          {error, 0},
          {},
          {scale, n.queries % 2 == 0 ? 0 : NAN}};
}

void add_masked(Cases& cases, const Sizes& n) {
  const Shape shape = {n.batch, n.heads, n.queries, n.keys};
  const auto add = [&](const char* name, const Operand& mask, int64_t causal = 0) {
    Case& test = cases.emplace_back(attention(n, causal, n.keys - n.queries));
    test.name += std::string(", mask: ") + name;
    test.inputs.push_back(mask.broadcast(shape));
  };
  // The first query sees nothing, and the others only the last few keys.
  const auto hiding = [&](double hidden) {
    return
        [=](int64_t i, double old) { return i < n.keys || i % n.keys < n.keys - 5 ? hidden : old; };
  };
  add("bool", Operand(DType::kBool, shape));
  add("bool, causal", Operand(DType::kBool, shape, {.order = {0, 1, 3, 2}}), 1);
  add("padding", Operand(DType::kBool, {n.batch, 1, 1, n.keys}));
  add("padding, repeated",
      Operand(DType::kBool, {n.batch, 1, n.queries, n.keys}).filled([=](int64_t i, double) {
        const int64_t key = i % n.keys;
        return key != 2 && key < n.keys - 7 * (1 + i / (n.queries * n.keys)) ? 1 : 0;
      }));
  add("additive padding", floats({n.batch, 1, 1, n.keys}));
  add("additive, by head", floats({1, n.heads, 1, n.keys}));
  add("sliding window",
      Operand(DType::kBool, {1, 1, n.queries, n.keys}).filled([=](int64_t i, double) {
        return std::abs(i % n.keys - i / n.keys * n.keys / n.queries) < 4 ? 1 : 0;
      }));
  add("whole queries", Operand(DType::kBool, {1, n.heads, n.queries, 1}));
  add("additive", floats({1, n.heads, n.queries, n.keys}, with_gaps()));
  add("flipped", floats(shape).flipped(3));
  add("false", Operand(DType::kBool, shape).filled(hiding(0)));
  add("unfilled cache", Operand(DType::kBool, shape).filled([=](int64_t i, double old) {
    return i % n.keys > n.keys / 3 ? 0 : old;
  }));
  add("-infinity", floats(shape).filled(hiding(-INFINITY)));
  add("lowest", floats(shape).filled(hiding(-FLT_MAX)));
  add("not finite", floats(shape).with_specials({1, 2 * n.keys - 1, 2 * n.keys}));
}

// Both factors of a product are off by up to 2^-9, and those errors add up as a random walk. A
// weight's error is relative, and the values are at most 1.
void add_rounded(Cases& cases, Case test) {
  const auto depth = static_cast<double>(test.inputs[0].view().sizes[3]);
  test.name += ", may round";
  test.integers.push_back(1);
  test.tolerance.absolute += 0x1p-8 * (1 + std::sqrt(depth) * test.reals[0]);
  cases.push_back(std::move(test));
}

}  // namespace

Cases int8_attention_cases() {
  Cases cases;
  for (Sizes n : std::vector<Sizes>{{2, 3, 3, 1, 270, 20, 33},
                                    {1, 14, 2, 1, 530, 64, 80},
                                    {1, 8, 2, 5, 37, 16, 16},
                                    {2, 4, 2, 29, 131, 17, 70}}) {
    n.cache = DType::kI8;
    const size_t first = cases.size();
    cases.push_back(attention(n, 1, n.keys - n.queries, n.keys - 2));
    if (n.keys < 200) add_masked(cases, n);
    for (size_t i = first; i < cases.size(); ++i) {
      const auto scales = [&](const Storage& storage) {
        return floats({n.batch, n.key_heads, n.keys, 1}, storage).filled([](int64_t, double old) {
          return old / 101;
        });
      };
      cases[i].inputs.insert(cases[i].inputs.begin() + 3, {scales({}), scales(with_gaps())});
    }
  }
  return cases;
}

Cases attention_cases() {
  Cases cases;
  for (const Sizes& sizes : std::vector<Sizes>{{1, 1, 1, 1, 1, 1, 1},
                                               {2, 3, 3, 1, 270, 20, 33},
                                               {1, 8, 2, 1, 37, 16, 16},
                                               {1, 2, 2, 3, 9, 7, 5},
                                               {1, 14, 2, 1, 530, 64, 80},
                                               {1, 6, 2, 1, 300, 70, 67, DType::kF16},
                                               {2, 4, 2, 9, 270, 20, 33, DType::kF16},
                                               {2, 4, 2, 29, 31, 17, 70},
                                               {1, 1, 1, 7, 530, 8, 8},
                                               {1, 2, 1, 5, 0, 4, 4},
                                               {1, 1, 1, 5, 6, 0, 4}}) {
    cases.push_back(attention(sizes));
    cases.push_back(attention(sizes, 1));
    cases.push_back(attention(sizes, 1, -2));
    cases.push_back(attention(sizes, 1, sizes.keys - sizes.queries, sizes.keys - 2));
    cases.push_back(attention(sizes, 0, 0, sizes.keys / 2, -30));
  }
  cases.push_back(attention({1, 1, 1, 400, 400, 4, 4}, 1));
  add_masked(cases, {2, 2, 1, 9, 21, 8, 8});
  add_masked(cases, {1, 3, 3, 1, 262, 8, 8});
  add_masked(cases, {1, 1, 1, 5, 262, 8, 8});
  add_masked(cases, {1, 1, 1, 53, 140, 3, 3});
  // Tiles of each width and height, and enough of them for the keys to be copied.
  for (const int64_t queries : {7, 20, 40, 100})
    cases.push_back(attention({1, 3, 1, queries, 12, 36, 20}));
  add_rounded(cases, attention({2, 4, 2, 29, 131, 17, 36}, 1, 102));
  add_rounded(cases, attention({1, 1, 1, 40, 12, 40, 9, DType::kF16}));
  // Keys and values that are masked may be of any size.
  Case huge = attention({1, 2, 1, 30, 140, 16, 16});
  const auto is_hidden = [](int64_t key) { return key % 140 % 9 == 4; };
  for (const int operand : {1, 2}) {
    huge.inputs[operand] = huge.inputs[operand].filled(
        [&](int64_t i, double old) { return is_hidden(i / 16) ? old * 1e12 : old; });
  }
  huge.inputs.push_back(Operand(DType::kBool, {1, 2, 30, 140}).filled([&](int64_t i, double) {
    return is_hidden(i) ? 0 : 1;
  }));
  huge.name += ", huge where masked";
  add_rounded(cases, huge);
  // One channel of the queries dwarfs the others, and meets zeros in the keys.
  Case outlier = attention({1, 2, 1, 30, 140, 16, 16});
  outlier.inputs[0] =
      outlier.inputs[0].filled([](int64_t i, double old) { return i % 16 == 0 ? 1e5 : 3 * old; });
  outlier.inputs[1] =
      outlier.inputs[1].filled([](int64_t i, double old) { return i % 16 == 0 ? 0 : old; });
  outlier.name += ", with an outlier";
  add_rounded(cases, outlier);
  add_rounded(cases, attention({1, 2, 2, 9, 300, 128, 64, DType::kF16}));
  // What is not finite in a key or value must reach only the queries that see it.
  for (const int64_t queries : {2, 12}) {
    for (const int operand : {0, 1, 2}) {
      Case& test = cases.emplace_back(attention({1, 1, 1, queries, 14, 6, 6}, 1, 12 - queries, 12));
      test.name += ", not finite in input " + std::to_string(operand);
      test.inputs[operand].with_specials(operand == 0 ? Shape{7} : Shape{67, 44, 57, 80});
      add_rounded(cases, test);
    }
  }
  return cases;
}

}  // namespace rushlight::test
