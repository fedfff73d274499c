// Multiplies rows by a weight in panels: the blocking, prefetching and threading that linear
// layers and convolutions share. They differ only in where a row comes from.
#pragma once

#include <cstdint>
#include <span>

#include "runtime/cpu/parallel.h"
#include "runtime/cpu/simd/target.h"

RUSHLIGHT_BEGIN_ISA

/// The left matrix. It has a row for each position of the output, in row-major order.
class RowSource {
 public:
  int64_t segments = 1;  ///< A row is this many runs...
  int64_t length = 0;    ///< ...of this many floats.
  int64_t groups = 1;    ///< Group g's runs start `g * length` floats further on.

  /// How many floats `locate` needs in its buffer for this many rows.
  virtual int64_t buffer_size(int64_t /*rows*/) const { return 0; }

  /// Points `table[s * count + r]` at run s of row `first + r`.
  virtual void locate(int64_t first, int64_t count, const float** table, float* buffer) const = 0;

 protected:
  ~RowSource() = default;
};

/// Runs a call whose inputs are x, a weight, a bias and those of its epilogue.
Status multiply_by_weight(const Call& call, const RowSource& source, int channel_dim,
                          std::span<const int64_t> epilogue_sizes);

RUSHLIGHT_END_ISA
