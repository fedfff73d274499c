// Compare tensors with their exact values, over any number of samples. Both are row-major floats.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>

#include "rushlight/tensor.h"

namespace rushlight {

/// Lines of scores, of which only the differences mean anything.
struct Scores {
  int dim;
  bool are_log_probabilities = false;
};

class NoiseMeter {
 public:
  /// The mean of each line of `scores` is not signal.
  explicit NoiseMeter(std::optional<Scores> scores) : scores_(scores) {}

  void add(const TensorView& exact, const TensorView& found);
  /// The ratio of signal to noise.
  double decibels() const;

 private:
  void add_line(const TensorView& exact, const TensorView& found, int64_t first, int64_t step,
                int64_t count);

  std::optional<Scores> scores_;
  double signal_ = 0;
  double largest_ = 0;
  double huge_signal_ = 0;
  double smallest_huge_ = INFINITY;
  double noise_ = 0;
};

/// For logits along the last dimension.
class DivergenceMeter {
 public:
  void add(const TensorView& exact, const TensorView& found);
  /// The mean over rows of the KL divergence of the found distribution from the exact one.
  double nats() const {
    return rows_ == 0 ? 0 : std::isnan(total_) ? INFINITY : std::max(total_, 0.0) / rows_;
  }
  /// The share of rows whose greatest logit is in the same place.
  double same_top() const { return rows_ == 0 ? 1 : same_tops_ / rows_; }

 private:
  double same_tops_ = 0;
  double total_ = 0;
  double rows_ = 0;
};

}  // namespace rushlight
