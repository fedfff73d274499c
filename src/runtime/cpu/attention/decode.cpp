// Attention for a decode step, which is memory-bound. Each block of keys is a task of its own,
// so that a few heads keep all threads busy, and the blocks' results are merged in order.
#include "runtime/cpu/attention/operands.h"
#include "runtime/cpu/simd/interleave.h"
#include "runtime/cpu/simd/rows.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// The block size decides the rounding, so it must not depend on the number of threads.
constexpr int64_t kKeyBlock = 256;
// A register tile is this many heads of a group, by four keys or four vectors of a value.
constexpr int kMaxHeads = kRegisters == 32 ? 4 : kHasFewTiles ? 1 : kLanes == 8 ? 3 : 2;
constexpr int kTileWidth = 4;
// The heads' scores do not compete for cache sets.
constexpr int64_t kScoreStride = kKeyBlock + 16;

// The even or odd lanes of two vectors, within each four. Shuffles that stay there are the
// quickest.
template <int kOdd>
constexpr int alternate_lane(int lane) {
  return lane / 4 * 4 + lane % 2 * 2 + kOdd + lane % 4 / 2 * kLanes;
}
template <int kDistance>
constexpr int distant_lane(int lane) {
  return lane ^ kDistance;
}

RUSHLIGHT_INLINE Vec add_neighbours(Vec a, Vec b) {
  return as_floats(shuffled<float, alternate_lane<0>>(as_ints(a), as_ints(b))) +
         as_floats(shuffled<float, alternate_lane<1>>(as_ints(a), as_ints(b)));
}

// Stores the sum of each vector's lanes.
RUSHLIGHT_INLINE void store_sums(const Vec (&v)[kTileWidth], float* to) {
  Ints sums = as_ints(add_neighbours(add_neighbours(v[0], v[1]), add_neighbours(v[2], v[3])));
  if constexpr (kLanes > 8)
    sums = as_ints(as_floats(sums) +
                   as_floats(shuffled<uint32_t, distant_lane<8 % kLanes>>(sums, sums)));
  if constexpr (kLanes > 4)
    sums = as_ints(as_floats(sums) +
                   as_floats(shuffled<uint32_t, distant_lane<4 % kLanes>>(sums, sums)));
  __builtin_memcpy(to, &sums, kTileWidth * sizeof(float));
}

// Keys or values, of any dtype.
struct Rows {
  uintptr_t first;
  int64_t stride;  // In bytes.

  Rows from(int64_t row) const { return {first + static_cast<uintptr_t>(row * stride), stride}; }
  template <class T>
  RUSHLIGHT_INLINE const T* at(int64_t row) const {
    return reinterpret_cast<const T*>(first + row * stride);  // NOLINT(performance-no-int-to-ptr)
  }
};

// Memory is read faster from several places than from one, so the quarters of a block take turns. A
// chunk is a run of rows from each.
constexpr int64_t kRuns = 4, kRun = kTileWidth;

struct KeyRows {
  Rows rows;
  int64_t count;
  int64_t length;  // Of a row, in elements.
  int64_t quarter = round_up(ceil_div(count, kRuns), kRun);
};

struct Chunk {
  int64_t first;  // Its first row.
  // The runs of a chunk that is read later. They are prefetched a line at a time between the
  // products, since a burst would stall until memory had answered.
  Rows later;
  int64_t later_quarter;

  RUSHLIGHT_INLINE Rows later_run(int64_t run) const { return later.from(run * later_quarter); }
};

// About memory's latency times its bandwidth.
constexpr int64_t kBytesAhead = 4096;

// For `kBytes` of a row.
template <int64_t kBytes>
RUSHLIGHT_INLINE void prefetch_lines(uintptr_t first) {
  RUSHLIGHT_UNROLL
  for (int64_t at = 0; at < kBytes; at += kAlignment) prefetch(first + at);
}

Rows rows_of(const TensorView& tensor, int64_t batch, int64_t head) {
  const int64_t size = size_of(tensor.dtype);
  return {reinterpret_cast<uintptr_t>(tensor.data) +
              static_cast<uintptr_t>((batch * tensor.strides[0] + head * tensor.strides[1]) * size),
          tensor.strides[2] * size};
}

// As `for_each_vector`, from `begin` on. Without a tail, there must be only whole vectors.
template <bool kHasTail>
RUSHLIGHT_INLINE void for_each_part(int64_t begin, int64_t end, const auto& function) {
  for (; begin + kLanes <= end; begin += kLanes) function(begin, AllLanes());
  if constexpr (kHasTail) {
    if (begin < end) function(begin, FirstLanes(end - begin));
  }
}

