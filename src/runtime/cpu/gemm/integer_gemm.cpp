// Layers with an int8 LHS. A block of rows is packed for the micro-kernel, and multiplied by the
// weight a strip at a time. The accumulators are requantized while they are in L1.
#include <algorithm>
#include <numeric>

#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/lhs_source.h"
#include "runtime/cpu/gemm/micro_kernels.h"
#include "runtime/cpu/gemm/requantize.h"
#include "runtime/cpu/output_rows.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A block's rows pass by each strip of the weight, so they should stay cached. But each block
// fetches, and may widen, all the weights, so it should not be short.
constexpr int64_t kBlockBytes = 384 * 1024;
constexpr int64_t kMinBlockRows = 48;
constexpr int64_t kMaxBlockRows = 288;
constexpr int64_t kRowsOfSums = 3072 / kIntegerStrip;

// Copies runs of `length` bytes, in pieces whose last overlaps the one before, and flips `bits`.
template <int kPiece = kVectorBytes>
void copy_runs(const int8_t* const* runs, int64_t offset, int64_t count, int64_t length,
               uint8_t bits, int8_t* to, int64_t lhs_stride) {
  if (length < kPiece) {
    if constexpr (kPiece > 1)
      copy_runs<kPiece / 2>(runs, offset, count, length, bits, to, lhs_stride);
    return;
  }
  using Piece [[gnu::vector_size(kPiece)]] = uint8_t;
  for (int64_t row = 0; row < count; ++row, to += lhs_stride) {
    const int8_t* from = runs[row] + offset;
    const auto copy = [&](int64_t at) RUSHLIGHT_INLINE_LAMBDA {
      Piece piece;
      __builtin_memcpy(&piece, from + at, kPiece);
      piece ^= bits;
      __builtin_memcpy(to + at, &piece, kPiece);
    };
    for (int64_t at = 0; at < length - kPiece; at += kPiece) copy(at);
    copy(length - kPiece);
  }
}

// x's scale or zero point, with an entry for each row of the output.
TensorView per_row(const TensorView& values, const TensorView& out) {
  TensorView view = values;
  std::fill(view.strides.begin() + values.rank, view.strides.end(), 0);
  view.sizes = out.sizes;
  view.rank = out.rank;
  return view;
}

class IntegerLayer final : public GemmDriver {
 public:
  IntegerLayer(const Op::Layer& op, const LhsSource<int8_t>& source, Planner& planner)
      : op_(op),
        source_(source),
        requantizer_(op, planner.scratch),
        rows_(requantizer_.epilogue().tensors(), op.channel_dim()),
        x_parameters_(parameter_loops(per_row(op.x_scale, op.out), per_row(op.x_zero, op.out))),
        kernel_(choose_micro_kernel(integer_micro_kernels(), op, {rows_.height()}, planner)),
        segment_depth_(round_up(source.length, lane_depth(op.weight.layout, DType::kI8))) {
    for (int level = 0; level < x_parameters_.depth(); ++level)
      varies_by_row_ |=
          x_parameters_[level].strides[0] != 0 || x_parameters_[level].strides[1] != 0;
    const int64_t max_rows =
        std::clamp(kBlockBytes / (source.depth() + 1), kMinBlockRows, kMaxBlockRows);
    plan({rows_.batches(), rows_.height(), op.groups, op.weight.sizes[0] / op.groups},
         {kernel_.traits.mr, kMinBlockRows, max_rows, kIntegerStrip, kIntegerStrip}, planner);
    const int64_t rows = max_block_rows();
    plan_depth(rows);

    ScratchLayout& layout = planner.scratch;
    packed_lhs_ = layout.add<int8_t>(rows * gemm_.lhs_stride);
    offsets_ = layout.add<int32_t>(rows * gemm_.spans);
    packed_rhs_ =
        layout.add<int8_t>(kernel_.pack_rhs != nullptr ? 2 * kIntegerStrip * gemm_.depth : 0);
    column_offsets_ = layout.add<int32_t>(kIntegerStrip);
    table_ = layout.add<const int8_t*>(rows * source.segments);
    buffer_ = layout.add<int8_t>(source.buffer_size(rows));
    x_scales_ = layout.add<float>(rows);
    x_zeros_ = layout.add<float>(rows);
    sums_ = layout.add<int32_t>(std::min(rows, kRowsOfSums) * kIntegerStrip + kPanelWidth);
  }

