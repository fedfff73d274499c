#include "compiler/quantize/stand_ins.h"

#include <map>

namespace rushlight {

StandIns::StandIns(const Layers& layers, const Samples& samples) {
  for (const std::vector<Sample>& own : samples)
    is_covered_.push_back(own.empty() && total_of(samples) > 0);
  std::map<std::pair<size_t, const OpDef*>, size_t> judged;
  for (size_t i = 0; i < layers.size(); ++i) {
    // A range that was calibrated for one layer is of no use to another.
    if (!samples[layers[i].method].empty() && !needs_calibration(layers[i]))
      judged.try_emplace({layers[i].weight_id, layers[i].node->op}, i);
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    if (!samples[layers[i].method].empty() || layers[i].scheme == Scheme::kNone) continue;
    const auto found = judged.find({layers[i].weight_id, layers[i].node->op});
    if (found != judged.end() && layers[found->second].scheme == layers[i].scheme) {
      pairs_.emplace_back(i, found->second);
    } else {
      is_covered_[layers[i].method] = false;
    }
  }
  // A method that must be judged on its example is judged whole.
  std::erase_if(pairs_, [&](const auto& pair) { return !cover(layers[pair.first].method); });
}

Layers StandIns::without_followers(Layers layers) const {
  for (const auto& [follower, stand_in] : pairs_) layers[follower].scheme = Scheme::kNone;
  return layers;
}

Layers StandIns::with_followers(Layers chosen) const {
  for (const auto& [follower, stand_in] : pairs_) {
    chosen[follower].note = chosen[stand_in].note;
    chosen[follower].scheme = chosen[stand_in].scheme;
  }
  return chosen;
}

}  // namespace rushlight