// Past the block's end, its last key stands in.
template <int kHeads, class T, bool kHasTail>
void score(const float* queries, int64_t query_stride, const KeyRows& keys, const Chunk& chunk,
           float* scores) {
  for (int64_t run = 0, key = chunk.first; run < kRuns; ++run, key += keys.quarter) {
    const Rows ahead = chunk.later_run(run);
    const T* rows[kTileWidth];
    Vec sums[kHeads][kTileWidth];
    RUSHLIGHT_UNROLL
    for (int n = 0; n < kTileWidth; ++n) {
      rows[n] = keys.rows.at<T>(std::min(key + n, keys.count - 1));
      RUSHLIGHT_UNROLL
      for (int head = 0; head < kHeads; ++head) sums[head][n] = zeros();
    }
    for_each_part<kHasTail>(0, keys.length, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      // The later rows take turns, each with as many bytes as all of these.
      prefetch_lines<kTileWidth * kLanes * sizeof(T)>(
          ahead.from(i / kLanes & (kTileWidth - 1)).first + (i & -kTileWidth * kLanes) * sizeof(T));
      RUSHLIGHT_UNROLL
      for (int n = 0; n < kTileWidth; ++n) {
        const Vec part = read_floats(lanes, rows[n] + i);
        RUSHLIGHT_UNROLL
        for (int head = 0; head < kHeads; ++head)
          sums[head][n] =
              mul_add(lanes.read(queries + head * query_stride + i), part, sums[head][n]);
      }
    });
    RUSHLIGHT_UNROLL
    for (int head = 0; head < kHeads; ++head)
      store_sums(sums[head], scores + head * kScoreStride + key);
  }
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
RUSHLIGHT_INLINE void sum_columns(const float* weights, const KeyRows& values, const Chunk& chunk,
                                  int64_t column, const Lanes& lanes, Matrix<float> out) {
  Vec sums[kHeads * kVectors];
  const auto place_of = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
    return out.at(i / kVectors, 0) + column + i % kVectors * kLanes;
  };
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kHeads * kVectors; ++i) sums[i] = load(place_of(i));
  for (int64_t first = chunk.first, run = 0; run < kRuns; first += values.quarter, ++run) {
    Rows ahead = chunk.later_run(run);
    for (int64_t key = first; key < std::min(first + kRun, values.count);
         ++key, ahead = ahead.from(1)) {
      prefetch_lines<kVectors * kLanes * sizeof(T)>(ahead.first + column * sizeof(T));
      RUSHLIGHT_UNROLL
      for (int n = 0; n < kVectors; ++n) {
        const Vec part = read_floats(lanes, values.rows.at<T>(key) + column + n * kLanes);
        RUSHLIGHT_UNROLL
        for (int head = 0; head < kHeads; ++head) {
          Vec& sum = sums[head * kVectors + n];
          sum = mul_add(splat(weights[head * kScoreStride + key]), part, sum);
        }
      }
    }
  }
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kHeads * kVectors; ++i) lanes.write(sums[i], place_of(i));
}

// Adds a chunk to `out`, whose rows have room for whole vectors.
template <int kHeads, class T, bool kHasTail>
void sum_values(const float* weights, const KeyRows& block, const Chunk& chunk, float* sums,
                int64_t stride) {
  const KeyRows values = block;  // A local copy cannot alias the stores.
  const Matrix<float> out = {sums, stride, 1};
  constexpr int64_t kColumns = int64_t{kTileWidth} * kLanes;
  int64_t column = 0;
  for (; column + kColumns <= values.length; column += kColumns)
    sum_columns<kHeads, kTileWidth, T>(weights, values, chunk, column, AllLanes(), out);
  for_each_part<kHasTail>(column, values.length,
                          [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
                            sum_columns<kHeads, 1, T>(weights, values, chunk, i, lanes, out);
                          });
}

// The two products for some heads of queries, which all read one head of keys.
struct Products {
  int64_t heads;
  decltype(&score<1, float, true>) score_keys;
  decltype(&sum_values<1, float, true>) add_values;
};

template <int kHeads, class T>
constexpr Products kProducts = {kHeads, score<kHeads, T, kHeads == 1>,
                                sum_values<kHeads, T, kHeads == 1>};

// For up to `heads`. Heads that are no whole number of vectors are rare, and are taken one by one.
template <int kHeads = kMaxHeads>
Products products_for(int64_t heads, DType dtype) {
  if constexpr (kHeads > 1) {
    if (heads < kHeads) return products_for<kHeads - 1>(heads, dtype);
  }
  if (dtype == DType::kF16) return kProducts<kHeads, uint16_t>;
  if (dtype == DType::kI8) return kProducts<kHeads, int8_t>;
  // Rows of float32 take so long to come from memory that taller tiles would gain nothing.
  return kProducts<std::min(kHeads, 2), float>;
}

