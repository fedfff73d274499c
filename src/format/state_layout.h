// How a state lies in memory. schema::State says what its runs and rows are.
#pragma once

#include <algorithm>
#include <cstdint>

#include "format/schema.h"

namespace rushlight {

/// A state that does not grow is one run of one row.
struct StateLayout {
  explicit StateLayout(const schema::State& state)
      : runs(static_cast<int64_t>(std::max<uint64_t>(state.runs(), 1))),
        max_rows(static_cast<int64_t>(std::max<uint64_t>(state.rows(), 1))),
        row_bytes(static_cast<int64_t>(state.size()) / runs / max_rows) {}

  int64_t bytes(int64_t rows) const { return runs * rows * row_bytes; }

  int64_t runs;
  int64_t max_rows;
  int64_t row_bytes;
};

}  // namespace rushlight
