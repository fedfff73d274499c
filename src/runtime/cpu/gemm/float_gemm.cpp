// Layers with a float32 LHS. They store straight to the output, with the epilogue in registers.
#include <algorithm>

#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/experts.h"
#include "runtime/cpu/gemm/lhs_source.h"
#include "runtime/cpu/gemm/micro_kernels.h"
#include "runtime/cpu/output_rows.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Weights of up to this many floats stay cached as a whole, so rows can pass by a few at a time.
constexpr int64_t kCachedWeights = 64 * 1024;
constexpr int64_t kRowsPastCachedWeights = 20 * kTileRows;
// Other weights come from memory once for each block of rows. Prefetching hides that from about
// the lower count on, and up to the upper one the rows stay cached.
constexpr int64_t kMinRowsPastStreamedWeights = 48;
constexpr int64_t kMaxRowsPastStreamedWeights = 48 * kTileRows;
// A copy of the rows pays from about this many inputs and outputs on. It takes at most 1.25 MiB.
constexpr int64_t kMinInterleavedSide = 256;
constexpr int64_t kMaxInterleaved = 320 * 1024;
// A packed block stays in the second-level cache, beside two pieces of the weight.
constexpr int64_t kMaxPackedBytes = 384 * 1024;

class FloatLayer final : public GemmDriver {
 public:
  FloatLayer(const Op::Layer& op, const LhsSource& source, Planner& planner)
      : op_(op),
        source_(source),
        weight_(op),
        epilogue_(op, planner.scratch),
        rows_(epilogue_.tensors(), op.channel_dim()),
        kernel_(choose_micro_kernel(float_micro_kernels(), op,
                                    {rows_.height(), op.groups, op.weight.sizes[0] / op.groups,
                                     source.segments, source.length},
                                    planner)),
        are_weights_cached_(kernel_.staging != Staging::kRhs &&
                            packed_element_count(op_.weight) <= kCachedWeights),
        interleaves_(repays_interleaving()) {
    plan({rows_.batches(), rows_.height(), op.groups, op.weight.sizes[0] / op.groups}, blocking(),
         planner);
    constexpr int64_t kLine = Weight::kMaxLineDepth;
    segments_ = split_at_most(
        source.segments,
        std::max<int64_t>(1, kernel_.max_depth / std::max<int64_t>(1, source.length)));
    lines_ = split_at_most(ceil_div(source.length, kLine), kernel_.max_depth / kLine);

    ScratchLayout& layout = planner.scratch;
    const int64_t rows = max_block_rows();
    table_ = layout.add<const float*>(rows * source.segments);
    buffer_ = layout.add<float>(source.buffer_size(rows));
    if (straddles() || !rows_.is_batch_one_run()) sums_ = layout.add<float>(rows * kStripWidth);
    if (kernel_.staging == Staging::kBlock) {
      staging_ = layout.add<std::byte>(kernel_.staging_bytes(rows, source.segments, source.length));
    } else if (kernel_.staging != Staging::kNone) {
      staging_ = layout.add<std::byte>(
          kernel_.staging_bytes(rows, segments_.largest(), lines_.largest() * kLine));
    }
    if (interleaves_)
      interleaved_ = layout.add<float>(interleaved_size(rows, source.segments, source.length));
  }

 private:
  using Staging = FloatMicroKernel::Staging;

  // A tile that is one panel wide reads its rows often, and in place they compete for cache sets.
  bool repays_interleaving() const {
    return kernel_.traits.nr <= kPanelWidth && kernel_.staging != Staging::kLhs &&
           op_.groups == 1 && rows_.height() > kernel_.traits.mr &&
           std::min(source_.depth(), op_.weight.sizes[0]) >= kMinInterleavedSide &&
           source_.depth() * kMinRowsPastStreamedWeights <= kMaxInterleaved;
  }

  Blocking blocking() const {
    const int64_t min_rows = are_weights_cached_ ? 2 * kTileRows : kMinRowsPastStreamedWeights;
    int64_t max_rows = are_weights_cached_ ? kRowsPastCachedWeights : kMaxRowsPastStreamedWeights;
    if (kernel_.staging == Staging::kBlock) {
      const int64_t row_bytes = kernel_.staging_bytes(2, source_.segments, source_.length) / 2;
      max_rows = std::clamp(kMaxPackedBytes / row_bytes, 2 * kMinRowsPastStreamedWeights, max_rows);
    }
    if (interleaves_) max_rows = std::min(max_rows, kMaxInterleaved / source_.depth());
    return {kernel_.traits.mr, min_rows, max_rows, kStripWidth, kPanelWidth};
  }

  void locate_lhs(const RowBlock& block, Scratch& scratch) const override {
    source_.locate(block.batch * rows_.height() + block.first, block.rows, table_.in(scratch),
                   buffer_.in(scratch));
    if (interleaves_) {
      interleave_rows(table_.in(scratch), block.rows, source_.segments, source_.length,
                      interleaved_.in(scratch));
    }
  }

  void pack_lhs(const RowBlock& block, int64_t group, Scratch& scratch) const override {
    if (kernel_.pack_lhs == nullptr) return;
    kernel_.pack_lhs({.rows = block.rows,
                      .lhs = table_.in(scratch),
                      .lhs_offset = group * source_.length,
                      .segments = source_.segments,
                      .length = source_.length},
                     staging_.in(scratch));
  }