class Decoding final : public AttentionStep {
 public:
  Decoding(const Op::AnyAttention& op, ScratchLayout& layout)
      : AttentionStep(op),
        lines_(q_.sizes[0] * q_.sizes[2]),
        part_stride_(
            round_up<int64_t>(v_.sizes[3] + kSoftmaxStateSize, kAlignment / sizeof(float))),
        scores_(layout.add<float>(group_ * kScoreStride)),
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
      // The queries of a batch take turns, so that a block comes from memory only once.
      const int64_t queries = q_.sizes[2], block = item / queries, head = block / blocks_;
      const Place place = {head / k_.sizes[1] * queries + item % queries,
                           head % k_.sizes[1] * group_, block % blocks_};
      attend(place, scores_.in(scratch));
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

  // For the group of heads that starts at `at.head`.
  void attend(const Place& at, float* scores) const {
    const int64_t batch = batch_of(at.line);
    const int64_t query = query_of(at.line);
    const int64_t first = at.block * kKeyBlock;
    const int64_t count = visible(query, first);
    if (count == 0) return;
    const int64_t head = at.head / group_, size = size_of(k_.dtype);
    const KeyRows keys = {rows_of(k_, batch, head).from(first), count, q_.sizes[3]};
    const KeyRows values = {rows_of(v_, batch, head).from(first), count, v_.sizes[3]};
    // After a head's last block, the next item reads the next head's first.
    const int64_t next = (at.block + 1) % blocks_ * kKeyBlock;
    const KeyRows next_keys = {rows_of(k_, batch, head + (next == 0 ? 1 : 0)).from(next),
                               visible(query, next), keys.length};

    const bool has_tails = keys.length % kLanes != 0 || values.length % kLanes != 0;
    const Products most =
        products_for(has_tails ? 1 : split_at_most(group_, kMaxHeads).largest(), k_.dtype);
    const Products rest = products_for(group_ % most.heads, k_.dtype);
    // Calls `function(products, their first head, chunk)`.
    const auto for_each_chunk = [&](const KeyRows& block, const KeyRows& after,
                                    const auto& function) {
      const int64_t lead = round_up(ceil_div(kBytesAhead, kRuns * block.length * size + 1), kRun);
      for (int64_t row = 0; row < block.quarter; row += kRun) {
        const bool is_past = row + lead >= block.quarter;
        const Chunk chunk = {
            row,
            is_past ? after.rows.from(row + lead - block.quarter) : block.rows.from(row + lead),
            is_past ? after.quarter : block.quarter};
        for (int64_t i = 0; i < group_; i += most.heads)
          function(i + most.heads <= group_ ? most : rest, i, chunk);
      }
    };
    const float* queries = head_of<const float>(q_, batch, at.head).at(query, 0);
    for_each_chunk(keys, values, [&](const Products& products, int64_t i, const Chunk& chunk) {
      products.score_keys(queries + i * q_.strides[1], q_.strides[1], keys, chunk,
                          scores + i * kScoreStride);
    });
    const Matrix<float> parts = {part_of(at), blocks_ * part_stride_, 1};
    for (int64_t i = 0; i < group_; ++i) {
      std::fill_n(parts.at(i, 0), values.length, 0.0F);
      weigh({at.line, at.head + i, at.block}, count, scores + i * kScoreStride);
    }
    for_each_chunk(values, next_keys, [&](const Products& products, int64_t i, const Chunk& chunk) {
      products.add_values(scores + i * kScoreStride, values, chunk, parts.at(i, 0),
                          parts.row_stride);
    });
  }

  // Multiplies what `row` has for each key of a block by that key's scale, if it has one.
  [[gnu::noinline]] void apply(const TensorView& scales, const Place& at, int64_t count,
                               float* row) const {
    if (k_.dtype != DType::kI8) return;
    const auto factors = head_of<const float>(scales, batch_of(at.line), at.head / group_)
                             .from(at.block * kKeyBlock, 0);
    int64_t key = 0;
    for (; factors.row_stride == 1 && key + kLanes <= count; key += kLanes)
      store(load(row + key) * load(factors.data + key), row + key);
    for (; key < count; ++key) row[key] *= *factors.at(key, 0);
  }

  void weigh(const Place& at, int64_t count, float* row) const {
    const int64_t padded = round_up(count, kLanes);
    scale_row(row, padded, scale_);
    apply(k_scales_, at, count, row);
    float buffer[kKeyBlock];
    const float* bias = mask_ == nullptr ? nullptr
                                         : bias_of(batch_of(at.line), at.head, query_of(at.line),
                                                   at.block * kKeyBlock, count, buffer);
    float* softmax = part_of(at) + v_.sizes[3];
    const float max = softmax[0] = mask_row(row, count, bias);
    softmax[1] = exponentiate_row(row, padded, max == -INFINITY ? 0 : max, row);
    apply(v_scales_, at, count, row);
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

Step& plan_decoding(const Op::AnyAttention& op, Planner& planner) {
  return planner.make<Decoding>(op, planner.scratch);
}

RUSHLIGHT_END_ISA
