// Attention a block of keys at a time, with a running softmax, so that the scores never leave the
// cache. The weighted values are summed in the output itself.
#include <algorithm>
#include <cmath>

#include "format/panels.h"
#include "runtime/cpu/simd/copy.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/multiply.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Fixed, because the blocks of keys decide the rounding, which threads must not change.
constexpr int64_t kKeyBlock = 256;
constexpr int64_t kScorePitch = kKeyBlock + 16;  // So that rows do not share cache sets.
// The queries whose scores are held at once, and the most that share one packing of the keys.
constexpr int64_t kQueryTile = 4 * kTileRows;
constexpr int64_t kMaxQueries = 16 * kQueryTile;
// For fewer queries than this, packing the keys and values costs more than it saves.
constexpr int64_t kQueriesWorthPacking = 4;

// The rows of one head of q, k, v, the mask or the output.
template <class T>
Matrix<T> head_of(const TensorView& tensor, int64_t batch, int64_t head) {
  return {tensor.as<T>() + batch * tensor.strides[0] + head * tensor.strides[1], tensor.strides[2],
          tensor.strides[3]};
}

// The softmax of one query, over the keys so far.
struct Running {
  float peak;
  float total;  // Of e^(score - peak).
};

// Some queries of one head, against one block of keys.
struct Tile {
  int64_t batch, head, query, queries, key;
  Matrix<const float> keys, values;  // From `key` on.
  int64_t packed_keys;
  Running* running;
};

class Attention {
 public:
  explicit Attention(const Call& call)
      : q_(call.inputs[0]),
        k_(call.inputs[1]),
        v_(call.inputs[2]),
        mask_(call.inputs.size() > 3 ? &call.inputs[3] : nullptr),
        out_(call.outputs[0]),
        scale_(static_cast<float>(call.reals[0])),
        unseen_(static_cast<float>(call.reals[1])),
        is_causal_(call.integers[0] != 0),
        causal_offset_(call.integers[1]),
        valid_keys_(std::clamp<int64_t>(call.integers[2], 0, k_.sizes[2])),
        group_(q_.sizes[1] / k_.sizes[1]),
        packs_(group_ * q_.sizes[2] >= kQueriesWorthPacking),
        workers_(call, q_.sizes[0] * q_.sizes[1] * (q_.sizes[2] + 2) * valid_keys_ *
                           (q_.sizes[3] + v_.sizes[3] + 16) / (2 * kLanes)) {}

  Status run() {
    const int64_t queries = q_.sizes[2];
    const int64_t heads = k_.sizes[0] * k_.sizes[1];
    const int64_t wanted = workers_.count() == 1 ? 1 : 2 * workers_.count();
    const int64_t cuts = std::max(ceil_div(queries, kMaxQueries), ceil_div(wanted, heads));
    const int64_t height = round_up(ceil_div(queries, cuts), kTileRows);
    const int64_t blocks = ceil_div(queries, height);
    const int64_t keys = packs_ ? std::min(kKeyBlock, round_up(valid_keys_, kPanelWidth)) : 0;

    ScratchLayout layout;
    running_ = layout.add<Running>(group_ * height);
    scores_ = layout.add<float>(kQueryTile * kScorePitch);
    key_panels_ = layout.add<float>(keys * k_.sizes[3]);
    value_panels_ = layout.add<float>(keys * round_up(v_.sizes[3], kPanelWidth));
    RUSHLIGHT_TRY(workers_.reserve(layout));
    workers_.for_each(heads * blocks, [&](int64_t task, std::byte* scratch) {
      const int64_t head = task / blocks;
      const int64_t first = task % blocks * height;
      attend(head / k_.sizes[1], head % k_.sizes[1], first, std::min(height, queries - first),
             scratch);
    });
    return {};
  }

 private:
  // How many keys a query sees in the block that starts at `key`.
  int64_t visible(int64_t query, int64_t key) const {
    const int64_t end =
        is_causal_ ? std::min(valid_keys_, query + causal_offset_ + 1) : valid_keys_;
    return std::clamp<int64_t>(end - key, 0, kKeyBlock);
  }

