// Where a tensor's elements lie in memory, at sizes that may be symbolic.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/sym_int.h"

namespace rushlight {

/// Dimension numbers. As an order in memory, they run from outermost to innermost.
using Dims = std::vector<int>;

Dims row_major(int rank);
/// Row-major, except that `dim` is innermost.
Dims with_innermost(int rank, int dim);
Dims inverse(const Dims& permutation);

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const Dims& order) {
  std::vector<T> result;
  result.reserve(order.size());
  for (const int dim : order) result.push_back(items[dim]);
  return result;
}

/// Strides and the offset count elements.
struct Strided {
  Shape sizes;
  Shape strides;
  SymInt offset;

  /// With no gaps, in row-major order or in the given one.
  static Strided dense(const Shape& sizes);
  static Strided dense(const Shape& sizes, const Dims& order);

  int rank() const { return static_cast<int>(sizes.size()); }
  bool is_row_major() const;
  bool has_unit_stride(int dim) const { return sizes[dim] == 1 || strides[dim] == 1; }
  bool is_broadcast(int dim) const { return sizes[dim] != 1 && strides[dim] == 0; }
  /// The dimensions by falling stride at the example sizes. Those whose stride means nothing stay
  /// where row-major order has them.
  Dims order() const;
  /// Whether each index reaches the same element in both.
  bool is_same_as(const Strided& other) const;

  Strided permute(const Dims& order) const;
  Strided slice(int dim, const SymInt& start, const SymInt& length, const SymInt& step) const;
  /// None if no strides can give these elements the new shape on every call.
  std::optional<Strided> reshape(const Shape& shape) const;
};

}  // namespace rushlight
