// Attention for a decode step, which is memory-bound. Each block of keys is a task of its own,
// so that a few heads keep all threads busy, and the blocks' results are merged in order.
#include "runtime/cpu/attention/operands.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The block size decides the rounding, so it must not depend on the number of threads.
constexpr int64_t kKeyBlock = 256;
// A register tile is this many heads of a group, by four keys or four vectors of a value.
constexpr int kMaxHeads = kRegisters == 32 ? 4 : kHasFewTiles ? 1 : 2;
constexpr int kTileWidth = 4;
// The lanes that a score is still spread over when its tile is done.
constexpr int64_t kSpread = kLanes / kTileWidth;
constexpr int64_t kSpreadStride = kSpread * kKeyBlock + 16;

RUSHLIGHT_INLINE Vec add_neighbours(Vec a, Vec b) { return even_lanes(a, b) + odd_lanes(a, b); }

// The rows that will be read next. One is prefetched for each row that is used.
struct RowPrefetch {
  uintptr_t first;
  int64_t stride;  // In bytes.

  RUSHLIGHT_INLINE void fetch(int64_t row, int64_t begin, int64_t end) const {
    for (int64_t at = begin; at < end; at += kAlignment) prefetch(first + row * stride + at);
  }
};

template <class T>
RowPrefetch prefetch_from(Matrix<const T> rows, int64_t first) {
  const auto stride = static_cast<int64_t>(rows.row_stride * sizeof(T));
  return {reinterpret_cast<uintptr_t>(rows.data) + static_cast<uintptr_t>(first * stride), stride};
}

// Past `count`, the last key stands in up to the end of its vector.
template <int kHeads, class T>
void score(Matrix<const float> queries, Matrix<const T> keys, int64_t count, int64_t depth,
           RowPrefetch values, float* scores) {
  for (int64_t key = 0; key < round_up(count, kLanes); key += kTileWidth) {
    const T* rows[kTileWidth];
    Vec sums[kHeads][kTileWidth];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kTileWidth; ++n) {
      rows[n] = keys.at(std::min(key + n, count - 1), 0);
      values.fetch(key + n, 0, depth * sizeof(T));
      RUSHLIGHT_UNROLL
      for (int head = 0; head < kHeads; ++head) sums[head][n] = zeros();
    }
    for_each_vector(depth, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int n = 0; n < kTileWidth; ++n) {
        const Vec part = read_floats(lanes, rows[n] + i);
        RUSHLIGHT_UNROLL
        for (int head = 0; head < kHeads; ++head)
          sums[head][n] = mul_add(lanes.read(queries.at(head, 0) + i), part, sums[head][n]);
      }
    });
    RUSHLIGHT_UNROLL
    for (int head = 0; head < kHeads; ++head) {
      store(add_neighbours(add_neighbours(sums[head][0], sums[head][1]),
                           add_neighbours(sums[head][2], sums[head][3])),
            scores + head * kSpreadStride + key * kSpread);
    }
  }
}

// Brings each score into one lane.
void gather_scores(float* row, int64_t count, float scale) {
  for (int64_t spread = kSpread; spread > 1; spread /= 2) {
    for (int64_t i = 0; i < count * spread / 2; i += kLanes)
      store(add_neighbours(load(row + 2 * i), load(row + 2 * i + kLanes)), row + i);
  }
  scale_row(row, count, scale);
}

// Adds `bias`, unless it is null, to one query's scores, pads their last vector with -infinity,
// and returns the maximum.
RUSHLIGHT_INLINE float mask_row(float* row, int64_t count, const float* bias) {
  const int64_t whole = count - count % kLanes;
  if (whole < count) {
    const FirstLanes last(count - whole);
    const Vec scores = load(row + whole) + (bias != nullptr ? last.read(bias + whole) : zeros());
    store(last.pad(scores, splat(-INFINITY)), row + whole);
  }
  for_each_bundle(bias != nullptr ? whole : 0, [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    lanes.write(lanes.read(row + i) + lanes.read(bias + i), row + i);
  });
  return max_of_row(round_up(count, kLanes), [=](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    return lanes.read(row + i);
  });
}

