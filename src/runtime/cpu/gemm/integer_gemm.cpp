// A block of rows is packed for the micro-kernel, and multiplied by the weight a strip at a time.
#include "runtime/cpu/gemm/integer_gemm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/cpu/elementwise/quantize_rows.h"
#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/experts.h"
#include "runtime/cpu/gemm/requantize.h"
#include "runtime/cpu/output_rows.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A block's rows pass by each strip of the weight, so they should stay cached. But each block
// fetches, and may widen, all the weights, so it should not be short.
constexpr int64_t kBlockBytes = 384 * 1024;
constexpr int64_t kMinBlockRows = 48;
constexpr int64_t kMaxBlockRows = 288;

class LinearRows final : public IntegerLhsSource {
 public:
  explicit LinearRows(const Op::Layer& op) : op_(op), x_(op.x), rows_({&op.x}) {
    rows_.add_leading(x_.rank - 1);
    row_bytes = group_stride = padded_depth(op.weight.layout, DType::kI8, x_.shape().back());
  }

  void set_line_depth(int64_t depth) override {
    line_depth_ = depth;
    lines = run_lines = row_bytes / depth;
  }
  int64_t plan(int64_t rows) override { return rows * row_bytes; }
  void find_lines(int64_t* line_starts) const override {
    fill_evenly(line_starts, lines, 0, line_depth_);
  }
  bool find_in_place(int64_t first, int64_t count, const int8_t** rows) const override {
    if (row_bytes != x_.shape().back()) return false;
    rows_.for_each({first, first + count},
                   [&](const Offsets& at) { *rows++ = x_.as<int8_t>() + at[0]; });
    return true;
  }
  int64_t pack(int64_t first, int64_t count, uint8_t bias, int8_t* to,
               const int8_t** rows) const override {
    fill_evenly(rows, count, to, row_bytes);
    rows_.for_each({first, first + count}, [&](const Offsets& at) {
      copy_biased(x_.as<int8_t>() + at[0], x_.shape().back(), bias, to);
      to += row_bytes;
    });
    return count * row_bytes;
  }
  int64_t quantize(int64_t first, int64_t count, uint8_t bias, int8_t* to, const int8_t** rows,
                   RowParams found) const override {
    const int64_t depth = x_.shape().back();
    fill_evenly(rows, count, to, row_bytes);
    RowQuantizer quantizer(depth, op_.factors.as<float>(), found.buffer);
    int8_t* next = to;
    rows_.for_each({first, first + count}, [&](const Offsets& at) {
      const float* x = x_.as<float>() + at[0];
      const Affine affine = quantizer.add(x, std::exchange(next, next + row_bytes));
      *found.scales++ = op_.normalizes ? affine.scale / root_mean_square(x, depth) : affine.scale;
      *found.zero_points++ = affine.zero_point + static_cast<float>(bias);
    });
    quantizer.finish();
    if (bias != 0) copy_biased(to, count * row_bytes, bias, to);
    return count * row_bytes;
  }

