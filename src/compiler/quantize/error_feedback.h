// Rounds a layer's weights for the least error in its results, where rounding each to its nearest
// level gives the least in the weights themselves. The inputs of a layer are correlated, so the
// error of one weight can be taken back by those that are rounded after it.
//
// This is GPTQ, with the largest inputs first, in the form that needs one Cholesky factorization
// and no inverse (Babai's nearest plane).
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace rushlight {

/// The values that weights may take: an integer from `low` to `high` times the scale of its group.
struct WeightGrid {
  int low;
  int high;
  /// Each row is cut into groups of this many weights, of which the last may be short.
  int64_t group_size;
  /// For each row and group. A scale of zero gives zeros.
  std::span<const float> scales;
};

/// A run of a layer's inputs, with a square matrix over them in column-major order.
struct InputBlock {
  int64_t first;
  int64_t size;
  std::vector<float> matrix;
};

/// How each weight's error is passed on to others in its row.
class ErrorFeedback {
 public:
  /// Rounds a row-major matrix, whose rows are divided evenly among the layer's groups.
  void round(std::span<const float> weights, const WeightGrid& grid, int8_t* integers) const;
  /// In proportion to the mean square of what these rows of a layer with one group give.
  double energy_of(std::span<const float> rows) const;
  int64_t groups() const { return groups_; }

 private:
  friend class InputMoments;
  struct Factor {
    /// Below the diagonal, the share of the row's error that the column takes back.
    InputBlock shares;
    /// The input at each position of that matrix, counted from the block's first.
    std::vector<int> order;
    /// At each position, what a squared error costs that no other column takes back.
    std::vector<float> costs;
  };

  ErrorFeedback(int64_t groups, int64_t width) : groups_(groups), width_(width) {}
  void round(const Factor& factor, std::span<const float> weights, int64_t first_row,
             int64_t row_count, const WeightGrid& grid, int8_t* integers) const;

  int64_t groups_;
  int64_t width_;
  std::vector<Factor> factors_;
};

/// Errors pass only within blocks of inputs. Larger ones gain little, and the time to round a
/// weight grows with their size.
inline constexpr int64_t kMaxFeedbackBlock = 1024;

/// Sums the products of each pair of inputs that one output of a layer reads.
class InputMoments {
 public:
  /// Each of the layer's `groups` reads `width` inputs of its own. All three must be positive.
  InputMoments(int64_t groups, int64_t width, int64_t block_size = kMaxFeedbackBlock);

  /// How many floats it takes, and its feedback.
  int64_t size() const { return groups_ * width_ * blocks_[0].size; }
  /// More rows than this would hardly change the result.
  int64_t useful_rows() const;
  /// Room for the inputs of all groups at one position. The caller fills it before the next call.
  std::span<float> next_row();

  /// None if a row was not finite, or if there were too few to tell correlation from chance.
  std::optional<ErrorFeedback> feedback() &&;

 private:
  void add_pending();

  int64_t groups_;
  int64_t width_;
  std::vector<InputBlock> blocks_;  // Only the lower triangles are kept.
  std::vector<float> pending_;
  int64_t rows_ = 0;
};

}  // namespace rushlight
