// Flash attention: keys are taken a block at a time, with an online softmax, so that the scores
// never leave the cache. tiles.h has the arithmetic.
#include <algorithm>
#include <cmath>

#include "format/cpu_kernels.h"
#include "runtime/cpu/attention/operands.h"
#include "runtime/cpu/attention/pairs.h"
#include "runtime/cpu/attention/tiles.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// With this many keys, a tile's scores take half of the first-level cache.
constexpr int64_t kKeysAtOnce = 128;
// The most queries that share one pass over the keys. They stay in the second-level cache.
constexpr int64_t kMaxTilesAtOnce = 768 / kTileQueries;
// The rows of a head lie far apart and compete for cache sets, so from this many tiles on they are
// copied.
constexpr int64_t kTilesWorthCopying = 6;
// Fewer queries than this leave so many lanes idle that they are faster one by one.
constexpr int64_t kQueriesWorthATile = 4;

// The queries of all the heads that read one head of keys take turns in the lanes: lane i is query
// i / group of head i % group. So few queries still fill a tile, and a causal one is short.
struct QueryRange {
  int64_t batch;
  int64_t key_head;
  Range range;
};

// What a tile keeps from one block of keys to the next, besides its queries and its sums.
struct TileState {
  TileSoftmax softmax;
  float query_scales[kTileQueries];
  QueryRange lanes;
  bool is_rounded;  // Whether its products are of pairs.
  bool is_coarse;   // Whether those lost too much.
  bool has_sums;
  bool is_finite;

  int64_t vectors() const { return ceil_div(lanes.range.size(), kLanes); }
};

// The keys and the transposed values from `first` on, as the left operands of the two products.
struct KeyBlock {
  int64_t first;
  int64_t count;
  Matrix<const float> keys;
  Matrix<const float> values;
};

// An item is some tiles of one head of keys. The tiles themselves do not depend on the threads.
class Attention final : public AttentionStep {
 public:
  Attention(const Op::AnyAttention& op, Planner& planner)
      : AttentionStep(op),
        depth_(q_.sizes[3]),
        width_(v_.sizes[3]),
        rounds_(kHasPairs && op.may_round && planner.has(kPairsNeed)),
        tiles_(split_at_most(ceil_div(group_ * q_.sizes[2], kLanes), kQueryVectors)) {
    const int64_t heads = k_.sizes[0] * k_.sizes[1];
    const int64_t wanted = ceil_div(ceil_div(planner.wanted_tasks(), 2), heads);
    cuts_ = split_at_most(tiles_.count, kMaxTilesAtOnce);
    cuts_.count = std::clamp(wanted, cuts_.count, tiles_.count);
    tasks = one_by_one(heads * cuts_.count);

    const int64_t keys = std::min(kKeysAtOnce, max_keys_);
    ScratchLayout& layout = planner.scratch;
    scores_ = layout.add<float>(tile_size(keys));
    states_ = layout.add<TileState>(cuts_.largest());
    queries_ = layout.add<float>(cuts_.largest() * tile_size(depth_));
    sums_ = layout.add<float>(cuts_.largest() * tile_size(width_));
    keys_ = layout.add<float>(keys * round_up(depth_, kLanes));
    values_ = layout.add<float>(keys * round_up(width_, kLanes));
    key_scales_ = layout.add<float>(kKeysAtOnce);
    value_scales_ = layout.add<float>(kKeysAtOnce);
    if (mask_ != nullptr) {
      bias_rows_ = layout.add<float>(kLanes * kKeysAtOnce);
      biases_ = layout.add<float>(tile_size(keys));
    }
  }

  Status begin(Scratch& scratch) override {
    has_one_mask_row_ =
        mask_ != nullptr && (group_ == 1 || mask_->strides[1] == 0) && masks_queries_alike();
    return AttentionStep::begin(scratch);
  }

