#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace rushlight::tasks {

struct BatchLimits {
  /// With the padding. A longer text goes alone.
  int64_t max_tokens = 0;
  /// What a call costs beside its tokens, as a number of tokens.
  int64_t call_tokens = 0;
  bool may_pad = false;
};

/// Groups texts of these lengths, which must be positive, so that the padding and the calls
/// together cost the least. Each batch lists positions in `lengths`, with the longest text last.
std::vector<std::vector<size_t>> plan_batches(std::span<const int64_t> lengths,
                                              const BatchLimits& limits);

}  // namespace rushlight::tasks