 private:
  bool has_groups_of_scales() const { return op_.scales.sizes[1] != 1; }

  LoopNest parameter_loops(const TensorView& scale, const TensorView& zero_point) const {
    LoopNest loops({&scale, &zero_point});
    for (int dim = 0; dim < op_.out.rank; ++dim) {
      if (dim != op_.channel_dim()) loops.add(dim);
    }
    return loops;
  }

  // Fills in the sizes of gemm_. A span ends with a group of scales, or where a sum could overflow.
  void plan_depth(int64_t rows) {
    const int64_t depth = gemm_.depth = source_.segments * segment_depth_;
    gemm_.plane = round_up<int64_t>(depth, kVectorBytes);
    gemm_.lhs_stride = kernel_.planes * gemm_.plane;
    gemm_.offset_stride = rows;
    gemm_.panel_stride = op_.weight.strides[0];
    const bool is_limited = kernel_.max_span < kMaxIntegerDepth;
    if (!has_groups_of_scales()) {
      gemm_.span_depth = is_limited ? kernel_.max_span : std::max<int64_t>(1, depth);
      gemm_.spans = std::max<int64_t>(1, ceil_div(depth, gemm_.span_depth));
      return;
    }
    gemm_.span_depth = is_limited ? std::gcd(op_.group_size, kernel_.max_span) : op_.group_size;
    gemm_.spans = ceil_div(depth, gemm_.span_depth);
    gemm_.spans_per_group = op_.group_size / gemm_.span_depth;
    gemm_.scale_size = size_of(op_.scales.dtype);
    gemm_.scale_panel_stride = op_.scales.strides[0] * gemm_.scale_size;
  }

  IntegerGemm gemm_in(const Scratch& scratch) const {
    IntegerGemm gemm = gemm_;
    gemm.lhs = packed_lhs_.in(scratch);
    gemm.offsets = offsets_.in(scratch);
    gemm.column_offsets = column_offsets_.in(scratch);
    gemm.sums = sums_.in(scratch);
    return gemm;
  }

  void locate_lhs(const RowBlock& block, Scratch& scratch) const override {
    const int64_t first = block.batch * rows_.height() + block.first;
    source_.locate(first, block.rows, table_.in(scratch), buffer_.in(scratch));
    float* scale = x_scales_.in(scratch);
    float* zero = x_zeros_.in(scratch);
    x_parameters_.for_each({first, first + (varies_by_row_ ? block.rows : 1)},
                           [&](const Offsets& at) {
                             *scale++ = op_.x_scale.as<float>()[at[0]];
                             *zero++ = op_.x_zero.as<float>()[at[1]];
                           });
  }

  // Whatever lies between the packed runs is multiplied by zeros.
  void pack_lhs(const RowBlock& block, int64_t group, Scratch& scratch) const override {
    for (int64_t i = 0; i < source_.segments; ++i) {
      copy_runs(table_.in(scratch) + i * block.rows, group * source_.length, block.rows,
                source_.length, kernel_.input_bias, packed_lhs_.in(scratch) + i * segment_depth_,
                gemm_.lhs_stride);
    }
    if (kernel_.pack_lhs != nullptr) kernel_.pack_lhs(gemm_in(scratch), block.rows);
  }

