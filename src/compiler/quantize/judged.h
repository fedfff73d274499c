// The floats by which a quantized method's results are judged.
#pragma once

#include <span>

#include "compiler/ir/module.h"
#include "compiler/quantize/meters.h"

namespace rushlight {

struct Judged {
  /// The method's results are replaced by those floats.
  Module module;
  /// For each, the position of the output that it stands for.
  std::vector<int> results;
  /// For each, its lines if they are ranked, or are those of a log-softmax.
  std::vector<std::optional<Scores>> scores;
};

/// Positions among the outputs of the method's graph: its results, the inputs that it writes, and
/// each state that shows a layer which none of those shows. A cache that the results read is left
/// out. With `judges_logits`, so is one that is an input.
std::vector<int> outputs_to_judge(const Method& method, bool judges_logits);

/// A float result stands for itself. An integer or bool one has no ratio of signal to noise, and
/// neither has one that is picked by such, as the boxes after a suppression are. They are judged by
/// the floats that they are worked out from, which are the same however the layers are quantized.
Judged with_judged_results(Module module, size_t method, std::span<const int> outputs);

}  // namespace rushlight
