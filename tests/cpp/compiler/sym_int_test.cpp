#include "compiler/ir/sym_int.h"

#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "support.h"

namespace rushlight {
namespace {

SymInt symbol(const char* name, int64_t least, int64_t most) {
  return SymInt(Symbol{name, {least, most}, least});
}

TEST(SymInt, EqualPolynomialsHaveOneForm) {
  const SymInt a = symbol("a", 1, 9);
  const SymInt b = symbol("b", 1, 9);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(to_string(3 - b * 2 * a + a), "-2*a*b + a + 3");
  EXPECT_EQ(floor_div((a + 1) * (b + 2) * 4, (a + 1) * 2), 2 * b + 4);
}

TEST(SymInt, WhatCannotVaryIsAConstant) {
  const SymInt n = symbol("n", 1, 64);
  EXPECT_EQ((n + 3 - n).value(), 3);
  EXPECT_EQ(floor_div(n, 100).value(), 0);
  EXPECT_EQ(floor_mod(8 * n + 3, 4).value(), 3);
  EXPECT_EQ(less(n, 2 * n).value(), 1);
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(testing::thrown_by([&] { n.value(); }), "expected a constant, found n, which can vary");
}

TEST(SymInt, StridedLayersDoNotNest) {
  SymInt size = symbol("n", 1, INT64_MAX);
  for (int layer = 0; layer < 5; ++layer) size = floor_div(size - 1, 2) + 1;
  EXPECT_EQ(to_string(size), "floordiv(n + 31, 32)");
}

TEST(SymInt, OverflowIsAnError) {
  EXPECT_EQ(testing::thrown_by([] { symbol("n", 1, 9) * INT64_MAX * 2; }),
            "size arithmetic overflows 64 bits");
}

TEST(SymInt, TheDegreeIsLimited) {
  const SymInt power = product(Shape(60, symbol("n", 1, 9)));
  EXPECT_EQ(testing::thrown_by([&] { power* power; }),
            "a size expression is a product of more than 64 sizes");
}

// An expression, beside its value as plain arithmetic gives it.
struct Example {
  SymInt expression;
  int64_t value;
};

Example random_example(std::mt19937& random, const std::vector<Example>& leaves, int depth) {
  if (depth == 0 || random() % 6 == 0) {
    const int64_t number = static_cast<int64_t>(random() % 13) - 4;
    return random() % 3 == 0 ? Example{number, number} : leaves[random() % leaves.size()];
  }
  const auto [a, x] = random_example(random, leaves, depth - 1);
  const auto [b, y] = random_example(random, leaves, depth - 1);
  const auto quotient =
      y == 0 ? 0
             : static_cast<int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
  switch (random() % (y == 0 ? 7 : 11)) {
    case 0: return {a + b, x + y};
    case 1: return {a - b, x - y};
    case 2: return {a * b, x * y};
    case 3: return {min(a, b), std::min(x, y)};
    case 4: return {max(a, b), std::max(x, y)};
    case 5: return {equal(a, b), x == y};
    case 6: return {less(a, b), x < y};
    case 7: return {floor_mod(a, b), x - quotient * y};
    default: return {floor_div(a, b), quotient};
  }
}

TEST(SymInt, SimplifyingKeepsTheValueAndRangesHoldIt) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 20'000; ++trial) {
    const auto pick = [&](int least, int most) {
      return std::uniform_int_distribution(least, most)(random);
    };
    const std::vector<Example> leaves = {{symbol("a", 0, 7), pick(0, 7)},
                                         {symbol("b", 1, INT64_MAX), pick(1, 9)},
                                         {symbol("c", INT64_MIN, INT64_MAX), pick(-9, 9)}};
    const auto [expression, value] = random_example(random, leaves, 4);
    const SymInt evaluated = substitute(
        expression, [&](const Symbol& s) { return SymInt(leaves[s.name[0] - 'a'].value); });
    ASSERT_EQ(evaluated.value(), value) << to_string(expression);
    ASSERT_LE(expression.range().min, value) << to_string(expression);
    ASSERT_GE(expression.range().max, value) << to_string(expression);
  }
}

}  // namespace
}  // namespace rushlight
