#include "compiler/lower/weights.h"

namespace rushlight {

int WeightTable::add(const ConstantPtr& value, Layout layout) {
  if (const std::optional<int> known = find(*value, layout)) return *known;
  const auto position = static_cast<int>(weights_.size());
  positions_.emplace(hash_of(*value), position);
  weights_.push_back({value, layout});
  return position;
}

std::optional<int> WeightTable::find(const Constant& value, Layout layout) const {
  for (auto [entry, end] = positions_.equal_range(hash_of(value)); entry != end; ++entry) {
    const Weight& weight = weights_[entry->second];
    if (weight.layout == layout && same_constant(*weight.value, value)) return entry->second;
  }
  return std::nullopt;
}

}  // namespace rushlight