  // These queries of every head that reads one head of keys and values.
  void attend(int64_t batch, int64_t key_head, int64_t first, int64_t count,
              std::byte* scratch) const {
    Running* running = running_.in(scratch);
    std::fill_n(running, group_ * count, Running{-INFINITY, 0});
    const int64_t last = first + count - 1;
    for (int64_t key = 0; visible(last, key) > 0; key += kKeyBlock) {
      Tile tile = {.batch = batch,
                   .key = key,
                   .keys = head_of<const float>(k_, batch, key_head).from(key, 0),
                   .values = head_of<const float>(v_, batch, key_head).from(key, 0),
                   .packed_keys = visible(last, key)};
      const int64_t height = packs_ ? pack(tile, visible(first, key), scratch) : 1;
      for (int64_t head = 0; head < group_; ++head) {
        for (int64_t done = 0; done < count; done += height) {
          tile.head = key_head * group_ + head;
          tile.query = first + done;
          tile.queries = std::min(height, count - done);
          tile.running = running + head * count + done;
          attend_tile(tile, scratch);
        }
      }
    }
    for (int64_t head = 0; head < group_; ++head) {
      const Matrix<float> out = head_of<float>(out_, batch, key_head * group_ + head);
      for (int64_t i = first; i < first + count; ++i, ++running) {
        if (running->total == 0) {
          std::fill_n(out.at(i, 0), out_.sizes[3], unseen_);
        } else {
          scale_row(out.at(i, 0), out_.sizes[3], 1 / running->total);
        }
      }
    }
  }

  // Returns how many queries may go together. Within a tile a key that one query must not see
  // gets a weight of zero, which hides its value only if that is finite.
  int64_t pack(const Tile& tile, int64_t seen_by_all, std::byte* scratch) const {
    pack_panels({tile.keys.data, 1, tile.keys.row_stride}, k_.sizes[3], tile.packed_keys,
                key_panels_.in(scratch));
    scale_row(key_panels_.in(scratch), k_.sizes[3] * round_up(tile.packed_keys, kPanelWidth),
              scale_);
    pack_panels({tile.values.data, tile.values.row_stride, 1}, tile.packed_keys, v_.sizes[3],
                value_panels_.in(scratch));
    Vec probe = zeros();
    for (int64_t key = seen_by_all; key < tile.packed_keys; ++key) {
      for_each_vector(v_.sizes[3], [&](int64_t i, auto lanes) {
        probe = probe + lanes.read(tile.values.at(key, 0) + i);
      });
    }
    return std::isfinite(sum_of_lanes(probe)) ? kQueryTile : 1;
  }

  void attend_tile(const Tile& tile, std::byte* scratch) const {
    const int64_t keys = visible(tile.query + tile.queries - 1, tile.key);
    if (keys == 0) return;
    const auto q = head_of<const float>(q_, tile.batch, tile.head).from(tile.query, 0);
    const auto out = head_of<float>(out_, tile.batch, tile.head).from(tile.query, 0);
    float* scores = scores_.in(scratch);
    const float* rows[kQueryTile];

    if (packs_) {
      for (int64_t i = 0; i < tile.queries; ++i) rows[i] = q.at(i, 0);
      multiply({.rows = tile.queries,
                .columns = round_up(keys, kLanes),
                .left = rows,
                .length = q_.sizes[3],
                .right = key_panels_.in(scratch),
                .panel_stride = q_.sizes[3] * kPanelWidth,
                .out = scores,
                .out_stride = kScorePitch});
    } else {
      score_in_place(q.data, tile.keys, keys, scores);
    }

    weigh(tile, keys, scores, out);

    if (!packs_) return add_values_in_place(tile, scores, keys, out.data);
    for (int64_t i = 0; i < tile.queries; ++i) rows[i] = scores + i * kScorePitch;
    multiply({.rows = tile.queries,
              .columns = out_.sizes[3],
              .left = rows,
              .length = keys,
              .right = value_panels_.in(scratch),
              .panel_stride = tile.packed_keys * kPanelWidth,
              .start = tile.key == 0 ? nullptr : out.data,
              .start_stride = tile.key == 0 ? 0 : out.row_stride,
              .out = out.data,
              .out_stride = out.row_stride});
  }

