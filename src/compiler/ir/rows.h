// Working through a constant a row at a time, without ever holding all of it. A row is all that has
// one index in the first dimension, in row-major order.
#pragma once

#include <functional>

#include "compiler/ir/constant.h"

namespace rushlight {

/// The elements in a row of a constant that is not empty.
int64_t row_width(const Constant& source);

void for_each_row(const Constant& source,
                  const std::function<void(int64_t row, const void* elements)>& visit);

/// Whether every byte is zero.
bool is_all_zeros(const ConstantPtr& source);

/// Fills one row of a result from the same row of its source.
using RowFunction = std::function<void(int64_t row, const void* from, void* to)>;

/// A recipe for a constant that has as many rows as `source`.
ConstantPtr map_rows(ConstantPtr source, DType dtype, std::vector<int64_t> shape,
                     RowFunction function);

/// A recipe for the rows of all `parts` in turn. They differ only in how many they have.
ConstantPtr stacked_rows(std::vector<ConstantPtr> parts);

}  // namespace rushlight