template <int kHeads, int kVectors, class T, class Lanes>
RUSHLIGHT_INLINE void sum_columns(const float* weights, Matrix<const T> values, int64_t count,
                                  int64_t column, const Lanes& lanes, RowPrefetch keys,
                                  Matrix<float> out) {
  Vec sums[kHeads * kVectors];
  RUSHLIGHT_UNROLL
  for (Vec& sum : sums) sum = zeros();
  for (int64_t key = 0; key < count; ++key) {
    keys.fetch(key, column * sizeof(T), (column + kVectors * kLanes) * sizeof(T));
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kVectors; ++n) {
      const Vec part = read_floats(lanes, values.at(key, 0) + column + n * kLanes);
      RUSHLIGHT_UNROLL
      for (int head = 0; head < kHeads; ++head) {
        Vec& sum = sums[head * kVectors + n];
        sum = mul_add(splat(weights[head * kSpreadStride + key]), part, sum);
      }
    }
  }
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kHeads * kVectors; ++i)
    lanes.write(sums[i], out.at(i / kVectors, 0) + column + i % kVectors * kLanes);
}

template <int kHeads, class T>
void sum_values(const float* weights, Matrix<const T> values, int64_t count, int64_t width,
                RowPrefetch keys, Matrix<float> out) {
  int64_t column = 0;
  for (; column + kTileWidth * kLanes <= width; column += kTileWidth * kLanes)
    sum_columns<kHeads, kTileWidth>(weights, values, count, column, AllLanes(), keys, out);
  for_each_vector(width - column, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    sum_columns<kHeads, 1>(weights, values, count, column + i, lanes, keys, out);
  });
}

class Decoding final : public AttentionStep {
 public:
  Decoding(const Op::Attention& op, ScratchLayout& layout)
      : AttentionStep(op),
        lines_(q_.sizes[0] * q_.sizes[2]),
        part_stride_(
            round_up<int64_t>(v_.sizes[3] + kSoftmaxStateSize, kAlignment / sizeof(float))),
        scores_(layout.add<float>(kMaxHeads * kSpreadStride)),
        room_for_parts_(layout.add<float>(lines_ * q_.sizes[1] * ceil_div(max_keys_, kKeyBlock) *
                                          part_stride_)) {}

  Status begin(Scratch& scratch) override {
    RUSHLIGHT_TRY(AttentionStep::begin(scratch));
    blocks_ = ceil_div(valid_keys_, kKeyBlock);
    parts_ = room_for_parts_.shared(scratch);
    tasks = one_by_one(lines_ * k_.sizes[1] * blocks_);
    return {};
  }

  void run(Range items, Scratch& scratch) const override {
    for (int64_t item = items.begin; item < items.end; ++item) {
      const int64_t head = item / blocks_;
      const Place place = {head / k_.sizes[1], head % k_.sizes[1] * group_, item % blocks_};
      if (k_.dtype == DType::kF16) {
        attend<kMaxHeads, uint16_t>(place, group_, scores_.in(scratch));
      } else {
        attend<kMaxHeads, float>(place, group_, scores_.in(scratch));
      }
    }
  }

  bool advance(Scratch& /*scratch*/) override {
    for (int64_t head = 0; head < lines_ * q_.sizes[1]; ++head)
      merge(head / q_.sizes[1], head % q_.sizes[1]);
    return false;
  }

 private:
  // A block's part of a result is its weighted sum of values, then its softmax max and total.
  static constexpr int64_t kSoftmaxStateSize = 2;

  struct Place {
    int64_t line, head, block;
  };

  // How many keys a query sees in the block that starts at `key`.
  int64_t visible(int64_t query, int64_t key) const {
    return std::clamp<int64_t>(seen_keys(query) - key, 0, kKeyBlock);
  }