  // Turns scores into weights, and brings the sums so far to the same scale. Finding every peak
  // first lets the latencies of different queries overlap.
  void weigh(const Tile& tile, int64_t keys, float* scores, Matrix<float> out) const {
    float peaks[kQueryTile];
    float buffer[kKeyBlock];
    const float* bias = nullptr;
    for (int64_t i = 0; i < tile.queries; ++i) {
      if (mask_ != nullptr && (i == 0 || mask_->strides[2] != 0)) {
        bias = bias_of(tile, tile.query + i, keys, buffer);
      }
      const float peak =
          mask_row(scores + i * kScorePitch, visible(tile.query + i, tile.key), bias);
      peaks[i] = std::max(peak, tile.running[i].peak);
    }
    for (int64_t i = 0; i < tile.queries; ++i) {
      Running& running = tile.running[i];
      if (tile.key != 0 && peaks[i] != running.peak) {
        const float decay = std::exp(running.peak - peaks[i]);
        running.total *= decay;
        scale_row(out.at(i, 0), out_.sizes[3], decay);
      }
      running.peak = peaks[i];
      float* row = scores + i * kScorePitch;
      const int64_t seen = round_up(visible(tile.query + i, tile.key), kLanes);
      running.total += exponentiate_row(row, seen, peaks[i] == -INFINITY ? 0 : peaks[i], row);
      if (seen < keys) std::fill(row + seen, row + keys, 0.0F);
    }
  }

  // Adds `bias`, unless it is null, to one query's scores, hides the rest of their last vector, and
  // gives the greatest.
  RUSHLIGHT_INLINE static float mask_row(float* row, int64_t count, const float* bias) {
    const int64_t whole = count - count % kLanes;
    if (whole < count) {
      const FirstLanes last(count - whole);
      const Vec scores = load(row + whole) + (bias != nullptr ? last.read(bias + whole) : zeros());
      store(last.pad(scores, splat(-INFINITY)), row + whole);
    }
    for_each_bundle(bias != nullptr ? whole : 0,
                    [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
                      lanes.write(lanes.read(row + i) + lanes.read(bias + i), row + i);
                    });
    return max_of_row(round_up(count, kLanes), [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      return lanes.read(row + i);
    });
  }

  // The mask of one query as adjacent floats to add, in `buffer` if need be.
  const float* bias_of(const Tile& tile, int64_t query, int64_t count,
                       float* __restrict buffer) const {
    const int64_t stride = mask_->strides[3];
    if (mask_->dtype != DType::kBool) {
      const float* row = head_of<float>(*mask_, tile.batch, tile.head).at(query, tile.key);
      if (stride == 1) return row;
      for (int64_t i = 0; i < count; ++i) buffer[i] = row[i * stride];
      return buffer;
    }
    const uint8_t* row = head_of<uint8_t>(*mask_, tile.batch, tile.head).at(query, tile.key);
    if (stride == 1) {
      for (int64_t i = 0; i < count; ++i) buffer[i] = row[i] != 0 ? 0 : -INFINITY;
    } else {
      for (int64_t i = 0; i < count; ++i) buffer[i] = row[i * stride] != 0 ? 0 : -INFINITY;
    }
    return buffer;
  }

  void score_in_place(const float* query, Matrix<const float> keys, int64_t count,
                      float* scores) const {
    for (int64_t key = 0; key < count; ++key) {
      Vec sum = zeros();
      for_each_vector(q_.sizes[3], [&](int64_t i, auto lanes) {
        sum = mul_add(lanes.read(query + i), lanes.read(keys.at(key, 0) + i), sum);
      });
      scores[key] = sum_of_lanes(sum) * scale_;
    }
  }

  void add_values_in_place(const Tile& tile, const float* weights, int64_t count,
                           float* out) const {
    if (tile.key == 0) std::fill_n(out, out_.sizes[3], 0.0F);
    // Four keys at a time, so that the sums pass through memory less often.
    const auto add = [&]<int kKeys>(int64_t key) {
      for_each_vector(out_.sizes[3], [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
        Vec sum = zeros();
        RUSHLIGHT_UNROLL
        for (int n = 0; n < kKeys; ++n) {
          sum = mul_add(splat(weights[key + n]), lanes.read(tile.values.at(key + n, 0) + i), sum);
        }
        lanes.write(lanes.read(out + i) + sum, out + i);
      });
    };
    int64_t key = 0;
    for (; key + 4 <= count; key += 4) add.template operator()<4>(key);
    for (; key < count; ++key) add.template operator()<1>(key);
  }

  const TensorView& q_;
  const TensorView& k_;
  const TensorView& v_;
  const TensorView* mask_;
  const TensorView& out_;
  float scale_;
  float unseen_;
  bool is_causal_;
  int64_t causal_offset_;
  int64_t valid_keys_;
  int64_t group_;  // The heads of queries for each head of keys.
  bool packs_;
  Workers workers_;
  ScratchLayout::Part<Running> running_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> key_panels_;
  ScratchLayout::Part<float> value_panels_;
};

}  // namespace

Status attention(const Call& call) { return Attention(call).run(); }

RUSHLIGHT_END_ISA
