#pragma once

#include <functional>
#include <span>
#include <vector>

#include "rushlight/program.h"
#include "support/json_value.h"

namespace rushlight::tasks {

/// From the hidden states of a text's tokens to its one vector: sentence-transformers' Pooling, and
/// the modules that follow it.
class Pooling {
 public:
  /// `sentence` is that member of the settings of `program`.
  Pooling(JsonValue sentence, const Program& program, int64_t hidden_width);

  int64_t width() const { return width_; }
  /// `states` has a row for each token, without any padding.
  std::vector<float> operator()(std::span<const float> states) const;

 private:
  enum class Mode : uint8_t { kFirst, kLast, kMax, kMean, kMeanSqrt, kWeightedMean };

  void pool(Mode mode, std::span<const float> states, std::span<float> out) const;
  void add_layer(JsonValue layer, const Program& program);
  void add_dense(JsonValue layer, const Program& program);

  int64_t hidden_width_;
  int64_t skipped_tokens_ = 0;
  std::vector<Mode> modes_;
  std::vector<std::function<void(std::vector<float>& row)>> layers_;
  int64_t width_;
};

}  // namespace rushlight::tasks