  int64_t batch_of(int64_t line) const { return line / q_.sizes[2]; }
  int64_t query_of(int64_t line) const { return line % q_.sizes[2]; }
  float* part_of(const Place& at) const {
    return parts_ + ((at.line * q_.sizes[1] + at.head) * blocks_ + at.block) * part_stride_;
  }

  // `heads` heads of queries from `at.head` on, which all read one head of keys.
  template <int kHeads, class T>
  void attend(Place at, int64_t heads, float* scores) const {
    const int64_t batch = batch_of(at.line);
    const int64_t query = query_of(at.line);
    const int64_t first = at.block * kKeyBlock;
    const int64_t count = visible(query, first);
    if (count == 0) return;
    const auto keys = head_of<const T>(k_, batch, at.head / group_).from(first, 0);
    const auto values = head_of<const T>(v_, batch, at.head / group_).from(first, 0);
    for (; heads >= kHeads; heads -= kHeads, at.head += kHeads) {
      const float* queries = head_of<const float>(q_, batch, at.head).at(query, 0);
      score<kHeads>({queries, q_.strides[1], 1}, keys, count, q_.sizes[3], prefetch_from(values, 0),
                    scores);
      for (int head = 0; head < kHeads; ++head)
        weigh({at.line, at.head + head, at.block}, count, scores + head * kSpreadStride);
      const bool is_last = at.block + 1 == blocks_;
      sum_values<kHeads>(scores, values, count, v_.sizes[3],
                         prefetch_from(keys, is_last ? 0 : count),
                         {part_of(at), blocks_ * part_stride_, 1});
    }
    if constexpr (kHeads > 1) {
      if (heads > 0) attend<kHeads - 1, T>(at, heads, scores);
    }
  }

  void weigh(const Place& at, int64_t count, float* row) const {
    const int64_t padded = round_up(count, kLanes);
    gather_scores(row, padded, scale_);
    float buffer[kKeyBlock];
    const float* bias = mask_ == nullptr ? nullptr
                                         : bias_of(batch_of(at.line), at.head, query_of(at.line),
                                                   at.block * kKeyBlock, count, buffer);
    float* softmax = part_of(at) + v_.sizes[3];
    const float max = softmax[0] = mask_row(row, count, bias);
    softmax[1] = exponentiate_row(row, padded, max == -INFINITY ? 0 : max, row);
  }

  void merge(int64_t line, int64_t head) const {
    const int64_t width = v_.sizes[3];
    int64_t blocks = 0;
    float max = -INFINITY;
    for (; visible(query_of(line), blocks * kKeyBlock) > 0; ++blocks)
      max = std::max(max, part_of({line, head, blocks})[width]);
    float* out = head_of<float>(out_, batch_of(line), head).at(query_of(line), 0);
    float total = 0;
    for (int64_t block = 0; block < blocks; ++block) {
      const float* part = part_of({line, head, block});
      const float decay = part[width] == max ? 1 : std::exp(part[width] - max);
      total += decay * part[width + 1];
      for_each_vector(width, [&](int64_t i, auto lanes) {
        const Vec before = block == 0 ? zeros() : lanes.read(out + i);
        lanes.write(mul_add(lanes.read(part + i), splat(decay), before), out + i);
      });
    }
    if (total == 0) {
      std::fill_n(out, width, masked_row_);
    } else {
      scale_row(out, width, 1 / total);
    }
  }

  int64_t lines_;  // Each is one query of one batch.
  int64_t part_stride_;
  ScratchLayout::Part<float> scores_;
  ScratchLayout::Part<float> room_for_parts_;
  int64_t blocks_ = 0;
  float* parts_ = nullptr;
};

}  // namespace

Step& plan_decoding(const Op::Attention& op, Planner& planner) {
  return planner.make<Decoding>(op, planner.scratch);
}

RUSHLIGHT_END_ISA
