// Linear layers and convolutions on int8: their blocking and threading.
#include <algorithm>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/gemm/conv_lhs.h"
#include "runtime/cpu/gemm/integer_gemm.h"
#include "runtime/cpu/output_rows.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_DOT_ISA
namespace {

// A block's rows pass by each strip of the weight, so they should stay cached. But each block
// fetches, and may widen, all the weights, so it should not be short.
constexpr int64_t kBlockBytes = 384 * 1024;
constexpr int64_t kMinBlockRows = 48;
constexpr int64_t kMaxBlockRows = 288;
// Sums are rescaled while they are in the first-level cache.
constexpr int64_t kRowsOfSums = 3072 / kIntegerStrip;

// x's scale or zero point, with an entry for each row of the output.
TensorView per_row(const TensorView& values, const TensorView& out) {
  TensorView view = values;
  std::fill(view.strides.begin() + values.rank, view.strides.end(), 0);
  view.sizes = out.sizes;
  view.rank = out.rank;
  return view;
}

class IntegerProduct {
 public:
  IntegerProduct(const Call& call, const LhsSource<int8_t>& source, int channel_dim,
                 int64_t group_size, std::span<const int64_t> sizes)
      : in_(call),
        source_(source),
        rescaler_(call, sizes, channel_dim, layout_),
        x_scale_(per_row(in_.x_scale, call.outputs[0])),
        x_zero_(per_row(in_.x_zero, call.outputs[0])),
        steps_({&x_scale_, &x_zero_}),
        rows_(rescaler_.epilogue().tensors(), channel_dim),
        workers_(call, call.outputs[0].element_count() * (depth() + 32) / (4 * kLanes) +
                           packed_element_count(in_.weight) / 16),
        blocks_(plan_blocks()),
        multiplier_(in_, group_size, source, blocks_.largest(), layout_) {
    add_steps(call.outputs[0].rank, channel_dim);
    // A group that starts within a panel is multiplied from that panel's edge.
    const bool straddles = source.groups > 1 && group_width() % kPanelWidth != 0;
    strips_per_group_ = ceil_div(group_width() + (straddles ? kPanelWidth - 1 : 0), kIntegerStrip);
    const int64_t strips = source.groups * strips_per_group_;
    strips_ = {strips, std::min(strips, ceil_div(workers_.wanted_tasks(), block_count()))};
  }

  Status run() {
    const int64_t rows = blocks_.largest();
    packed_ = layout_.add<Packed>(1);
    table_ = layout_.add<const int8_t*>(rows * source_.segments);
    buffer_ = layout_.add<int8_t>(source_.buffer_size(rows));
    x_scales_ = layout_.add<float>(rows);
    x_zeros_ = layout_.add<float>(rows);
    sums_ = layout_.add<int32_t>(std::min(rows, kRowsOfSums) * kIntegerStrip + kPanelWidth);
    RUSHLIGHT_TRY(workers_.reserve(layout_));
    for (int i = 0; i < workers_.count(); ++i) *packed_.in(workers_.scratch(i)) = {};
    workers_.for_each(block_count() * strips_.count,
                      [&](int64_t task, std::byte* scratch) { run_task(task, scratch); });
    return rescaler_.epilogue().status();
  }

 private:
  // What a thread's scratch memory holds.
  struct Packed {
    int64_t block = -1;
    int64_t group = -1;
  };

  int64_t depth() const { return source_.segments * source_.length; }
  int64_t group_width() const { return in_.weight.sizes[0] / source_.groups; }
  int64_t block_count() const { return rows_.batches() * blocks_.count; }

  void add_steps(int rank, int channel_dim) {
    for (int dim = 0; dim < rank; ++dim) {
      if (dim == channel_dim) continue;
      steps_.add(dim);
      varies_by_row_ |=
          x_scale_.sizes[dim] > 1 && (x_scale_.strides[dim] != 0 || x_zero_.strides[dim] != 0);
    }
  }

  // Threads share out the rows if there are enough, and otherwise the weights.
  Split plan_blocks() const {
    const int64_t limit = std::clamp(kBlockBytes / (depth() + 1), kMinBlockRows, kMaxBlockRows);
    const Split fewest = split_at_most(rows_.height(), limit);
    const int64_t even =
        round_up(fewest.count, ceil_div<int64_t>(workers_.count(), rows_.batches()));
    return rows_.height() / even >= kMinBlockRows ? Split{rows_.height(), even} : fewest;
  }