  void run(Range items, Scratch& scratch) const override {
    TileState* states = states_.in(scratch);
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t head = item / cuts_.count;
      const Range tiles = cuts_[item % cuts_.count];
      for (int64_t i = 0; i < tiles.size(); ++i) {
        const Range vectors = tiles_[tiles.begin + i];
        states[i].lanes = {
            head / k_.sizes[1],
            head % k_.sizes[1],
            {vectors.begin * kLanes, std::min(vectors.end * kLanes, group_ * q_.sizes[2])}};
        states[i].is_rounded = rounds_;
      }
      attend(tiles.size(), scratch);
      for (int64_t i = 0; i < tiles.size(); ++i) {
        const QueryRange lanes = states[i].lanes;
        bool is_finite = states[i].is_finite;
        // A scale would spread what is not finite too far.
        if (rounds_ && (states[i].is_coarse || !is_finite))
          is_finite = attend_in_floats(lanes, scratch);
        // A key that only some queries of a tile may see has a weight of zero for the others, which
        // hides its value only if that is finite.
        if (is_causal_ && !is_finite) attend_one_by_one(lanes, scratch);
      }
    }
  }

 private:
  // Calls `function(i, head, query)` for each lane of the vector that starts at `first`. Those past
  // the end repeat the last one.
  void for_each_lane(const QueryRange& lanes, int64_t first, const auto& function) const {
    if (group_ == 1 && first + kLanes <= lanes.range.end) {
      for (int i = 0; i < kLanes; ++i) function(i, lanes.key_head, first + i);
      return;
    }
    int64_t query = first / group_;
    int64_t head = first % group_;
    for (int i = 0; i < kLanes; ++i) {
      function(i, lanes.key_head * group_ + head, query);
      if (first + i + 1 < lanes.range.end && ++head == group_) {
        head = 0;
        ++query;
      }
    }
  }

  template <class T>
  void find_rows(const TensorView& tensor, const QueryRange& lanes, int64_t first,
                 T* (&rows)[kLanes], int64_t column = 0) const {
    T* const start = tensor.as<T>() + lanes.batch * tensor.strides[0] + column;
    const int64_t head_stride = tensor.strides[1], query_stride = tensor.strides[2];
    for_each_lane(lanes, first, [&](int i, int64_t head, int64_t query) {
      rows[i] = start + head * head_stride + query * query_stride;
    });
  }

  int64_t keys_seen_by(int64_t lane) const { return seen_keys(lane / group_); }

  struct Share {
    int64_t index;
    int64_t count;
  };

  // The rows of a head are short and far apart, so the hardware does not prefetch them. Each tile
  // asks for its share of the next block of keys. With the last block, it asks for its results, and
  // for the first rows of the next head.
  void prefetch_after(const KeyBlock& block, int64_t keys, QueryRange lanes, Share share) const {
    const auto prefetch_lanes = [&](const TensorView& tensor) {
      for (int64_t i = 0; i < group_; ++i) {
        prefetch_rows(tensor, lanes.batch, lanes.key_head * group_ + i,
                      {lanes.range.begin / group_, lanes.range.end / group_});
      }
    };
    const int64_t first = (block.first + block.count) % keys;
    if (first == 0) {
      prefetch_lanes(out_);
      if (++lanes.key_head == k_.sizes[1]) lanes = {lanes.batch + 1, 0, lanes.range};
      if (lanes.batch == k_.sizes[0]) return;
      prefetch_lanes(q_);
    }
    const Range rows = Split{std::min(kKeysAtOnce, keys - first), share.count}[share.index];
    for (const TensorView* tensor : {&k_, &v_})
      prefetch_rows(*tensor, lanes.batch, lanes.key_head, {first + rows.begin, first + rows.end});
  }

  // All the keys, for the first `tiles` states.
  [[gnu::noinline]] void attend(int64_t tiles, Scratch& scratch) const {
    TileState* states = states_.in(scratch);
    const auto queries = [&](int64_t i) { return queries_.in(scratch) + i * tile_size(depth_); };
    const auto sums = [&](int64_t i) { return sums_.in(scratch) + i * tile_size(width_); };
    for (int64_t i = 0; i < tiles; ++i) start(states[i], queries(i));
    const QueryRange& last = states[tiles - 1].lanes;
    const int64_t keys = keys_seen_by(last.range.end - 1);
    for (int64_t first = 0; first < keys; first += kKeysAtOnce) {
      const KeyBlock block = key_block(last, first, std::min(kKeysAtOnce, keys - first),
                                       tiles >= kTilesWorthCopying, scratch);
      for (int64_t i = 0; i < tiles; ++i) {
        prefetch_after(block, keys, states[i].lanes, {i, tiles});
        attend_block(block, states[i], queries(i), sums(i), scratch);
      }
    }
    for (int64_t i = 0; i < tiles; ++i) finish(states[i], sums(i));
  }

  // For one tile. Returns whether its results are finite.
  [[gnu::noinline]] bool attend_in_floats(const QueryRange& lanes, Scratch& scratch) const {
    TileState& tile = *states_.in(scratch);
    tile.lanes = lanes;
    tile.is_rounded = false;
    attend(1, scratch);
    return tile.is_finite;
  }

  void attend_one_by_one(const QueryRange& lanes, Scratch& scratch) const {
    for (int64_t first = lanes.range.begin; first < lanes.range.end;) {
      const int64_t end = std::min(round_up(first + 1, group_), lanes.range.end);
      attend_in_floats({lanes.batch, lanes.key_head, {first, end}}, scratch);
      first = end;
    }
  }

  void start(TileState& tile, float* queries) const {
    std::ranges::fill(tile.softmax.max, -INFINITY);
    std::ranges::fill(tile.softmax.total, 0.0F);
    tile.is_coarse = tile.has_sums = false;
    for (int64_t lane = 0; lane < tile.lanes.range.size(); lane += kLanes) {
      const float* rows[kLanes];
      find_rows(q_, tile.lanes, tile.lanes.range.begin + lane, rows);
      load_lanes(rows, depth_, scale_, queries + lane);
    }
    if constexpr (kHasPairs) {
      if (tile.is_rounded) pair_queries(queries, depth_, tile.vectors(), tile.query_scales);
    }
  }

  void finish(TileState& tile, const float* sums) const {
    tile.is_finite = true;
    for (int64_t lane = 0; lane < tile.lanes.range.size(); lane += kLanes) {
      float* rows[kLanes];
      find_rows(out_, tile.lanes, tile.lanes.range.begin + lane, rows);
      const Vec factors = splat(1) / load(tile.softmax.total + lane);
      tile.is_finite &= store_lanes(sums + lane, width_, factors, masked_row_, rows);
    }
  }

  // Some rows of k or v as float32, which are copied to `buffer` if they must be or `copies`.
  [[gnu::noinline]] Matrix<const float> rows_of(const TensorView& tensor, const TensorView& scales,
                                                const QueryRange& lanes, int64_t first,
                                                int64_t count, bool copies, float* buffer) const {
    const int64_t length = tensor.sizes[3];
    const Matrix<float> to = {buffer, round_up(length, kLanes), 1};
    if (tensor.dtype == DType::kF16) {
      const auto halves =
          head_of<const uint16_t>(tensor, lanes.batch, lanes.key_head).from(first, 0);
      for (int64_t key = 0; key < count; ++key) {
        for_each_vector(length, [&](int64_t i, auto part) {
          store(read_floats(part, halves.at(key, 0) + i), to.at(key, 0) + i);
        });
      }
    } else if (tensor.dtype == DType::kI8) {
      const auto levels = head_of<const int8_t>(tensor, lanes.batch, lanes.key_head).from(first, 0);
      const auto factors = head_of<const float>(scales, lanes.batch, lanes.key_head).from(first, 0);
      for (int64_t key = 0; key < count; ++key) {
        const Vec factor = splat(*factors.at(key, 0));
        for_each_vector(length, [&](int64_t i, auto part) {
          store(read_floats(part, levels.at(key, 0) + i) * factor, to.at(key, 0) + i);
        });
      }
    } else {
      const auto floats = head_of<const float>(tensor, lanes.batch, lanes.key_head).from(first, 0);
      if (!copies) return {floats.data, floats.row_stride, 1};
      copy_matrix({floats.data, floats.row_stride, 1}, to, count, length);
    }
    return {to.data, to.row_stride, 1};
  }

  KeyBlock key_block(const QueryRange& lanes, int64_t first, int64_t count, bool copies,
                     Scratch& scratch) const {
    const bool is_rounded = states_.in(scratch)->is_rounded;
    copies &= !is_rounded;
    const Matrix<const float> keys =
        rows_of(k_, k_scales_, lanes, first, count, copies, keys_.in(scratch));
    const Matrix<const float> values =
        rows_of(v_, v_scales_, lanes, first, count, copies, values_.in(scratch));
    if constexpr (kHasPairs) {
      if (is_rounded) {
        const int64_t key_stride = round_up(depth_, kLanes);
        const int64_t value_stride = round_up(width_, kLanes);
        pair_keys(keys, count, depth_, {keys_.in(scratch), key_stride, 1}, key_scales_.in(scratch));
        pair_values(values, count, width_, {values_.in(scratch), value_stride, 1},
                    value_scales_.in(scratch));
        return {first,
                count,
                {keys_.in(scratch), key_stride, 1},
                {values_.in(scratch), 1, value_stride}};
      }
    }
    return {first, count, keys, values.transposed()};
  }

  void attend_block(const KeyBlock& block, TileState& tile, const float* queries, float* sums,
                    Scratch& scratch) const {
    const int64_t keys = shown_keys(block, tile.lanes);
    if (keys <= 0) return;
    const int64_t vectors = tile.vectors();
    float* scores = scores_.in(scratch);
    multiply(tile, {block.keys, keys, depth_, queries, vectors, nullptr, scores,
                    key_scales_.in(scratch), tile.query_scales});
    if (has_one_mask_row_) {
      add_bias_of_keys(tile, block.first, keys, scores, scratch);
    } else if (mask_ != nullptr) {
      add_biases(tile.lanes, block.first, keys, scores, scratch);
    }
    if (is_causal_) hide_later_keys(tile.lanes, block.first, keys, scores);
    tile.softmax.weigh(scores, keys, vectors);
    float scales[kTileQueries];
    if constexpr (kHasPairs) {
      if (tile.is_rounded) {
        tile.is_coarse |= are_coarse(key_scales_.in(scratch), keys, tile.query_scales, vectors);
        pair_weights(scores, keys, vectors, value_scales_.in(scratch), scales);
      }
    }
    const float* decays = std::exchange(tile.has_sums, true) ? tile.softmax.decay : nullptr;
    multiply(tile, {block.values, width_, keys, scores, vectors, decays, sums, nullptr, scales});
  }

  // How many of the block's keys there are up to the last one that some lane sees.
  int64_t shown_keys(const KeyBlock& block, const QueryRange& lanes) const {
    const int64_t keys = std::min(block.count, keys_seen_by(lanes.range.end - 1) - block.first);
    if (mask_ == nullptr || mask_->dtype != DType::kBool) return keys;
    const int64_t first = has_one_mask_row_ ? lanes.range.end - 1 : lanes.range.begin;
    int64_t shown = 0;
    for (int64_t lane = lanes.range.end - 1; lane >= first && shown < keys; --lane) {
      const auto rows =
          head_of<const uint8_t>(*mask_, lanes.batch, lanes.key_head * group_ + lane % group_);
      shown = end_of_unmasked(rows.at(lane / group_, block.first), rows.column_stride, shown, keys);
    }
    return shown;
  }

  void add_bias_of_keys(const TileState& tile, int64_t first, int64_t keys, float* scores,
                        Scratch& scratch) const {
    const float* bias = bias_of(tile.lanes.batch, tile.lanes.key_head * group_, 0, first, keys,
                                bias_rows_.in(scratch));
    for (int64_t key = 0; key < keys; ++key, scores += kTileQueries) {
      for (int64_t lane = 0; bias[key] != 0 && lane < tile.lanes.range.size(); lane += kLanes)
        store(load(scores + lane) + splat(bias[key]), scores + lane);
    }
  }

  void add_biases(const QueryRange& lanes, int64_t first, int64_t keys, float* scores,
                  Scratch& scratch) const {
    float* biases = biases_.in(scratch);
    for (int64_t lane = 0; lane < lanes.range.size(); lane += kLanes) {
      const float* rows[kLanes];
      if (mask_->dtype == DType::kF32 && mask_->strides[3] == 1) {
        find_rows(*mask_, lanes, lanes.range.begin + lane, rows, first);
      } else {
        for_each_lane(lanes, lanes.range.begin + lane, [&](int i, int64_t head, int64_t query) {
          rows[i] = bias_of(lanes.batch, head, query, first, keys,
                            bias_rows_.in(scratch) + i * kKeysAtOnce);
        });
      }
      load_lanes(rows, keys, 1, biases);
      for (int64_t at = 0; at < keys * kTileQueries; at += kTileQueries)
        store(load(scores + lane + at) + load(biases + at), scores + lane + at);
    }
  }

  void hide_later_keys(const QueryRange& lanes, int64_t first, int64_t keys, float* scores) const {
    for (int64_t lane = 0; lane < lanes.range.size(); lane += kLanes) {
      const int64_t seen_by_all =
          std::max<int64_t>(0, keys_seen_by(lanes.range.begin + lane) - first);
      if (seen_by_all >= keys) return;
      float seen[kLanes];
      for_each_lane(lanes, lanes.range.begin + lane, [&](int i, int64_t /*head*/, int64_t query) {
        seen[i] = static_cast<float>(seen_keys(query) - first);
      });
      const Vec ends = load(seen);
      for (int64_t key = seen_by_all; key < keys; ++key) {
        float* at = scores + key * kTileQueries + lane;
        store(select(splat(static_cast<float>(key)) < ends, load(at), splat(-INFINITY)), at);
      }
    }
  }

  static void multiply(const TileState& tile, TileProduct product) {
    if constexpr (kHasPairs) {
      if (tile.is_rounded) {
        product.depth = ceil_div(product.depth, 2);
        return multiply_pairs(product);
      }
    }
    multiply_floats(product);
  }

  int64_t depth_;
  int64_t width_;                  // Of a value.
  bool rounds_;                    // Whether tiles try pairs first.
  bool has_one_mask_row_ = false;  // For all the lanes of a head of keys.
  Split tiles_;                    // Splits the vectors of a head's lanes into tiles.
  Split cuts_;                     // Splits those tiles into items.
  ScratchLayout::Part<TileState> states_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> queries_;
  ScratchLayout::Part<float> sums_;
  ScratchLayout::Part<float> keys_;
  ScratchLayout::Part<float> values_;
  ScratchLayout::Part<float> key_scales_;
  ScratchLayout::Part<float> value_scales_;
  ScratchLayout::Part<float> bias_rows_;
  ScratchLayout::Part<float> biases_;
};

Step& plan_attention(const Op::AnyAttention& op, Planner& planner) {
  const int64_t queries = op.q.sizes[2];
  const bool extends_a_cache = queries <= cpu_kernel::kIndependentRows && op.k.sizes[2] > queries;
  const bool has_few = queries == 1 || extends_a_cache ||
                       op.q.sizes[1] / op.k.sizes[1] * queries < kQueriesWorthATile;
  return has_few ? plan_decoding(op, planner) : planner.make<Attention>(op, planner);
}

}  // namespace

Step& attention(const Op::Attention& op, Planner& planner) { return plan_attention(op, planner); }

Step& int8_attention(const Op::Int8Attention& op, Planner& planner) {
  return plan_attention(op, planner);
}

RUSHLIGHT_END_ISA
