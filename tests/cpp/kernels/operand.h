// Tensors for kernel tests, laid out so that a stray read or write shows.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "rushlight/tensor.h"

namespace rushlight::test {

using Shape = std::vector<int64_t>;

/// Memory that ends at an inaccessible page and starts out as 0xFF bytes, a NaN in every float.
std::shared_ptr<std::byte> guarded_memory(size_t bytes);

struct Storage {
  std::vector<int> order = {};  ///< Outermost dimension first; empty for row-major.
  int64_t gap = 0;              ///< Unused elements after each line, each plane and so on.
  int64_t step = 1;             ///< The innermost stride.
};

inline Storage with_gaps() { return {.gap = 3}; }
inline Storage channels_last(int64_t gap = 0) { return {.order = {0, 2, 3, 1}, .gap = gap}; }

/// Copies and views share their memory.
/// What `packed` multiplies a group by in kScaledNibblePanels. The first rows have the extremes.
int64_t multiplier_for(int64_t row, int64_t group);

class Operand {
 public:
  /// Floats are uniform in [-1, 1], integers in [-100, 100], and bools are any byte or 0.
  Operand(DType dtype, const Shape& shape, const Storage& storage = {});
  /// A float32 weight in panels.
  static Operand panels(const Shape& shape);

  /// The same elements in `layout`. Only a weight in kPanels can be filled afterwards.
  Operand packed(Layout layout) const;
  Operand flipped(int dim) const;
  /// Stretches dimensions of size 1.
  Operand broadcast(const Shape& shape) const;
  /// Sets each element to `value(its row-major position, its present value)`.
  Operand filled(const std::function<double(int64_t, double)>& value) const;
  /// Sets the elements to `values`, repeated as needed.
  Operand filled(const std::vector<double>& values) const;
  /// Sets the elements at these row-major positions to NaN, infinity and -infinity in turn.
  Operand with_specials(const std::vector<int64_t>& positions) const;
  /// The same layout and contents in memory of its own.
  Operand clone() const;

  const TensorView& view() const { return view_; }
  /// Where each element lies, in row-major order.
  std::vector<int64_t> offsets() const;
  /// All the memory, with the gaps and a margin before it.
  std::span<std::byte> bytes() const { return {memory_.get(), size_}; }

 private:
  void allocate(int64_t elements);

  TensorView view_;
  std::shared_ptr<std::byte> memory_;
  size_t size_ = 0;
};

inline Operand floats(const Shape& shape, const Storage& storage = {}) {
  return {DType::kF32, shape, storage};
}

}  // namespace rushlight::test