 private:
  float root_mean_square(const float* x, int64_t count) const {
    const double sum = sum_row(count, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      const auto part = lanes.read(x + i);
      return part * part;
    });
    return static_cast<float>(std::sqrt(sum / static_cast<double>(count) + op_.epsilon));
  }

  const Op::Layer& op_;
  const TensorView& x_;
  LoopNest rows_;
  int64_t line_depth_ = 0;
};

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
  // It takes little of a call, and is optimised for size.
  [[gnu::cold]] IntegerLayer(const Op::Layer& op, IntegerLhsSource& source, Planner& planner)
      : op_(op),
        source_(source),
        requantizer_(op, planner.scratch),
        rows_(requantizer_.epilogue().tensors(), op.channel_dim()),
        x_parameters_(parameter_loops(per_row(op.x_scale, op.out), per_row(op.x_zero, op.out))),
        varies_by_row_(has_groups_of_scales() || op.is_dynamic),
        kernel_(choose_micro_kernel(integer_micro_kernels(), op, {rows_.height()}, planner)) {
    source.set_line_depth(kernel_.line_depth);
    for (int level = 0; level < x_parameters_.depth(); ++level)
      varies_by_row_ |=
          x_parameters_[level].strides[0] != 0 || x_parameters_[level].strides[1] != 0;
    const int64_t max_rows =
        std::clamp(kBlockBytes / (source.row_bytes + 1), kMinBlockRows, kMaxBlockRows);
    const int64_t columns = op.weight.sizes[0] / op.groups;
    // A last strip of one vector would be slow, so then the others give up some of their width.
    const int64_t unit = columns % kIntegerStrip == kPanelWidth ? kPanelWidth : kIntegerStrip;
    const int64_t mr = columns < kernel_.traits.nr ? kMaxIntegerTileRows : kernel_.traits.mr;
    GemmShape shape = {rows_.batches(), rows_.height(), op.groups, columns};
    Blocking blocking = {mr, kMinBlockRows, max_rows, kIntegerStrip, unit, mr};
    if (kernel_.has_streams) {
      // The driver sees only the first stream. Narrow strips let threads end together, and stay
      // cached for many rows.
      gemm_.stream_panels = ceil_div(columns, kStreams * kPanelWidth);
      shape.group_columns = gemm_.stream_panels * kPanelWidth;
      const bool is_wide = planner.threads() == 1 && shape.rows <= kStreamedRows;
      if (op.out.dtype != DType::kI8)
        blocking.strip_width = is_wide ? kStreamedStrip : 2 * kPanelWidth;
      blocking.strip_unit = kPanelWidth;
      streamed_ =
          planner.scratch.add<int32_t>((kStreamedRows + kMaxIntegerTileRows) * kStreamedRow);
    }
    plan(shape, blocking, planner);
    const int64_t rows = max_block_rows() + kMaxIntegerTileRows;
    const int64_t lhs_bytes = source.plan(max_block_rows());
    plan_spans(rows);
    if (source.has_whole_octets()) small_ = kernel_.for_small_inputs;

    ScratchLayout& layout = planner.scratch;
    lhs_ = PackedLhs(kernel_, rows, source.lines, lhs_bytes, layout);
    offsets_ =
        layout.add<int32_t>(rows * (small_ != nullptr ? words_of_marks(gemm_.lines) : gemm_.spans));
    packed_rhs_ =
        layout.add<int8_t>(kernel_.pack_rhs != nullptr ? 8 * kIntegerStrip * gemm_.lines : 0);
    column_offsets_ = layout.add<int32_t>(kIntegerStrip);
    held_ = layout.add<Block>(1);
    x_scales_ = layout.add<float>(rows);
    x_zeros_ = layout.add<float>(rows);
    if (op.is_dynamic) rotated_ = layout.add<float>(RowQuantizer::buffer_size(op.weight.sizes[1]));
  }

 private:
  // Of the block that a thread holds.
  struct Block {
    const IntegerMicroKernel* kernel;
    ZeroLines zeros;
  };

  bool has_groups_of_scales() const { return op_.scales.sizes[1] != 1; }

  LoopNest parameter_loops(const TensorView& scale, const TensorView& zero_point) const {
    LoopNest loops({&scale, &zero_point});
    for (int dim = 0; dim < op_.out.rank; ++dim) {
      if (dim != op_.channel_dim()) loops.add(dim);
    }
    return loops;
  }

  // Fills in the sizes of gemm_. A span ends with a group of scales, or where a sum could overflow.
  [[gnu::cold]] void plan_spans(int64_t rows) {
    const int64_t lines = gemm_.lines = source_.lines;
    gemm_.run_lines = source_.run_lines;
    gemm_.offset_stride = rows;
    gemm_.panel_stride = op_.weight.strides[0];
    const bool is_limited = kernel_.max_lines < kMaxIntegerDepth;
    if (!has_groups_of_scales()) {
      gemm_.span_lines = is_limited ? kernel_.max_lines : std::max<int64_t>(1, lines);
      gemm_.spans = std::max<int64_t>(1, ceil_div(lines, gemm_.span_lines));
      return;
    }
    const int64_t group_lines = ceil_div(op_.group_size, lane_depth(op_.weight.layout, DType::kI8));
    gemm_.span_lines = is_limited ? std::gcd(group_lines, kernel_.max_lines) : group_lines;
    gemm_.spans = ceil_div(lines, gemm_.span_lines);
    gemm_.spans_per_group = group_lines / gemm_.span_lines;
    gemm_.scale_size = size_of(op_.scales.dtype);
    gemm_.scale_panel_stride = op_.scales.strides[0] * gemm_.scale_size;
  }

  IntegerGemm gemm_in(int64_t group, const Scratch& scratch) const {
    IntegerGemm gemm = gemm_;
    lhs_.attach(gemm, scratch);
    gemm.lhs_offset = group * source_.group_stride;
    gemm.zeros = held_.in(scratch)->zeros;
    gemm.offsets = offsets_.in(scratch);
    gemm.column_offsets = column_offsets_.in(scratch);
    return gemm;
  }

  // Whatever lies between the packed inputs is multiplied by zeros.
  void pack_rows(int64_t first, int64_t count, const Scratch& scratch) const {
    const uint8_t bias = kernel_.input_bias;
    const int64_t bytes =
        op_.is_dynamic
            ? source_.quantize(first, count, bias, lhs_.bytes(scratch), lhs_.rows(scratch),
                               {x_scales_.in(scratch), x_zeros_.in(scratch), rotated_.in(scratch)})
            : source_.pack(first, count, bias, lhs_.bytes(scratch), lhs_.rows(scratch));
    if (kernel_.reorder_lhs != nullptr)
      kernel_.reorder_lhs(lhs_.bytes(scratch), count, source_.row_bytes);
    if (small_ == nullptr || !small_->suits(gemm_in(0, scratch), count))
      return lhs_.widen(bytes, scratch);
    small_->split(lhs_.bytes(scratch), bytes, lhs_.second_plane());
    held_.in(scratch)->kernel = &small_->kernel;
  }

  void locate_lhs(const RowBlock& block, Scratch& scratch) const override {
    if (scratch.needs(2, 0)) source_.find_lines(lhs_.line_starts(scratch));
    const int64_t first = block.batch * rows_.height() + block.first;
    *held_.in(scratch) = {&kernel_, source_.find_zeros(first, block.rows, kernel_.input_bias)};
    const bool takes_plain_bytes =
        !op_.is_dynamic && kernel_.input_bias == 0 && kernel_.planes == 1;
    if (!takes_plain_bytes || !source_.find_in_place(first, block.rows, lhs_.rows(scratch)))
      pack_rows(first, block.rows, scratch);
    lhs_.end_rows(block.rows, scratch);
    if (op_.is_dynamic) return;
    float* scale = x_scales_.in(scratch);
    float* zero = x_zeros_.in(scratch);
    x_parameters_.for_each({first, first + (varies_by_row_ ? block.rows : 1)},
                           [&](const Offsets& at) {
                             *scale++ = op_.x_scale.as<float>()[at[0]];
                             *zero++ = op_.x_zero.as<float>()[at[1]] + kernel_.input_bias;
                           });
  }

  void pack_lhs(const RowBlock& block, int64_t group, Scratch& scratch) const override {
    const IntegerMicroKernel& kernel = *held_.in(scratch)->kernel;
    if (kernel.sum_rows != nullptr) kernel.sum_rows(gemm_in(group, scratch), block.rows);
  }

  // While a strip is multiplied, its tiles prefetch the next. After the last comes the memory
  // behind the weight, which is likely to hold the next layer's.
  PrefetchCursor next_strip(int64_t panel, int64_t panels, int64_t rows) const {
    const int64_t stride = op_.weight.strides[0];
    const uintptr_t next = reinterpret_cast<uintptr_t>(op_.weight.data) + (panel + panels) * stride;
    return {next, next + static_cast<uintptr_t>(panels * stride),
            ceil_div<int64_t>(kVectorBytes, ceil_div<int64_t>(rows, kernel_.traits.mr))};
  }

  void multiply_streams(const RowBlock& block, const Strip& strip, Scratch& scratch) const {
    const int64_t channels = op_.weight.sizes[0], panel = strip.begin / kPanelWidth;
    IntegerGemm gemm = gemm_in(0, scratch);
    gemm.rhs = op_.weight.as<int8_t>() + panel * gemm.panel_stride;
    gemm.panels_left = ceil_div(channels, kPanelWidth) - panel;
    gemm.sums = streamed_.in(scratch);
    const InputParams x = {x_scales_.in(scratch), x_zeros_.in(scratch), varies_by_row_};
    // Calls `function(first channel, how many, their accumulators)`.
    const auto for_each_stream = [&](const auto& function) {
      int32_t* sums = gemm.sums;
      for (int64_t first = strip.begin; first < channels;
           first += gemm.stream_panels * kPanelWidth, sums += kStreamedStrip)
        function(first, std::min(strip.width(), channels - first), sums);
    };
    for (int64_t top = 0; top < block.rows; top += kStreamedRows) {
      const int64_t height = std::min(kStreamedRows, block.rows - top);
      for_each_stream([&](int64_t channel, int64_t count, int32_t* sums) {
        requantizer_.start_wide(channel, count, sums, height);
      });
      kernel_.multiply(gemm, height, strip.width() / kLanes);
      rows_.for_each_run(
          block.batch * rows_.height() + block.first + top, height,
          [&](const Offsets& run, int64_t row, int64_t rows, int64_t done) {
            for_each_stream([&](int64_t channel, int64_t count, int32_t* sums) {
              requantizer_.write_wide(
                  channel, count, sums + done * kStreamedRow, {top + done, top + done + rows}, x,
                  requantizer_.epilogue().block(run, rows_.run(), row, channel), scratch);
            });
          });
      gemm.skip_rows(height);
    }
  }

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    if (kernel_.has_streams) return multiply_streams(block, strip, scratch);
    StripParams params;
    requantizer_.prepare(params, strip.begin, strip.width(),
                         {x_scales_.in(scratch), x_zeros_.in(scratch), varies_by_row_});
    const int64_t panel = strip.begin / kPanelWidth;
    const int64_t columns = strip.end - panel * kPanelWidth;
    PrefetchCursor cursor = next_strip(panel, ceil_div(columns, kPanelWidth), block.rows);
    IntegerGemm gemm = gemm_in(strip.group, scratch);
    gemm.cursor = &cursor;
    gemm.rhs = op_.weight.as<int8_t>() + panel * gemm.panel_stride;
    if (has_groups_of_scales())
      gemm.scales = op_.scales.as<std::byte>() + panel * gemm.scale_panel_stride;
    const IntegerMicroKernel& kernel = *held_.in(scratch)->kernel;
    if (kernel.pack_rhs != nullptr)
      kernel.pack_rhs(gemm, ceil_div<int64_t>(columns, kLanes), packed_rhs_.in(scratch));

    // A tile that requantizes has rows of one run, and does not stream the weight as one or two
    // rows need.
    const bool in_registers = kernel_.can_requantize && !has_groups_of_scales() &&
                              columns == strip.width() && block.rows > 2 &&
                              rows_.run().size >= std::min<int64_t>(block.rows, kernel_.traits.mr);
    const int64_t origin = block.batch * rows_.height() + block.first;
    requantizer_.multiply(
        kernel, gemm, block.rows, params, in_registers, scratch,
        [&](int64_t first, int64_t count, const auto& write) {
          rows_.for_each_run(
              origin + first, count,
              [&](const Offsets& run, int64_t row, int64_t rows, int64_t done) {
                write(requantizer_.epilogue().block(run, rows_.run(), row, strip.begin), rows,
                      done);
              });
        });
  }

  const Op::Layer& op_;
  const IntegerLhsSource& source_;
  Requantizer requantizer_;
  OutputRows rows_;
  LoopNest x_parameters_;  // Over x's scale and zero point, for each row.
  bool varies_by_row_;
  const IntegerMicroKernel& kernel_;
  const SmallInputKernel* small_ = nullptr;
  IntegerGemm gemm_ = {};

  PackedLhs lhs_;
  ScratchLayout::Part<int8_t> packed_rhs_;
  ScratchLayout::Part<int32_t> offsets_, column_offsets_, streamed_;
  ScratchLayout::Part<Block> held_;
  ScratchLayout::Part<float> x_scales_, x_zeros_, rotated_;
};

Step& plan_integer_rows(const Op::Layer& op, Planner& planner) {
  return plan_integer_gemm(op, planner.make<LinearRows>(op), planner);
}

}  // namespace

Step& plan_integer_gemm(const Op::Layer& op, IntegerLhsSource& source, Planner& planner) {
  return planner.make<IntegerLayer>(op, source, planner);
}

Step& integer_linear(const Op::IntegerLinear& op, Planner& planner) {
  return plan_integer_rows(op, planner);
}

Step& dynamic_linear(const Op::DynamicLinear& op, Planner& planner) {
  return plan_integer_rows(op, planner);
}

Step& grouped_integer_linear(const Op::GroupedIntegerLinear& op, Planner& planner) {
  return plan_experts(op, plan_integer_rows, planner);
}

RUSHLIGHT_END_ISA
