// What a file records of each step for reports: StepInfo's label, result, edges and weights.
#pragma once

#include <string>
#include <vector>

#include "compiler/lower/lowered.h"

namespace rushlight {

struct StepNotes {
  std::string label;
  std::string result;
  std::vector<uint32_t> after;
  int64_t weight_bytes = 0;
};

/// One for each step, in order.
std::vector<StepNotes> notes_on(const LoweredMethod& method, std::span<const Weight> weights);

}  // namespace rushlight
