#include "runtime/cpu/gemm/driver.h"

#include <algorithm>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/output_rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A strip of weights this deep, and the next one, stay in the second-level cache with the rows.
constexpr int64_t kMaxDepth = 1024;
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

enum class Method : uint8_t {
  kFloats,
  kWidened,  // Each piece of a narrow weight is turned to floats, once for a block of rows.
  kFewRows,  // It is turned to floats in registers.
  kPairs,    // The rows are rounded to bfloat16.
};

// Output channels that start at a panel's edge, or else end within that panel.
struct Strip {
  int64_t group;
  int64_t begin;
  int64_t end;
};

class GemmDriver {
 public:
  GemmDriver(const Call& call, const LhsSource<float>& source, const Weight& weight,
             int channel_dim, std::span<const int64_t> sizes, Bf16Gemm pairs)
      : source_(source),
        weight_(weight),
        pairs_(pairs),
        bias_(call.inputs[2].as<float>()),
        epilogue_(call, sizes, channel_dim, layout_),
        rows_(epilogue_.tensors(), channel_dim),
        workers_(call, call.outputs[0].element_count() * (depth() + 8) / (2 * kLanes) +
                           packed_element_count(weight.values()) / 8) {
    method_ = choose_method();
    interleaves_ = repays_interleaving();
    plan();
  }

  Status run() {
    const int64_t block_rows = blocks_.largest();
    located_ = layout_.add<int64_t>(1);
    table_ = layout_.add<const float*>(block_rows * source_.segments);
    buffer_ = layout_.add<float>(source_.buffer_size(block_rows));
    sums_ =
        layout_.add<float>(straddles() || !rows_.is_batch_one_run() ? block_rows * kStripWidth : 0);
    staging_ = layout_.add<float>(staging_size(block_rows));
    staged_rows_ = layout_.add<const float*>(method_ == Method::kPairs ? block_rows : 0);
    interleaved_ = layout_.add<float>(
        interleaves_ ? interleaved_size(block_rows, source_.segments, source_.length) : 0);
    RUSHLIGHT_TRY(workers_.reserve(layout_));
    for (int i = 0; i < workers_.count(); ++i) *located_.in(workers_.scratch(i)) = -1;
    workers_.for_each(block_count() * strips_.count,
                      [&](int64_t task, std::byte* scratch) { run_task(task, scratch); });
    return epilogue_.status();
  }

 private:
  int64_t depth() const { return source_.segments * source_.length; }
  int64_t group_width() const { return weight_.values().sizes[0] / source_.groups; }
  bool straddles() const { return source_.groups > 1 && group_width() % kPanelWidth != 0; }
  int64_t block_count() const { return rows_.batches() * blocks_.count; }
  int64_t strips_per_group() const { return panels_.count + (straddles() ? 1 : 0); }

  // The methods round differently, so the threads have no say in this.
  Method choose_method() const {
    if (!weight_.is_narrow()) return Method::kFloats;
    if (rows_.height() <= Weight::kFewRows) return Method::kFewRows;
    const bool has_pairs = pairs_ != nullptr && weight_.values().dtype == DType::kBF16;
    return has_pairs ? Method::kPairs : Method::kWidened;
  }

  // A tile that is one panel wide reads its rows often, and in place they compete for cache sets.
  bool repays_interleaving() const {
    return kTileVectors * kLanes <= kPanelWidth &&
           (method_ == Method::kFloats || method_ == Method::kWidened) && source_.groups == 1 &&
           rows_.height() > kTileRows && std::min(depth(), group_width()) >= kMinInterleavedSide &&
           depth() * kMinRowsPastStreamedWeights <= kMaxInterleaved;
  }

  int64_t staging_size(int64_t rows) const {
    const int64_t segments = segments_.largest();
    const int64_t length = lengths_.largest() * Weight::kDeepestLine;
    switch (method_) {
      case Method::kWidened: return segments * length * kStripWidth;
      case Method::kFewRows: return rows * weight_.few_rows_pitch(segments, length);
      case Method::kPairs: return rows * segments * length / 2 + kLanes;
      default: return 0;
    }
  }