  // While a strip is multiplied, its tiles prefetch the next. After the last comes the memory
  // behind the weight, which is likely to hold the next layer's.
  PrefetchCursor next_strip(int64_t panel, int64_t panels, int64_t rows) const {
    const int64_t stride = op_.weight.strides[0];
    const uintptr_t next = reinterpret_cast<uintptr_t>(op_.weight.data) + (panel + panels) * stride;
    return {next, next + static_cast<uintptr_t>(panels * stride),
            ceil_div<int64_t>(kVectorBytes, ceil_div<int64_t>(rows, kernel_.traits.mr))};
  }

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    for (int64_t channel = strip.begin; channel < strip.end;
         channel += kAlignment / sizeof(float)) {
      for (const TensorView* values : {&op_.bias, &op_.weight_sums})
        prefetch(reinterpret_cast<uintptr_t>(values->as<float>() + channel));
    }
    // A strip that starts within a panel is multiplied from that panel's edge.
    const int64_t panel = strip.begin / kPanelWidth;
    const int64_t columns = strip.end - panel * kPanelWidth;
    const int64_t vectors = ceil_div<int64_t>(columns, kLanes);
    PrefetchCursor cursor = next_strip(panel, ceil_div(columns, kPanelWidth), block.rows);
    IntegerGemm gemm = gemm_in(scratch);
    gemm.cursor = &cursor;
    gemm.rhs = op_.weight.as<int8_t>() + panel * gemm.panel_stride;
    if (has_groups_of_scales())
      gemm.scales = op_.scales.as<std::byte>() + panel * gemm.scale_panel_stride;
    if (kernel_.pack_rhs != nullptr) kernel_.pack_rhs(gemm, vectors, packed_rhs_.in(scratch));

    for (int64_t row = 0; row < block.rows; row += kRowsOfSums) {
      const int64_t count = std::min(kRowsOfSums, block.rows - row);
      gemm.lhs = packed_lhs_.in(scratch) + row * gemm.lhs_stride;
      gemm.offsets = offsets_.in(scratch) + row;
      if (has_groups_of_scales() || gemm.spans > 1)
        std::fill_n(gemm.sums, count * kIntegerStrip, 0);
      kernel_.multiply(gemm, count, vectors);
      requantize(block, {row, row + count}, strip, scratch);
    }
  }

  void requantize(const RowBlock& block, Range rows, const Strip& strip, Scratch& scratch) const {
    const auto write = [&](const Offsets& origin, int64_t place, int64_t height, int64_t done) {
      const int64_t entry = varies_by_row_ ? rows.begin + done : 0;
      requantizer_.write(
          {.data = sums_.in(scratch) + done * kIntegerStrip + strip.begin % kPanelWidth,
           .stride = kIntegerStrip,
           .kind = has_groups_of_scales() ? AccKind::kScaledFloats : AccKind::kIntegers,
           .rows = height,
           .channel = strip.begin,
           .columns = strip.width(),
           .x_scales = x_scales_.in(scratch) + entry,
           .x_zeros = x_zeros_.in(scratch) + entry,
           .varies_by_row = varies_by_row_,
           .x_bias = static_cast<float>(kernel_.input_bias)},
          requantizer_.epilogue().block(origin, rows_.run(), place, strip.begin), scratch);
    };
    rows_.for_each_run(block.batch * rows_.height() + block.first + rows.begin, rows.size(), write);
  }

  const Op::Layer& op_;
  const LhsSource<int8_t>& source_;
  Requantizer requantizer_;
  OutputRows rows_;
  LoopNest x_parameters_;  // Over x's scale and zero point, for each row.
  bool varies_by_row_ = false;
  const IntegerMicroKernel& kernel_;
  int64_t segment_depth_;  // A run, with the zeros that fill its last line of the weight.
  IntegerGemm gemm_ = {};

  ScratchLayout::Part<int8_t> packed_lhs_, packed_rhs_, buffer_;
  ScratchLayout::Part<int32_t> offsets_, column_offsets_, sums_;
  ScratchLayout::Part<const int8_t*> table_;
  ScratchLayout::Part<float> x_scales_, x_zeros_;
};

}  // namespace

Step& plan_gemm(const Op::Layer& op, const LhsSource<int8_t>& source, Planner& planner) {
  return planner.make<IntegerLayer>(op, source, planner);
}

Step& integer_linear(const Op::IntegerLinear& op, Planner& planner) {
  return plan_gemm(op, planner.make<TensorRows<int8_t>>(op.x), planner);
}

RUSHLIGHT_END_ISA
