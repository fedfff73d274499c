// The quantizer's arithmetic, held to closed forms.
#include <cmath>
#include <random>

#include <gtest/gtest.h>

#include "compiler/quantize/observer.h"
#include "compiler/quantize/rounding.h"

namespace rushlight {
namespace {

std::vector<float> gaussian(size_t count) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

std::optional<Affine> qparams_of(std::initializer_list<std::vector<float>> samples, bool clips) {
  Observer observer;
  for (const std::vector<float>& sample : samples) observer.add(sample);
  return observer.qparams(clips);
}

TEST(Observer, MinMaxSpansTheExtremesAndZero) {
  EXPECT_EQ(qparams_of({{1, 2}, {255}}, false), (Affine{1, -128}));
  EXPECT_EQ(qparams_of({{-255, -3}}, false), (Affine{1, 127}));
}

// The best uniform 8-bit quantizer of a Gaussian has steps of 0.0308 deviations.
TEST(Observer, TheHistogramFindsTheBestScaleForAGaussian) {
  const Affine steps = qparams_of({gaussian(2'000'000)}, true).value();
  EXPECT_NEAR(steps.scale, 0.0308, 0.001);
  EXPECT_NEAR(steps.zero_point, 0, 3);
}

TEST(Observer, TheOrderOfSamplesDoesNotMatter) {
  const std::vector<float> small = gaussian(10'000);
  const std::vector<float> large = {40, -0.001F};
  EXPECT_EQ(qparams_of({small, large}, true), qparams_of({large, small}, true));
}

TEST(Observer, MasksAndInfinitiesGiveNoParameters) {
  EXPECT_FALSE(qparams_of({{1, -2}, {-10'000}}, true));
  EXPECT_FALSE(qparams_of({{1, INFINITY}}, false));
  EXPECT_FALSE(qparams_of({{NAN}, {1}}, true));
  EXPECT_TRUE(qparams_of({{300, 4'000, 60'000}}, true));
}

TEST(Observer, ExtremeMagnitudesGiveUsableScales) {
  for (const float value : {0.0F, 1e-44F, -3e38F, 3e38F}) {
    const Affine steps = qparams_of({{value}}, true).value();
    EXPECT_TRUE(std::isfinite(steps.scale) && std::isfinite(1 / steps.scale)) << value;
  }
}

TEST(Rounding, ValuesOnAGridGetItsScale) {
  EXPECT_FLOAT_EQ(best_4_bit_scale(std::vector<float>{-4, 3.5, 0.5, -1.5, 1}), 0.5F);
  EXPECT_FLOAT_EQ(best_4_bit_scale(std::vector<float>{4, -3.5, 0.5, -1.5, 1}), -0.5F);
  EXPECT_EQ(best_4_bit_scale(std::vector<float>{0, 0, 0}), 0);
}

TEST(Rounding, TiesGoToEvenAndTheEndsSaturate) {
  const std::vector<float> values = {1, 3, -5, 100, -100};
  std::vector<int8_t> steps(values.size());
  round_to_integers(values, 2, -8, 7, steps.data());
  EXPECT_EQ(steps, (std::vector<int8_t>{0, 2, -2, 7, -8}));
}

TEST(Rounding, ErrorsCancelInEachRunAndInTheWhole) {
  const std::vector<float> values = {1.4F, 2.45F, 3.3F, 0.1F, 0.3F, 0, 127, 5.2F, 6.15F};
  std::vector<int8_t> steps(values.size());
  round_to_integers(values, 1, -127, 127, steps.data());
  balance_errors(values, 1, 3, steps.data());
  EXPECT_EQ(steps, (std::vector<int8_t>{1, 3, 3, 0, 1, 0, 127, 5, 6}));
}

}  // namespace
}  // namespace rushlight