  // Threads share out the rows if they can, because each then reads what it wrote in the step
  // before, from its own cache. With too few rows, they share out the weights.
  void plan() {
    const bool are_weights_cached =
        method_ != Method::kWidened && packed_element_count(weight_.values()) <= kCachedWeights;
    const int64_t min_rows = are_weights_cached ? 2 * kTileRows : kMinRowsPastStreamedWeights;
    int64_t max_rows = are_weights_cached ? kRowsPastCachedWeights : kMaxRowsPastStreamedWeights;
    if (interleaves_) max_rows = std::min(max_rows, kMaxInterleaved / depth());
    blocks_ = split_at_most(rows_.height(), max_rows);
    panels_ = split_at_most(ceil_div(group_width(), kPanelWidth), kStripWidth / kPanelWidth);

    const int64_t threads = workers_.count();
    const int64_t threads_per_batch = ceil_div(threads, rows_.batches());
    const int64_t even_blocks = round_up(blocks_.count, threads_per_batch);
    if (rows_.height() / even_blocks >= min_rows) {
      blocks_.count = even_blocks;
    } else if (block_count() * source_.groups * panels_.count < workers_.wanted_tasks()) {
      panels_.count = std::min(round_up(panels_.count, threads), panels_.total);
      const int64_t cuts = ceil_div(threads_per_batch, source_.groups * panels_.count);
      blocks_.count = std::clamp(cuts, blocks_.count, ceil_div(rows_.height(), kTileRows));
    }
    const int64_t strips = source_.groups * strips_per_group();
    strips_ = {strips, block_count() >= workers_.wanted_tasks() ? 1 : strips};

    // A few rows read each weight once, so they go down a whole panel in one stream.
    const int64_t limit = method_ == Method::kFewRows ? depth() + Weight::kDeepestLine : kMaxDepth;
    segments_ = split_at_most(source_.segments,
                              std::max<int64_t>(1, limit / std::max<int64_t>(1, source_.length)));
    lengths_ =
        split_at_most(ceil_div(source_.length, Weight::kDeepestLine), limit / Weight::kDeepestLine);
  }

  Strip strip(int64_t index) const {
    const int64_t group = index / strips_per_group();
    const int64_t part = index % strips_per_group();
    const int64_t begin = group * group_width();
    const int64_t end = begin + group_width();
    const int64_t edge = round_up(begin, kPanelWidth);
    if (part == panels_.count) return {group, begin, std::min(edge, end)};
    return {group, edge + panels_.begin(part) * kPanelWidth,
            std::min(edge + panels_.begin(part + 1) * kPanelWidth, end)};
  }

  void run_task(int64_t task, std::byte* scratch) const {
    const int64_t block = task / strips_.count;
    const int64_t start = blocks_.begin(block % blocks_.count);
    const int64_t first = block / blocks_.count * rows_.height() + start;
    const int64_t rows = blocks_.size(block % blocks_.count);
    if (std::exchange(*located_.in(scratch), block) != block) {
      source_.locate(first, rows, table_.in(scratch), buffer_.in(scratch));
      if (interleaves_) {
        interleave_rows(table_.in(scratch), rows, source_.segments, source_.length,
                        interleaved_.in(scratch));
      }
    }
    const int64_t part = task % strips_.count;
    for (int64_t i = strips_.begin(part), end = strips_.begin(part + 1); i < end; ++i) {
      const Strip channels = strip(i);
      if (channels.begin >= channels.end) continue;
      // After the last block's last strip comes the memory behind the weight, which is likely to
      // hold the next layer's.
      const bool starts_over = i + 1 == strips_.total && start + rows < rows_.height();
      const float* upcoming = weight_.at(starts_over ? 0 : round_up(channels.end, kPanelWidth));
      write_strip(channels, first, rows, upcoming, scratch);
    }
  }

  void write_strip(const Strip& channels, int64_t first, int64_t rows, const float* upcoming,
                   std::byte* scratch) const {
    const int64_t width = channels.end - channels.begin;
    // A float32 weight may be entered at any vector, and a narrow one at a panel's edge.
    const int64_t lead = channels.begin % (weight_.is_narrow() ? kPanelWidth : kLanes);
    const bool is_direct = lead == 0 && rows_.is_batch_one_run();
    float* sums = sums_.in(scratch);
    if (!is_direct) {
      multiply_strip({channels.group, channels.begin - lead, channels.end}, rows, sums, kStripWidth,
                     {}, upcoming, scratch);
    }
    rows_.for_each_run(
        first, rows, [&](const Offsets& origin, int64_t row, int64_t count, int64_t done) {
          const OutputBlock out = epilogue_.block(origin, rows_.run(), row, channels.begin);
          if (is_direct) {
            multiply_strip(channels, rows, out.data(), out.stride(), epilogue_.finish(out),
                           upcoming, scratch);
            epilogue_.complete(out, rows, width, scratch);
          } else {
            copy_matrix({sums + done * kStripWidth + lead, kStripWidth, 1},
                        {out.data(), out.stride(), 1}, count, width);
            epilogue_.apply(out, count, width, scratch);
          }
        });
  }

