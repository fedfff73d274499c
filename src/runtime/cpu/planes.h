// Shares out work on same-shaped tensors as rectangles of two of their loops.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/loop_nest.h"
#include "runtime/cpu/step.h"

namespace rushlight::cpu {

/// All the tensors' loops, in the first one's order in memory.
[[gnu::noinline]] inline LoopNest& all_loops(Planner& planner,
                                             std::span<const TensorView* const> tensors) {
  auto& nest = planner.make<LoopNest>(tensors);
  nest.add_in_memory_order();
  return nest;
}

class Planes {
 public:
  /// Columns run along the first tensor's densest dimension. If another tensor is transposed
  /// against it, rows run along that one's, so that a small square is compact in both.
  /// `nest` is from `all_loops`, and loses those two.
  [[gnu::noinline]] explicit Planes(LoopNest& nest) : outer_(nest) {
    columns_ = outer_.remove_innermost();
    for (int i = 1; i < kMaxNestTensors; ++i) {
      if (std::abs(columns_.strides[i]) <= 1) continue;
      for (int level = 0; level < outer_.depth(); ++level) {
        if (outer_[level].strides[i] != 1) continue;
        rows_ = outer_.remove(level);
        return;
      }
    }
    // Each rectangle has a fixed cost, so a short loop gives way to a longer one further out.
    int chosen = outer_.depth() - 1;
    for (int level = chosen - 1; level >= 0; --level) {
      const bool is_small = outer_[chosen].size * columns_.size < kSmallRectangle;
      if (is_small && outer_[level].size > outer_[chosen].size) chosen = level;
    }
    rows_ = chosen < 0 ? outer_.remove_innermost() : outer_.remove(chosen);
  }

  const Offsets& row_strides() const { return rows_.strides; }
  const Offsets& column_strides() const { return columns_.strides; }
  int64_t columns() const { return columns_.size; }
  /// Whether all rows of all rectangles lie in one place in this tensor.
  bool is_one_row(size_t tensor) const {
    for (int level = 0; level < outer_.depth(); ++level) {
      if (outer_[level].strides[tensor] != 0) return false;
    }
    return rows_.strides[tensor] == 0;
  }

  /// The step that calls `function(offsets, rows, columns, scratch)` for rectangles that cover
  /// every element.
  template <class Function>
  Step& plan(Planner& planner, const Function& function) const {
    const int64_t planes = outer_.count();
    const int64_t cuts = ceil_div(planner.wanted_tasks(), planes);
    const bool cuts_rows = rows_.size >= std::min(cuts * kGrain, columns_.size);
    const Loop* cut = cuts_rows ? &rows_ : &columns_;
    const int64_t piece = round_up(ceil_div(cut->size, cuts), kGrain);
    const int64_t pieces = ceil_div(cut->size, piece);
    return planner.step(
        planner.ranges_of(planes * pieces), [=, this](Range items, Scratch& scratch) {
          for (int64_t task = items.begin; task < items.end; ++task) {
            const int64_t first = task % pieces * piece;
            const int64_t size = std::min(piece, cut->size - first);
            Offsets at = outer_.offsets(task / pieces);
            for (int i = 0; i < kMaxNestTensors; ++i) at[i] += first * cut->strides[i];
            function(at, cuts_rows ? size : rows_.size, cuts_rows ? columns_.size : size, scratch);
          }
        });
  }

 private:
  // Cuts fall between vectors and cache lines.
  static constexpr int64_t kGrain = 16;
  static constexpr int64_t kSmallRectangle = 128;

  LoopNest& outer_;
  Loop rows_;
  Loop columns_;
};

}  // namespace rushlight::cpu
