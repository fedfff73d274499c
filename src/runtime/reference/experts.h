// A grouped layer is a plain one for each run of rows that have the same expert.
#pragma once

#include <array>

#include "runtime/kernel.h"

namespace rushlight::reference {

/// A block of a grouped layer's results that one expert gives. `column` is at a panel's edge.
struct ExpertBlock {
  int64_t expert;
  int64_t row;
  int64_t rows;
  int64_t column;
  int64_t columns;
};

/// The operands of the plain layer that computes such a block.
class ExpertLayer {
 public:
  ExpertLayer(const Op::Layer& grouped, const ExpertBlock& block);
  ExpertLayer(const ExpertLayer&) = delete;
  ExpertLayer& operator=(const ExpertLayer&) = delete;

  const Op::Layer& operands() const { return layer_; }

 private:
  const TensorView& keep(const TensorView& whole, int64_t offset, int64_t rows);
  Op::Layer cut(const Op::Layer& grouped, const ExpertBlock& block);

  std::array<TensorView, kMaxOperands> views_;
  size_t count_ = 0;
  Op::Layer layer_;
};

}  // namespace rushlight::reference