  void locate(int64_t first, int64_t rows, std::byte* scratch) const {
    source_.locate(first, rows, table_.in(scratch), buffer_.in(scratch));
    float* scale = x_scales_.in(scratch);
    float* zero = x_zeros_.in(scratch);
    steps_.for_each(first, first + (varies_by_row_ ? rows : 1), [&](const Offsets& at) {
      *scale++ = x_scale_.as<float>()[at[0]];
      *zero++ = x_zero_.as<float>()[at[1]];
    });
  }

  void run_task(int64_t task, std::byte* scratch) const {
    const int64_t block = task / strips_.count;
    const int64_t first =
        block / blocks_.count * rows_.height() + blocks_.begin(block % blocks_.count);
    const int64_t rows = blocks_.size(block % blocks_.count);
    Packed& packed = *packed_.in(scratch);
    if (packed.block != block) {
      packed = {block};
      locate(first, rows, scratch);
    }
    const int64_t part = task % strips_.count;
    for (int64_t i = strips_.begin(part), last = strips_.begin(part + 1); i < last; ++i) {
      const int64_t group = i / strips_per_group_;
      const int64_t start = group * group_width();
      const int64_t edge = start - start % kPanelWidth + i % strips_per_group_ * kIntegerStrip;
      const int64_t begin = std::max(start, edge);
      const int64_t end = std::min(start + group_width(), edge + kIntegerStrip);
      if (begin >= end) continue;
      if (std::exchange(packed.group, group) != group) {
        multiplier_.pack(table_.in(scratch), group * source_.length, rows, scratch);
      }
      for (int64_t channel = begin; channel < end; channel += kAlignment / sizeof(float)) {
        for (const TensorView* values : {&in_.bias, &in_.weight_sums})
          prefetch(reinterpret_cast<uintptr_t>(values->as<float>() + channel));
      }
      WeightStrip strip = multiplier_.open(edge, end - edge, rows, scratch);
      for (int64_t row = 0; row < rows; row += kRowsOfSums) {
        const int64_t count = std::min(kRowsOfSums, rows - row);
        multiplier_.multiply(strip, row, count, sums_.in(scratch), scratch);
        rows_.for_each_run(first + row, count,
                           [&](const Offsets& origin, int64_t place, int64_t height, int64_t done) {
                             const int64_t entry = varies_by_row_ ? row + done : 0;
                             rescaler_.write(
                                 {.data = sums_.in(scratch) + done * kIntegerStrip + (begin - edge),
                                  .stride = kIntegerStrip,
                                  .kind = multiplier_.kind(),
                                  .rows = height,
                                  .channel = begin,
                                  .columns = end - begin,
                                  .x_scales = x_scales_.in(scratch) + entry,
                                  .x_zeros = x_zeros_.in(scratch) + entry,
                                  .varies_by_row = varies_by_row_,
                                  .x_bias = multiplier_.input_bias()},
                                 rescaler_.epilogue().block(origin, rows_.run(), place, begin),
                                 scratch);
                           });
      }
    }
  }

  IntegerOperands in_;
  const LhsSource<int8_t>& source_;
  ScratchLayout layout_;
  Rescaler rescaler_;
  TensorView x_scale_;
  TensorView x_zero_;
  LoopNest steps_;  // Of those two.
  bool varies_by_row_ = false;
  OutputRows rows_;
  Workers workers_;
  Split blocks_;  // A batch into blocks.
  IntegerMultiplier multiplier_;
  int64_t strips_per_group_;
  Split strips_;  // A block's strips into tasks.

  ScratchLayout::Part<Packed> packed_;
  ScratchLayout::Part<const int8_t*> table_;
  ScratchLayout::Part<int8_t> buffer_;
  ScratchLayout::Part<float> x_scales_;
  ScratchLayout::Part<float> x_zeros_;
  ScratchLayout::Part<int32_t> sums_;
};

Padding<int8_t> padding_of(const Call& call) {
  return {.zero_points = &IntegerOperands(call).x_zero};
}

}  // namespace

Status integer_linear(const Call& call) {
  const TensorView& x = call.inputs[0];
  return IntegerProduct(call, TensorRows<int8_t>(x), x.rank - 1, call.integers[0],
                        call.integers.subspan(1))
      .run();
}

Status integer_conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  return IntegerProduct(call, WindowRows<int8_t>(call, conv, padding_of(call)), 1, 0,
                        conv.epilogue_sizes)
      .run();
}

Status integer_stem_conv2d(const Call& call) {
  const ConvAttributes conv = conv_attributes(call);
  return IntegerProduct(call, StemRows<int8_t>(call, conv.window, padding_of(call)), 1, 0,
                        conv.epilogue_sizes)
      .run();
}

RUSHLIGHT_END_ISA
