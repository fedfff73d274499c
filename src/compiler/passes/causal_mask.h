// Recognizes the masks that hide each query's future, however a model has built them.
#pragma once

#include <optional>

#include "compiler/ir/graph.h"

namespace rushlight {

/// A mask [..., S, T] that shows a key exactly where key <= query + offset.
struct CausalMask {
  SymInt offset;
  /// Whether it hides the others by a huge number in place of infinity. That is the same only while
  /// each query sees some key: the offset is then sure not to be negative, but a second mask could
  /// hide those keys.
  bool is_finite = false;
};

/// `mask` is bool (true to attend), or else is added to the scores. The graph's maps must not have
/// been fused yet.
std::optional<CausalMask> as_causal_mask(Value mask);

}  // namespace rushlight
