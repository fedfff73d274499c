// The inner product of int8 rows and a quantized weight. A block of rows is first packed as this
// instruction set multiplies them best, and then meets the weight a strip at a time.
#pragma once

#include <cstdint>

#include "runtime/cpu/gemm/lhs_source.h"
#include "runtime/cpu/gemm/requantize.h"

RUSHLIGHT_BEGIN_DOT_ISA

/// The columns that are worked on together, and the stride of their sums.
inline constexpr int64_t kIntegerStrip = 4 * kLanes;

/// The memory that a strip's tiles bring into the cache, for the strip after it.
struct Lookahead {
  uintptr_t next;
  uintptr_t end;
  int64_t step;  ///< For each vector of weights that a tile uses.
};

/// A strip of the weight, ready to be multiplied.
struct WeightStrip {
  int64_t channel;  ///< The first, which is at a panel's edge.
  int64_t vectors;
  Lookahead ahead;
};

class IntegerMultiplier {
 public:
  /// A block has at most `rows` rows. Only a weight with several groups needs `group_size`.
  IntegerMultiplier(const IntegerOperands& in, int64_t group_size, const LhsSource<int8_t>& source,
                    int64_t rows, ScratchLayout& layout);

  SumKind kind() const { return scales_ == nullptr ? SumKind::kIntegers : SumKind::kScaledFloats; }
  /// What `pack` adds to each input.
  float input_bias() const;

  /// Takes the runs that a LhsSource located, from `offset` into each.
  void pack(const int8_t* const* table, int64_t offset, int64_t rows, std::byte* scratch) const;
  /// For a block of `rows` rows. It lasts until the next one is opened.
  WeightStrip open(int64_t channel, int64_t columns, int64_t rows, std::byte* scratch) const;
  void multiply(WeightStrip& strip, int64_t first_row, int64_t rows, int32_t* sums,
                std::byte* scratch) const;

 private:
  enum class Method : uint8_t { kBytes, kPaired, kNibbles };

  void widen_rows(int64_t rows, std::byte* scratch) const;
  void widen_strip(const WeightStrip& strip, std::byte* scratch) const;
  void sum_spans(int64_t rows, std::byte* scratch) const;
  const int8_t* panel_of(int64_t channel) const;

  const TensorView& weight_;
  const TensorView* scales_;  // Null if there is one group.
  const LhsSource<int8_t>& source_;
  int64_t max_rows_;
  Method method_;
  int64_t segment_depth_;  // A run, with the zeros that fill its last line of the weight.
  int64_t depth_;
  int64_t plane_;
  int64_t pitch_;
  int64_t span_depth_;
  int64_t spans_;
  int64_t spans_per_group_;

  ScratchLayout::Part<int8_t> rows_;
  ScratchLayout::Part<int32_t> offsets_;
  ScratchLayout::Part<int8_t> widened_;
  ScratchLayout::Part<int32_t> column_offsets_;
};

RUSHLIGHT_END_ISA
