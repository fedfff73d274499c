// Rounding by a layer's output error, against rounding each weight to its nearest level.
#include "compiler/quantize/error_feedback.h"

#include <algorithm>
#include <cmath>
#include <random>

#include <gtest/gtest.h>

namespace rushlight {
namespace {

// More rows and columns than are rounded at once, with tails.
constexpr int64_t kRows = 600;
constexpr int64_t kWidth = 75;
constexpr int64_t kScaleGroup = 32;
constexpr int64_t kScalesInRow = 3;

class ErrorFeedbackTest : public ::testing::Test {
 protected:
  ErrorFeedbackTest() {
    for (size_t i = 0; i < scales_.size(); ++i)
      scales_[i] = 0.5F + 0.25F * static_cast<float>(i % 2);
    for (float& weight : weights_) weight = normal();
  }

  float normal() { return normal_(random_); }

  // The inputs of each group have one factor in common, with a pattern of signs of its own.
  void fill(std::span<float> row, float common) {
    for (int64_t group = 0; group * kWidth < std::ssize(row); ++group) {
      const float factor = common * normal();
      for (int64_t i = 0; i < kWidth; ++i)
        row[group * kWidth + i] = normal() + (i % (group + 2) == 0 ? factor : -factor);
    }
  }

  InputMoments moments_of(int64_t rows, int64_t groups, int64_t block_size, float common) {
    InputMoments moments(groups, kWidth, block_size);
    for (int64_t i = 0; i < rows; ++i) fill(moments.next_row(), common);
    return moments;
  }

  std::vector<int8_t> rounded(InputMoments moments) const {
    std::vector<int8_t> integers(weights_.size());
    const std::optional<ErrorFeedback> feedback = std::move(moments).feedback();
    if (feedback) feedback->round(weights_, {-8, 7, kScaleGroup, scales_}, integers.data());
    EXPECT_TRUE(feedback);
    return integers;
  }

  float scale_at(int64_t i) const {
    return scales_[i / kWidth * kScalesInRow + i % kWidth / kScaleGroup];
  }

  std::vector<int8_t> nearest() const {
    std::vector<int8_t> integers(weights_.size());
    for (int64_t i = 0; i < std::ssize(weights_); ++i)
      integers[i] =
          static_cast<int8_t>(std::clamp(std::rint(weights_[i] / scale_at(i)), -8.F, 7.F));
    return integers;
  }

  // The mean squared error of the outputs, on new inputs.
  double output_error(const std::vector<int8_t>& integers, int64_t groups, float common) {
    constexpr int kInputs = 100;
    std::vector<float> x(groups * kWidth);
    double total = 0;
    for (int input = 0; input < kInputs; ++input) {
      fill(x, common);
      for (int64_t row = 0; row < kRows; ++row) {
        double error = 0;
        for (int64_t column = 0; column < kWidth; ++column) {
          const int64_t i = row * kWidth + column;
          error += (weights_[i] - static_cast<float>(integers[i]) * scale_at(i)) *
                   x[row / (kRows / groups) * kWidth + column];
        }
        total += error * error;
      }
    }
    return total / (kInputs * kRows);
  }

  std::mt19937 random_{1};
  std::normal_distribution<float> normal_;
  std::vector<float> weights_ = std::vector<float>(kRows * kWidth);
  std::vector<float> scales_ = std::vector<float>(kRows * kScalesInRow);
};

// The common factor has 16 times the variance of the rest, so without it a seventeenth is left.
TEST_F(ErrorFeedbackTest, TakesBackMostOfTheErrorOnCorrelatedInputs) {
  for (const int64_t groups : {1, 2}) {
    for (const int64_t block_size : {1024, 40}) {
      const std::vector<int8_t> integers = rounded(moments_of(1000, groups, block_size, 4));
      EXPECT_LT(output_error(integers, groups, 4), 0.2 * output_error(nearest(), groups, 4))
          << groups << " groups, in blocks of " << block_size;
    }
  }
}

TEST_F(ErrorFeedbackTest, ChanceCorrelationCostsLittle) {
  EXPECT_LT(output_error(rounded(moments_of(4 * kWidth, 1, 1024, 0)), 1, 0),
            1.2 * output_error(nearest(), 1, 0));
}

TEST_F(ErrorFeedbackTest, InputsThatNeverMeetGiveTheNearestLevels) {
  for (const float size : {0.F, 3.F}) {
    InputMoments moments(1, kWidth, 1024);
    for (int64_t i = 0; i < kWidth; ++i) {
      const std::span<float> row = moments.next_row();
      std::ranges::fill(row, 0);
      row[i] = size;
    }
    EXPECT_EQ(rounded(std::move(moments)), nearest());
  }
}

TEST_F(ErrorFeedbackTest, LevelsStayInRangeAndAScaleOfZeroGivesZeros) {
  std::ranges::fill(scales_, 0.01F);
  scales_[0] = 0;
  const std::vector<int8_t> integers = rounded(moments_of(1000, 1, 1024, 4));
  EXPECT_EQ(std::ranges::min(integers), -8);
  EXPECT_EQ(std::ranges::max(integers), 7);
  EXPECT_EQ(std::ranges::count(std::span(integers).first(kScaleGroup), 0), kScaleGroup);
}

TEST_F(ErrorFeedbackTest, NeedsAsManyRowsAsInputs) {
  EXPECT_FALSE(moments_of(0, 1, 1024, 1).feedback());
  EXPECT_FALSE(moments_of(kWidth - 1, 1, 40, 1).feedback());
  EXPECT_TRUE(moments_of(kWidth, 1, 1024, 1).feedback());
}

TEST_F(ErrorFeedbackTest, RefusesRowsWhoseSquaresAreNotFinite) {
  for (const float value : {NAN, INFINITY, 1e30F}) {
    InputMoments moments = moments_of(1000, 2, 40, 1);
    const std::span<float> row = moments.next_row();
    fill(row, 1);
    row.back() = value;
    EXPECT_FALSE(std::move(moments).feedback()) << value;
  }
}

TEST_F(ErrorFeedbackTest, EnergyFollowsTheOutputsMeanSquare) {
  const ErrorFeedback feedback = moments_of(20'000, 1, 1024, 1).feedback().value();
  const std::vector<int8_t> levels = nearest();
  std::vector<float> errors = weights_;
  for (int64_t i = 0; i < std::ssize(errors); ++i)
    errors[i] -= static_cast<float>(levels[i]) * scale_at(i);
  double noise = 0, signal = 0;
  for (int i = 0; i < 30; ++i) {
    noise += output_error(levels, 1, 1);
    signal += output_error(std::vector<int8_t>(levels.size()), 1, 1);
  }
  const double measured = noise / signal;
  EXPECT_NEAR(feedback.energy_of(errors) / feedback.energy_of(weights_) / measured, 1, 0.15);
}

}  // namespace
}  // namespace rushlight