  // Goes down the strip a cached piece at a time. Between pieces, the sums wait in `out`.
  void multiply_strip(const Strip& strip, int64_t rows, float* out, int64_t out_stride,
                      const Finish& finish, const float* upcoming, std::byte* scratch) const {
    const int64_t lane = strip.begin % kPanelWidth;
    Gemm piece = {.rows = rows,
                  .columns = strip.end - strip.begin,
                  .lhs_step = interleaves_ ? kInterleavedStep : kUnroll,
                  .rhs = weight_.at(strip.begin) + lane,
                  .panel_stride = weight_.panel_stride(),
                  .start = bias_ + strip.begin,
                  .out = out,
                  .out_stride = out_stride};
    int64_t row = 0;  // Of the weight's panels.
    for (int64_t i = 0; i < segments_.count; ++i) {
      piece.lhs = table_.in(scratch) + segments_.begin(i) * rows;
      piece.segments = segments_.size(i);
      for (int64_t j = 0; j < lengths_.count; ++j) {
        const int64_t begin = lengths_.begin(j) * Weight::kDeepestLine;
        piece.lhs_offset = interleaves_ ? begin * kTileRows : strip.group * source_.length + begin;
        piece.length = std::min(lengths_.size(j) * Weight::kDeepestLine, source_.length - begin);
        const int64_t height = piece.segments * weight_.padded(piece.length);
        const float* next = weight_.at(strip.begin, row + height);
        const bool is_last = i + 1 == segments_.count && j + 1 == lengths_.count;
        piece.upcoming = weight_.upcoming(is_last ? upcoming : next, height);

        if (is_last) piece.finish = finish;
        multiply_piece(piece, strip.begin, row, scratch);
        row += height;
        piece.rhs = next + lane;
        piece.start = out;
        piece.start_stride = out_stride;
      }
    }
  }

  void multiply_piece(const Gemm& piece, int64_t channel, int64_t row, std::byte* scratch) const {
    float* staging = staging_.in(scratch);
    switch (method_) {
      case Method::kFloats: return multiply(piece);
      case Method::kFewRows: return weight_.multiply_few_rows(piece, channel, staging);
      case Method::kPairs: return pairs_(piece, staged_rows_.in(scratch), staging);
      case Method::kWidened: return multiply(widened(piece, channel, row, staging));
    }
  }

  Gemm widened(Gemm piece, int64_t channel, int64_t row, float* panels) const {
    piece.rhs = panels;
    piece.panel_stride = piece.segments * piece.length * kPanelWidth;
    const int64_t run = weight_.padded(piece.length);
    for (int64_t column = 0; column < piece.columns; column += kPanelWidth) {
      for (int64_t i = 0; i < piece.segments; ++i, panels += piece.length * kPanelWidth) {
        weight_.widen(channel + column, row + i * run, piece.length, panels);
      }
    }
    return piece;
  }

  const LhsSource<float>& source_;
  const Weight& weight_;
  Bf16Gemm pairs_;
  const float* bias_;
  ScratchLayout layout_;
  Epilogue epilogue_;
  OutputRows rows_;
  Workers workers_;
  Method method_;
  bool interleaves_;

  Split blocks_;    // A batch into blocks.
  Split panels_;    // A group into strips.
  Split strips_;    // A block's strips into tasks.
  Split segments_;  // A row into pieces, first between its runs...
  Split lengths_;   // ...and then within them, in units of the deepest line.

  ScratchLayout::Part<int64_t> located_;  // The block that the table is for.
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<float> buffer_;
  ScratchLayout::Part<float> interleaved_;
  ScratchLayout::Part<float> sums_;     // A strip that cannot be stored straight to the output.
  ScratchLayout::Part<float> staging_;  // The operand that the method converts.
  ScratchLayout::Part<const float*> staged_rows_;
};

}  // namespace

Status run_gemm(const Call& call, const LhsSource<float>& source, const Weight& weight,
                int channel_dim, std::span<const int64_t> epilogue_sizes, Bf16Gemm pairs) {
  return GemmDriver(call, source, weight, channel_dim, epilogue_sizes, pairs).run();
}

RUSHLIGHT_END_ISA
