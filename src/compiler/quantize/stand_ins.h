// A method that has no samples to be judged on may share its weights with one that has, as a
// decoder's step does with a method that scores a whole text. Its layers then get the schemes of
// those others.
#pragma once

#include "compiler/quantize/layers.h"
#include "compiler/quantize/samples.h"

namespace rushlight {

class StandIns {
 public:
  StandIns(const Layers& layers, const Samples& samples);

  /// Whether the method has no samples, and needs none.
  bool cover(size_t method) const { return is_covered_[method]; }
  /// With those that have a stand-in left in float32.
  Layers without_followers(Layers layers) const;
  /// `chosen` with each of those in the scheme of its stand-in.
  Layers with_followers(Layers chosen) const;

 private:
  std::vector<std::pair<size_t, size_t>> pairs_;  // Each layer's position, and its stand-in's.
  std::vector<bool> is_covered_;
};

}  // namespace rushlight
