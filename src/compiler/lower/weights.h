#pragma once

#include <unordered_map>

#include "compiler/lower/lowered.h"

namespace rushlight {

/// The constants of a whole program, each listed once in each layout that is needed.
class WeightTable {
 public:
  /// The weight's position, after adding it if it is new.
  int add(const ConstantPtr& value, Layout layout);
  std::optional<int> find(const Constant& value, Layout layout) const;
  const std::vector<Weight>& weights() const { return weights_; }

 private:
  std::vector<Weight> weights_;
  std::unordered_multimap<uint64_t, int> positions_;
};

}  // namespace rushlight
