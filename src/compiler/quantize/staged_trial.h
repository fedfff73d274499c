// Shows the values of a method on all samples, a few places at a time. What later stages need of
// earlier ones is kept, so the stages together take about as long as the whole method does.
#pragma once

#include <map>

#include "compiler/quantize/samples.h"

namespace rushlight {

class StagedTrial {
 public:
  /// `probes` are values of the method's graph, best in the order in which it computes them.
  StagedTrial(const Module& module, size_t method, std::span<const Sample> samples, Values probes,
              const QuantizerConfig& settings);

  /// Calls `see` for each sample in turn, with the next `count` probes, row-major.
  void run(size_t count, const std::function<void(std::span<const TensorView>)>& see);

 private:
  /// The part of the graph that some values need.
  struct Reach {
    std::vector<bool> values;  // By id.
    size_t nodes = 0;          // None from this position on is part of it.
  };

  Reach reach_of(Values roots, const std::vector<bool>& is_given) const;
  Method stage_of(const Reach& reach, const Values& given, const Values& results) const;

  const Module& module_;
  const Method& method_;
  std::span<const Sample> samples_;
  Values probes_;  // Those that are still to come.
  const QuantizerConfig& settings_;

  // These are by a value's id.
  std::vector<size_t> ends_;  // One past its node's position.
  std::vector<bool> is_worth_keeping_;
  std::map<int, Value> updates_;                   // For a state, its next contents.
  std::map<int, std::vector<SharedTensor>> kept_;  // For each sample.
};

}  // namespace rushlight