  // What a strip's last piece prefetches: the start of the next strip's weights. After the last
  // block's last strip comes the memory behind the weight, which is likely to hold the next
  // layer's. Weights that are cached by now need none, so each panel takes a share of the next
  // block's rows.
  PrefetchRange prefetch_after(const RowBlock& block, const Strip& strip, Scratch& scratch) const {
    const int64_t channels = op_.weight.sizes[0];
    const bool has_next = block.first + block.rows < rows_.height();
    if (are_weights_cached_ && has_next && block.first > 0 && source_.segments == 1) {
      const float* const* rows = table_.in(scratch);
      const int64_t bytes = block.rows * source_.length * int64_t{sizeof(float)};
      const int64_t share = round_up<int64_t>(bytes / ceil_div(channels, kPanelWidth), kAlignment);
      const auto end = reinterpret_cast<uintptr_t>(rows[block.rows - 1] + source_.length);
      if (end == reinterpret_cast<uintptr_t>(rows[0]) + static_cast<uintptr_t>(bytes))
        return {end + static_cast<uintptr_t>(strip.begin / kPanelWidth * share), share, share};
    }
    const int64_t next = strip.end == channels && has_next ? 0 : round_up(strip.end, kPanelWidth);
    return weight_.prefetch_range(
        next, 0,
        segments_.largest() *
            weight_.padded(std::min(lines_.largest() * Weight::kMaxLineDepth, source_.length)));
  }

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    const PrefetchRange next = prefetch_after(block, strip, scratch);
    // A float32 weight may be entered at any vector, and a narrow one at a panel's edge.
    const int64_t lead = strip.begin % (weight_.is_narrow() ? kPanelWidth : kLanes);
    const bool is_direct = lead == 0 && rows_.is_batch_one_run();
    float* sums = sums_.in(scratch);
    if (!is_direct) {
      sum_pieces({strip.group, strip.begin - lead, strip.end}, block.rows, sums, kStripWidth, {},
                 next, scratch);
    }
    const auto write = [&](const Offsets& origin, int64_t row, int64_t count, int64_t done) {
      const OutputBlock out = epilogue_.block(origin, rows_.run(), row, strip.begin);
      if (is_direct) {
        sum_pieces(strip, count, out.data(), out.stride(), epilogue_.post_ops(out), next, scratch);
        epilogue_.complete(out, count, strip.width(), scratch);
      } else {
        copy_matrix({sums + done * kStripWidth + lead, kStripWidth, 1},
                    {out.data(), out.stride(), 1}, count, strip.width());
        epilogue_.apply(out, count, strip.width(), scratch);
      }
    };
    rows_.for_each_run(block.batch * rows_.height() + block.first, block.rows, write);
  }

  // Runs the K loop over the strip in cached pieces. Between pieces, `out` holds the partial sums.
  void sum_pieces(const Strip& strip, int64_t rows, float* out, int64_t out_stride,
                  const PostOps& post_ops, const PrefetchRange& next, Scratch& scratch) const {
    Gemm piece = {
        .rows = rows,
        .columns = strip.width(),
        .lhs_step = interleaves_ ? kInterleavedStep : kUnroll,
        .to = {.start = op_.bias.as<float>() + strip.begin, .out = out, .out_stride = out_stride}};
    int64_t row = 0;  // Of the weight's panels.
    for (int64_t i = 0; i < segments_.count; ++i) {
      const Range segments = segments_[i];
      piece.lhs = table_.in(scratch) + segments.begin * rows;
      piece.segments = segments.size();
      for (int64_t j = 0; j < lines_.count; ++j) {
        const Range lines = lines_[j];
        const int64_t begin = lines.begin * Weight::kMaxLineDepth;
        piece.lhs_offset = interleaves_ ? begin * kTileRows : strip.group * source_.length + begin;
        piece.length = std::min(lines.size() * Weight::kMaxLineDepth, source_.length - begin);
        const int64_t height = piece.segments * weight_.padded(piece.length);
        const bool is_last = i + 1 == segments_.count && j + 1 == lines_.count;
        piece.next = is_last ? next : weight_.prefetch_range(strip.begin, row + height, height);
        if (is_last) piece.to.post_ops = post_ops;
        kernel_.multiply(piece, {weight_, strip.begin, row, segments.begin, begin},
                         staging_.in(scratch));
        row += height;
        piece.to.start_from_out();
      }
    }
  }

  const Op::Layer& op_;
  const LhsSource& source_;
  Weight weight_;
  Epilogue epilogue_;
  OutputRows rows_;
  const FloatMicroKernel& kernel_;
  bool are_weights_cached_;
  bool interleaves_;

  // The depth is cut into pieces between a row's runs, and if those are long, also within them.
  Split segments_;
  Split lines_;  // In units of the weight's deepest line.

  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<float> buffer_;
  ScratchLayout::Part<float> interleaved_;
  ScratchLayout::Part<float> sums_;  // A strip that cannot be stored straight to the output.
  ScratchLayout::Part<std::byte> staging_;
};

Step& plan_float_rows(const Op::Layer& op, Planner& planner) {
  return plan_gemm(op, planner.make<TensorRows>(op.x), planner);
}

}  // namespace

Step& plan_gemm(const Op::Layer& op, const LhsSource& source, Planner& planner) {
  return planner.make<FloatLayer>(op, source, planner);
}

Step& linear(const Op::Linear& op, Planner& planner) { return plan_float_rows(op, planner); }

Step& dequantizing_linear(const Op::DequantizingLinear& op, Planner& planner) {
  return plan_float_rows(op, planner);
}

Step& grouped_linear(const Op::GroupedLinear& op, Planner& planner) {
  return plan_experts(op, plan_float_rows, planner);
}

Step& grouped_dequantizing_linear(const Op::GroupedDequantizingLinear& op, Planner& planner) {
  return plan_experts(op, plan_float_rows, planner);
}

RUSHLIGHT_END_ISA
