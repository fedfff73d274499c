// Flash attention: keys are taken a block at a time, with an online softmax, so that the scores
// never leave the cache. The weighted values are summed in the output itself.
#include <algorithm>
#include <cmath>

#include "format/panels.h"
#include "runtime/cpu/attention/operands.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The queries whose scores are held at once, and the most that share one packing of the keys.
constexpr int64_t kQueryTile = 4 * kTileRows;
constexpr int64_t kMaxQueries = 16 * kQueryTile;
// For fewer queries than this, packing the keys and values costs more than it saves.
constexpr int64_t kQueriesWorthPacking = 4;

// Some queries of one head, against one block of keys.
struct Tile {
  int64_t batch, head, query, queries, key;
  int64_t packed_keys;
  SoftmaxState* softmax;
};

// An item is a block of queries, in all the heads that read one head of keys.
class Attention final : public AttentionStep {
 public:
  Attention(const Op::Attention& op, Planner& planner) : AttentionStep(op) {
    const int64_t queries = q_.sizes[2];
    const int64_t heads = k_.sizes[0] * k_.sizes[1];
    const int64_t wanted = planner.threads() == 1 ? 1 : 2 * planner.threads();
    const int64_t cuts = std::max(ceil_div(queries, kMaxQueries), ceil_div(wanted, heads));
    height_ = round_up(ceil_div(queries, cuts), kTileRows);
    blocks_ = ceil_div(queries, height_);
    tasks = one_by_one(heads * blocks_);

    const int64_t keys = std::min(kKeyBlock, round_up(max_keys_, kPanelWidth));
    ScratchLayout& layout = planner.scratch;
    softmax_ = layout.add<SoftmaxState>(group_ * height_);
    scores_ = layout.add<float>(kQueryTile * kScoreStride);
    key_panels_ = layout.add<float>(keys * k_.sizes[3]);
    value_panels_ = layout.add<float>(keys * round_up(v_.sizes[3], kPanelWidth));
    widened_ =
        layout.add<float>(k_.dtype == DType::kF16 ? keys * std::max(k_.sizes[3], v_.sizes[3]) : 0);
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t head = item / blocks_;
      const int64_t first = item % blocks_ * height_;
      attend(head / k_.sizes[1], head % k_.sizes[1], first, std::min(height_, q_.sizes[2] - first),
             scratch);
    }
  }

 private:
  // These queries of every head that reads one head of keys and values.
  void attend(int64_t batch, int64_t key_head, int64_t first, int64_t count,
              Scratch& scratch) const {
    SoftmaxState* softmax = softmax_.in(scratch);
    std::fill_n(softmax, group_ * count, SoftmaxState{-INFINITY, 0});
    const int64_t last = first + count - 1;
    for (int64_t key = 0; visible(last, key) > 0; key += kKeyBlock) {
      Tile tile = {.batch = batch, .key = key, .packed_keys = visible(last, key)};
      const int64_t height = pack(tile, key_head, visible(first, key), scratch);
      for (int64_t head = 0; head < group_; ++head) {
        for (int64_t done = 0; done < count; done += height) {
          tile.head = key_head * group_ + head;
          tile.query = first + done;
          tile.queries = std::min(height, count - done);
          tile.softmax = softmax + head * count + done;
          attend_tile(tile, scratch);
        }
      }
    }
    for (int64_t head = 0; head < group_; ++head) {
      const Matrix<float> out = head_of<float>(out_, batch, key_head * group_ + head);
      for (int64_t i = first; i < first + count; ++i, ++softmax)
        normalize(out.at(i, 0), softmax->total);
    }
  }

  // A tile's keys or values as float32. They last until the next call.
  Matrix<const float> block_of(const TensorView& tensor, const Tile& tile, int64_t head,
                               Scratch& scratch) const {
    if (tensor.dtype != DType::kF16)
      return head_of<const float>(tensor, tile.batch, head).from(tile.key, 0);
    const auto halves = head_of<const uint16_t>(tensor, tile.batch, head).from(tile.key, 0);
    const Matrix<float> floats = {widened_.in(scratch), tensor.sizes[3], 1};
    for (int64_t key = 0; key < tile.packed_keys; ++key) {
      for_each_vector(tensor.sizes[3], [&](int64_t i, auto lanes) {
        lanes.write(read_floats(lanes, halves.at(key, 0) + i), floats.at(key, 0) + i);
      });
    }
    return {floats.data, floats.row_stride, 1};
  }

  // Returns how many queries may go together. Within a tile a key that one query must not see
  // gets a weight of zero, which hides its value only if that is finite.
  int64_t pack(const Tile& tile, int64_t head, int64_t seen_by_all, Scratch& scratch) const {
    const Matrix<const float> keys = block_of(k_, tile, head, scratch);
    pack_panels({keys.data, 1, keys.row_stride}, k_.sizes[3], tile.packed_keys,
                key_panels_.in(scratch));
    scale_row(key_panels_.in(scratch), k_.sizes[3] * round_up(tile.packed_keys, kPanelWidth),
              scale_);
    const Matrix<const float> values = block_of(v_, tile, head, scratch);
    pack_panels({values.data, values.row_stride, 1}, tile.packed_keys, v_.sizes[3],
                value_panels_.in(scratch));
    Vec probe = zeros();
    for (int64_t key = seen_by_all; key < tile.packed_keys; ++key) {
      for_each_vector(v_.sizes[3], [&](int64_t i, auto lanes) {
        probe = probe + lanes.read(values.at(key, 0) + i);
      });
    }
    return std::isfinite(sum_of_lanes(probe)) ? kQueryTile : 1;
  }

  void attend_tile(const Tile& tile, Scratch& scratch) const {
    const int64_t keys = visible(tile.query + tile.queries - 1, tile.key);
    if (keys == 0) return;
    const auto q = head_of<const float>(q_, tile.batch, tile.head).from(tile.query, 0);
    const auto out = head_of<float>(out_, tile.batch, tile.head).from(tile.query, 0);
    float* scores = scores_.in(scratch);
    const float* rows[kQueryTile];

    for (int64_t i = 0; i < tile.queries; ++i) rows[i] = q.at(i, 0);
    multiply({.rows = tile.queries,
              .columns = round_up(keys, kLanes),
              .lhs = rows,
              .length = q_.sizes[3],
              .rhs = key_panels_.in(scratch),
              .panel_stride = q_.sizes[3] * kPanelWidth,
              .out = scores,
              .out_stride = kScoreStride});

    weigh(tile, keys, scores, out);

    for (int64_t i = 0; i < tile.queries; ++i) rows[i] = scores + i * kScoreStride;
    multiply({.rows = tile.queries,
              .columns = out_.sizes[3],
              .lhs = rows,
              .length = keys,
              .rhs = value_panels_.in(scratch),
              .panel_stride = tile.packed_keys * kPanelWidth,
              .start = tile.key == 0 ? nullptr : out.data,
              .start_stride = tile.key == 0 ? 0 : out.row_stride,
              .out = out.data,
              .out_stride = out.row_stride});
  }

  // Exponentiates the scores, and rescales the accumulated output. Finding every maximum first lets
  // the latencies of different queries overlap.
  void weigh(const Tile& tile, int64_t keys, float* scores, Matrix<float> out) const {
    float maxima[kQueryTile];
    float buffer[kKeyBlock];
    const float* bias = nullptr;
    for (int64_t i = 0; i < tile.queries; ++i) {
      if (mask_ != nullptr && (i == 0 || mask_->strides[2] != 0)) {
        bias = bias_of(tile.batch, tile.head, tile.query + i, tile.key, keys, buffer);
      }
      const float max =
          mask_row(scores + i * kScoreStride, visible(tile.query + i, tile.key), bias);
      maxima[i] = std::max(max, tile.softmax[i].max);
    }
    for (int64_t i = 0; i < tile.queries; ++i) {
      SoftmaxState& softmax = tile.softmax[i];
      if (tile.key != 0 && maxima[i] != softmax.max) {
        const float decay = std::exp(softmax.max - maxima[i]);
        softmax.total *= decay;
        scale_row(out.at(i, 0), out_.sizes[3], decay);
      }
      softmax.max = maxima[i];
      float* row = scores + i * kScoreStride;
      const int64_t seen = round_up(visible(tile.query + i, tile.key), kLanes);
      softmax.total += exponentiate_row(row, seen, maxima[i] == -INFINITY ? 0 : maxima[i], row);
      if (seen < keys) std::fill(row + seen, row + keys, 0.0F);
    }
  }

  int64_t height_;  // The queries of a block.
  int64_t blocks_;
  ScratchLayout::Part<SoftmaxState> softmax_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> key_panels_;
  ScratchLayout::Part<float> value_panels_;
  ScratchLayout::Part<float> widened_;
};

}  // namespace

Step& attention(const Op::Attention& op, Planner& planner) {
  const int64_t queries = op.q.sizes[2];
  const bool has_few =
      queries == 1 || op.q.sizes[1] / op.k.sizes[1] * queries < kQueriesWorthPacking;
  return has_few ? plan_decoding(op, planner) : planner.make<Attention>(op, planner);
}

RUSHLIGHT_END_ISA
