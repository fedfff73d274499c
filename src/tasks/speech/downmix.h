#pragma once

#include <span>
#include <vector>

#include "tasks/speech/band_pass.h"

namespace rushlight::tasks {

/// Averages the channels. A channel with reversed polarity would cancel the others, so the channels
/// to invert are chosen again for each half second.
class Downmix {
 public:
  Downmix(int sample_rate, int channels);

  /// Takes interleaved frames, and appends to `mono` the mix of each block that they complete.
  void push(std::span<const float> samples, bool is_last, std::vector<float>& mono);

 private:
  using Signs = std::vector<float>;

  void mix_block(std::vector<float>& mono);
  double energy(const Signs& signs) const;
  double covariance(size_t first, size_t second) const;
  Signs aligned_signs() const;

  size_t stride_;  // The count of channels.
  size_t block_size_;
  std::vector<BandPass> filters_;
  Signs signs_;
  std::vector<float> block_;
  std::vector<float> filtered_;
};

}  // namespace rushlight::tasks
