// Loops that walk several strided tensors together, merged into as few as their strides allow.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime/cpu/step.h"

namespace rushlight::cpu {

/// An expression's inputs and its output.
inline constexpr int kMaxNestTensors = kMaxExpressionInputs + 1;
/// A number of elements for each tensor of a nest.
using Offsets = std::array<int64_t, kMaxNestTensors>;

struct Loop {
  int64_t size;
  Offsets strides;
};

class LoopNest {
 public:
  /// It starts with no loops and one position. The tensors must live until the last loop is added.
  explicit LoopNest(std::span<const TensorView* const> tensors);
  LoopNest(std::initializer_list<const TensorView*> tensors)
      : LoopNest(std::span(tensors.begin(), tensors.size())) {}

  /// Adds an innermost loop along `dim`, whose length is the first tensor's size in `dim`.
  void add(int dim);
  /// The same for each of the first `count` dimensions.
  void add_leading(int count);
  /// Adds the dimensions whose bits are set in `dims`, in the first tensor's order in memory.
  void add_in_memory_order(uint32_t dims = ~0U);

  int depth() const { return depth_; }
  const Loop& operator[](int level) const { return loops_[level]; }
  /// Takes a loop out of the nest, for the caller to run.
  Loop remove(int level);
  void move_innermost(int level) {
    const Loop loop = remove(level);
    loops_[depth_++] = loop;
  }
  /// With no loops left, this gives one of size 1.
  Loop remove_innermost() { return depth_ == 0 ? Loop{1, {}} : remove(depth_ - 1); }

  int64_t count() const;
  /// Where each tensor is at one of the `count()` positions.
  Offsets offsets(int64_t position) const;

  /// Calls `function(offsets)` for each of these positions.
  template <class Function>
  void for_each(Range positions, const Function& function) const {
    auto [begin, end] = positions;
    const int64_t line = depth_ == 0 ? 1 : loops_[depth_ - 1].size;
    while (begin < end) {
      Offsets at = offsets(begin);
      function(at);
      for (int64_t i = begin++ % line + 1; i < line && begin < end; ++i, ++begin) {
        for (int tensor = 0; tensor < tensor_count_; ++tensor) {
          at[tensor] += loops_[depth_ - 1].strides[tensor];
        }
        function(at);
      }
    }
  }

  /// The step that calls `function(offsets)` for every position. The nest must live as long.
  template <class Function>
  Step& plan(Planner& planner, const Function& function, const auto&... begin) const {
    const auto run = [this, function](Range positions, Scratch&) { for_each(positions, function); };
    return planner.step(planner.ranges_of(count()), run, begin...);
  }

 private:
  std::array<const TensorView*, kMaxNestTensors> tensors_;
  int tensor_count_;
  std::array<Loop, kMaxRank> loops_;
  int depth_ = 0;
};

/// A nest that lives as long as the planner's step.
inline LoopNest& nest_of(Planner& planner, std::initializer_list<const TensorView*> tensors) {
  return planner.make<LoopNest>(tensors);
}

}  // namespace rushlight::cpu
