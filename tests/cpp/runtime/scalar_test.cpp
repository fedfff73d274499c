#include "base/scalar.h"

#include <cmath>

#include <gtest/gtest.h>

#include "base/half.h"

namespace rushlight {
namespace {

TEST(Half, DecodesTheLandmarksOfBinary16) {
  EXPECT_EQ(f16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(f16_to_float(0x0400), 0x1p-14F);
  EXPECT_EQ(f16_to_float(0x3C01), 1 + 0x1p-10F);
  EXPECT_EQ(f16_to_float(0xFBFF), -65504);
  EXPECT_EQ(f16_to_float(0x7C00), INFINITY);
  EXPECT_TRUE(std::isnan(f16_to_float(float_to_f16(NAN))));
  EXPECT_EQ(float_to_f16(65519.0F), 0x7BFF);
  EXPECT_EQ(float_to_f16(65520.0F), 0x7C00);
}

// Between each two neighbours, up to the largest finite value.
void expect_nearest_even(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t largest) {
  for (uint16_t low = 0; low < largest; ++low) {
    const auto high = static_cast<uint16_t>(low + 1);
    const float middle = widen(low) + (widen(high) - widen(low)) / 2;
    ASSERT_EQ(narrow(-widen(low)), low | 0x8000);
    ASSERT_EQ(narrow(std::nextafter(middle, 0.0F)), low);
    ASSERT_EQ(narrow(middle), low % 2 == 0 ? low : high);
    ASSERT_EQ(narrow(std::nextafter(middle, INFINITY)), high);
  }
}

TEST(Half, RoundsToNearestAndTiesToEven) {
  expect_nearest_even(f16_to_float, float_to_f16, 0x7BFF);
  expect_nearest_even(bf16_to_float, float_to_bf16, 0x7F7F);
}

TEST(Convert, TruncatesWrapsAndRoundsOnce) {
  EXPECT_EQ(convert(Scalar::of_real(-2.9), DType::kF32, DType::kI32).integer(), -2);
  EXPECT_EQ(convert(Scalar::of_real(0.25), DType::kF32, DType::kBool).integer(), 1);
  EXPECT_EQ(convert(Scalar::of_integer(200), DType::kI64, DType::kI8).integer(), -56);
  EXPECT_EQ(convert(Scalar::of_integer(256), DType::kI64, DType::kBool).integer(), 1);
  // By way of double, this would land on the tie and round down.
  const int64_t just_past_a_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(convert(Scalar::of_integer(just_past_a_tie), DType::kI64, DType::kF32).real(),
            0x1p60 + 0x1p37);
}

}  // namespace
}  // namespace rushlight
