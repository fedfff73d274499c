// Takes an integer GEMM's accumulators to its output, through the zero point, scales, bias and
// epilogue. With dot products, the tile that sums them does that in its registers.
#pragma once

#include "runtime/cpu/elementwise/epilogue.h"
#include "runtime/cpu/elementwise/post_op_chain.h"
#include "runtime/cpu/gemm/fixed_point_activation.h"
#include "runtime/cpu/gemm/micro_kernels.h"

RUSHLIGHT_BEGIN_ISA

/// How many rows of a strip's accumulators are stored at once, in the first-level cache.
inline constexpr int64_t kRowsOfSums = 3072 / kIntegerStrip;

/// x's scale, and its zero point with the micro-kernel's input bias.
struct InputParams {
  const float* scales;
  const float* zero_points;
  bool varies_by_row = false;  ///< If so, a tile's worth of entries follows the last.
};

/// What the columns of a strip need, in whole vectors.
struct StripParams {
  alignas(kAlignment) int32_t offsets[kIntegerStrip];  ///< What the accumulators start from.
  float factors[kIntegerStrip];
  float bias[kIntegerStrip];
  int32_t weight_sums[kIntegerStrip];
  InputParams x;     ///< Unless they vary by row, `offsets` and `factors` take these in.
  bool sums_floats;  ///< Whether each group's sum is scaled. Then so are the weight sums.
  int64_t channel;
  int64_t columns;
  FixedPointStrip fixed_point;
};

/// Rows of a strip, from row `first` of those that `x` has. Their accumulators are the products
/// of `gemm`, or else `sums`, or else the int8s of `levels`.
struct AccBlock {
  int64_t first;
  int64_t rows;
  const IntegerGemm* gemm = nullptr;
  const int32_t* sums = nullptr;  ///< With room for a tile after the last row.
  int64_t stride = kIntegerStrip;
  const Plane* levels = nullptr;

  /// Up to `most` of its rows, from `row` on. It must have no `levels`.
  AccBlock part(int64_t row, int64_t most) const {
    return {first + row, std::min(most, rows - row), gemm,
            sums != nullptr ? sums + row * stride : nullptr, stride};
  }
};

/// The largest magnitude among these. It is NaN if one is not finite.
float largest_of(const float* values, int64_t count);

void requantize_in_tiles(const StripParams& strip, const AccBlock& block, const PostOpChain& chain,
                         const Plane* planes);

class Requantizer {
 public:
  Requantizer(const Op::Layer& op, ScratchLayout& layout);

  const Epilogue& epilogue() const { return epilogue_; }
  void prepare(StripParams& strip, int64_t channel, int64_t columns, const InputParams& x) const;
  /// The same for a convolution's image, each of whose inputs has had `bias` added.
  void prepare_for_image(StripParams& strip, int64_t channel, int64_t columns, int64_t batch,
                         uint8_t bias) const {
    const float zero_point = op_.x_zero.as<float>()[batch * op_.x_zero.strides[0]] + bias;
    prepare(strip, channel, columns,
            {op_.x_scale.as<float>() + batch * op_.x_scale.strides[0], &zero_point});
  }
  void write(const StripParams& strip, const AccBlock& block, const OutputBlock& out,
             Scratch& scratch) const {
    if (is_all_chain_) return requantize_in_tiles(strip, block, chain_, out.planes);
    if (activation_) return write_activated(strip, block, out.planes[0], scratch);
    write_in_steps(strip, block, out, scratch);
  }

  /// These two are for a stream's strip, with one group of scales and rows kStreamedRow apart. The
  /// first clears its accumulators, and prefetches what the second needs. That may overwrite them.
  /// For results in int8, the strip is no wider than others.
  void start_wide(int64_t channel, int64_t columns, int32_t* sums, int64_t rows) const;
  void write_wide(int64_t channel, int64_t columns, int32_t* sums, Range rows, const InputParams& x,
                  const OutputBlock& out, Scratch& scratch) const;

  /// Multiplies `rows` rows by a strip. `for_each_run(first, count, write)` cuts some of them into
  /// runs that are evenly spaced in the output, and calls `write(block, rows, done)` for each.
  /// It may leave `gemm` at a later row.
  template <class ForEachRun>
  void multiply(const IntegerMicroKernel& kernel, IntegerGemm& gemm, int64_t rows,
                const StripParams& strip, bool in_registers, Scratch& scratch,
                const ForEachRun& for_each_run) const {
    if (in_registers) {
      return for_each_run(0, rows, [&](const OutputBlock& out, int64_t count, int64_t done) {
        write(strip, {done, count, &gemm}, out, scratch);
      });
    }
    // A strip that starts within a panel is multiplied from that panel's edge.
    const int64_t skipped = strip.channel % kPanelWidth;
    gemm.sums = sums_.in(scratch);
    for (int64_t first = 0; first < rows; first += kRowsOfSums) {
      const int64_t height = std::min(kRowsOfSums, rows - first);
      if (strip.sums_floats || gemm.spans > 1) std::fill_n(gemm.sums, height * kIntegerStrip, 0);
      kernel.multiply(gemm, height, ceil_div<int64_t>(skipped + strip.columns, kLanes));
      for_each_run(first, height, [&](const OutputBlock& out, int64_t count, int64_t done) {
        write(strip, {first + done, count, nullptr, gemm.sums + done * kIntegerStrip + skipped},
              out, scratch);
      });
      gemm.skip_rows(height);
    }
  }

 private:
  RUSHLIGHT_INLINE Vec scales_from(const auto& lanes, int64_t channel) const {
    return op_.scales.dtype == DType::kF16 ? read_floats(lanes, op_.scales.as<uint16_t>() + channel)
                                           : read_floats(lanes, op_.scales.as<float>() + channel);
  }
  std::optional<float> bound_of_sums() const;
  void bound_chain(float bound, uint32_t per_column);
  void write_activated(const StripParams& strip, const AccBlock& block, const Plane& out,
                       const Scratch& scratch) const;
  void write_in_steps(const StripParams& strip, const AccBlock& block, OutputBlock out,
                      Scratch& scratch) const;

  const Op::Layer& op_;
  Epilogue epilogue_;
  PostOpChain chain_;
  bool is_all_chain_ = true;
  const Term* function_ = nullptr;  // What follows the chain. If null, the Evaluator does it all.
  std::optional<FixedPointActivation> activation_;  // Or this does.
  ScratchLayout::Part<int32_t> sums_;
  ScratchLayout::Part<float> values_;
};

RUSHLIGHT_END_ISA
