// The step of a layer with an int8 LHS, wherever its rows come from.
#pragma once

#include "runtime/cpu/gemm/packed_lhs.h"

RUSHLIGHT_BEGIN_ISA

/// Packs the LHS. It has a row for each position of the output, in row-major order.
class IntegerLhsSource {
 public:
  /// As IntegerGemm has them. `plan` may change the second.
  int64_t lines = 0;
  int64_t run_lines = 0;
  /// From one group's packed inputs to the next's.
  int64_t group_stride = 0;
  /// About how many packed bytes each further row adds.
  int64_t row_bytes = 0;

  /// Whether every row and run starts at a multiple of eight packed bytes.
  bool has_whole_octets() const { return group_stride > 0 && group_stride % 8 == 0; }

  /// Called first, with the micro-kernel's depth of a line. It is 4 unless the weight has nibbles.
  virtual void set_line_depth(int64_t /*depth*/) {}
  /// Fixes the layout for blocks of up to `rows` rows, and gives the most bytes that one takes.
  virtual int64_t plan(int64_t rows) = 0;
  virtual void find_lines(int64_t* line_starts) const = 0;
  /// Points `rows` at the inputs of `count` rows where they lie, if they lie as they would be
  /// packed.
  virtual bool find_in_place(int64_t first, int64_t count, const int8_t** rows) const = 0;
  /// Copies the inputs of `count` rows with `bias` added, points `rows` at them, and gives how many
  /// bytes they span.
  virtual int64_t pack(int64_t first, int64_t count, uint8_t bias, int8_t* to,
                       const int8_t** rows) const = 0;
  /// Room for the scale and the biased zero point of each row, and a RowQuantizer's buffer.
  struct RowParams {
    float* scales;
    float* zero_points;
    float* buffer;
  };
  /// Takes the place of `pack` in a dynamic layer, whose rows are floats.
  virtual int64_t quantize(int64_t /*first*/, int64_t /*count*/, uint8_t /*bias*/, int8_t* /*to*/,
                           const int8_t** /*rows*/, RowParams /*found*/) const {
    return 0;
  }
  virtual ZeroLines find_zeros(int64_t /*first*/, int64_t /*count*/, uint8_t /*bias*/) const {
    return {};
  }

 protected:
  ~IntegerLhsSource() = default;
};

Step& plan_integer_gemm(const Op::Layer& op, IntegerLhsSource& source, Planner& planner);

RUSHLIGHT_END_ISA
