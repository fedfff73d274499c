#include "runtime/cpu/attention/tiles.h"

#include <algorithm>
#include <cmath>

#include "runtime/cpu/simd/functions.h"
#include "runtime/cpu/simd/integers.h"
#include "runtime/cpu/simd/transpose.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Head sizes are multiples of these heights, which 6 would not be.
constexpr int kShortTile = 4;
constexpr int kTallTile = 8;

struct FloatProducts {
  RUSHLIGHT_INLINE static void add(Vec& sum, Vec a, const float* b) {
#ifdef RUSHLIGHT_ISA_NEON
    auto raw = sum.raw;
    __asm__("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(raw) : "w"(a.raw), "w"(*b));
    sum.raw = raw;
#else
    accumulate(sum, a, splat(*b));
#endif
  }
};

// The rows from `begin` on, in register tiles that may end past `end`, where they repeat a row.
template <class Products, int kRows, int kVectors>
void multiply_rows(const TileProduct& product, int64_t begin, int64_t end) {
  const int64_t step = product.lhs.column_stride;
  const float* const rhs_end = product.rhs + product.depth * kTileQueries;
  for (int64_t first = begin; first < end; first += kRows) {
    Vec sums[kRows * kVectors];
    const float* lhs[kRows];
    RUSHLIGHT_UNROLL
    for (Vec& sum : sums) sum = zeros();
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row)
      lhs[row] = product.lhs.at(std::min(first + row, end - 1), 0);
    int64_t k = 0;
    for (const float* rhs = product.rhs; rhs != rhs_end; rhs += kTileQueries, k += step) {
      Vec factors[kVectors];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) factors[v] = load(rhs + v * kLanes);
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        Products::add(sums[i], factors[i % kVectors], lhs[i / kVectors] + k);
    }
    float* const out = product.out + first * kTileQueries;
    const auto place = [out](int i) {
      return out + i / kVectors * kTileQueries + i % kVectors * kLanes;
    };
    if (const float* decays = product.decays) {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        accumulate(sums[i], load(place(i)), load(decays + i % kVectors * kLanes));
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) store(sums[i], place(i));
  }
}

template <class Products, int kVectors = kQueryVectors>
void multiply_tile(const TileProduct& product) {
  if constexpr (kVectors > 1) {
    if (product.vectors < kVectors) return multiply_tile<Products, kVectors - 1>(product);
  }
  if constexpr (kVectors == 1) {  // Short tiles would wait on the latency of their FMAs.
    multiply_rows<Products, kTallTile, 1>(product, 0, product.rows);
  } else {
    int64_t tall = 0;
    if constexpr (kTallTile * kVectors < kRegisters) {
      const int64_t rest = product.rows % kTallTile;
      tall = product.rows - (rest <= kShortTile ? rest : 0);
      multiply_rows<Products, kTallTile, kVectors>(product, 0, tall);
    }
    multiply_rows<Products, kShortTile, kVectors>(product, tall, product.rows);
  }
}

// The scores of four consecutive keys.
struct KeyBundle {
  RUSHLIGHT_INLINE static Bundle read(const float* from) {
    Bundle bundle;
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kBundleSize; ++i) bundle.parts[i] = load(from + i * kTileQueries);
    return bundle;
  }
  RUSHLIGHT_INLINE static void write(const Bundle& bundle, float* to) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kBundleSize; ++i) store(bundle.parts[i], to + i * kTileQueries);
  }
};

}  // namespace

// With no lane masks, a last square overlaps the one before, and a row shorter than one is scalar.
void load_lanes(const float* const (&rows)[kLanes], int64_t count, float factor, float* tile) {
  if (!kHasLaneMasks && count < kLanes) {
    for (int64_t i = 0; i < count * kLanes; ++i)
      tile[i / kLanes * kTileQueries + i % kLanes] = rows[i % kLanes][i / kLanes] * factor;
    return;
  }
  for (int64_t done = 0; done < count; done += kLanes) {
    const int64_t first = kHasLaneMasks ? done : std::min(done, count - kLanes);
    const std::conditional_t<kHasLaneMasks, FirstLanes, AllLanes> lanes(
        std::min<int64_t>(kLanes, count - first));
    Vec square[kLanes];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = lanes.read(rows[i] + first) * splat(factor);
    transpose_in_registers(square);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) store(square[i], tile + (first + i) * kTileQueries);
  }
}

bool store_lanes(const float* tile, int64_t count, Vec factors, float filler,
                 float* const (&rows)[kLanes]) {
  const Mask is_filled = factors == splat(INFINITY);
  Vec probe = zeros();
  const auto result = [&](int64_t row) RUSHLIGHT_INLINE_LAMBDA {
    const Vec product = load(tile + row * kTileQueries) * factors;
    probe = probe + (product - product);
    return select(is_filled, splat(filler), product);
  };
  if (count < kLanes) {
    for (int64_t row = 0; row < count; ++row) {
      float lanes[kLanes];
      store(result(row), lanes);
      for (int i = 0; i < kLanes; ++i) rows[i][row] = lanes[i];
    }
  }
  for (int64_t done = 0; done < count && count >= kLanes; done += kLanes) {
    const int64_t first = std::min(done, count - kLanes);
    Vec square[kLanes];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) square[i] = result(first + i);
    transpose_in_registers(square);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kLanes; ++i) store(square[i], rows[i] + first);
  }
  return sum_of_lanes(select(is_filled, zeros(), probe)) == 0;
}

void multiply_floats(const TileProduct& product) { multiply_tile<FloatProducts>(product); }

#ifdef RUSHLIGHT_ISA_AVX512
namespace {

struct PairProducts {
  RUSHLIGHT_INLINE static void add(Vec& sum, Vec a, const float* b) {
    auto raw = sum.raw;
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(splat(*b).raw));
    sum.raw = raw;
  }
};

RUSHLIGHT_INLINE Ints round_to_bf16(Vec low, Vec high) {
  Ints pairs;
  __asm__("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs) : "v"(high.raw), "v"(low.raw));
  return pairs;
}

}  // namespace

void multiply_pairs(const TileProduct& product) { multiply_tile<PairProducts>(product); }

void pair_rows(Matrix<const float> from, int64_t rows, int64_t columns, Matrix<float> to) {
  for (int64_t row = 0; row < rows; row += 2) {
    for_each_vector(columns, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
      const Vec odd = row + 1 < rows ? lanes.read(from.at(row + 1, 0) + i) : zeros();
      const auto halves =
          reinterpret_cast<Shorts>(round_to_bf16(lanes.read(from.at(row, 0) + i), odd));
      const Shorts pairs = __builtin_shufflevector(halves, halves, 0, 16, 1, 17, 2, 18, 3, 19, 4,
                                                   20, 5, 21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26,
                                                   11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
      lanes.write(as_floats(reinterpret_cast<Ints>(pairs)), to.at(row / 2, 0) + i);
    });
  }
}

void pair_columns(Matrix<const float> from, int64_t rows, int64_t columns, Matrix<float> to) {
  for (int64_t i = 0; i < columns; i += 2 * kLanes) {
    const int64_t low = std::min<int64_t>(columns - i, kLanes);
    const FirstLanes first(low), second(std::min<int64_t>(columns - i - low, kLanes));
    for (int64_t row = 0; row < rows; ++row) {
      const float* source = from.at(row, 0) + i;
      store_ints(round_to_bf16(first.read(source), second.read(source + low)),
                 to.at(row, 0) + i / 2);
    }
  }
}
#endif

void TileSoftmax::weigh(float* scores, int64_t keys, int64_t vectors) {
  const int64_t end = round_up(keys, kBundleSize) * kTileQueries;
  for (int64_t lane = 0; lane < vectors * kLanes; lane += kLanes, scores += kLanes) {
    for (int64_t at = keys * kTileQueries; at < end; at += kTileQueries)
      store(splat(-INFINITY), scores + at);
    const Vec before = load(max + lane);
    Bundle peaks = at_least(KeyBundle::read(scores), before);
    for (int64_t at = kBundleSize * kTileQueries; at < end; at += kBundleSize * kTileQueries)
      peaks = at_least(peaks, KeyBundle::read(scores + at));
    const Vec peak =
        joined(peaks, [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return at_least(a, b); });
    const Vec shift = select(peak == splat(-INFINITY), zeros(), peak);
    Vec sum = zeros();
    for (int64_t at = 0; at < end; at += kBundleSize * kTileQueries) {
      const Bundle weights = exp_in_range(KeyBundle::read(scores + at) - shift);
      KeyBundle::write(weights, scores + at);
      sum = sum + joined(weights, [](Vec a, Vec b) RUSHLIGHT_INLINE_LAMBDA { return a + b; });
    }
    const Vec factor = exp_in_range(before - shift);
    store(peak, max + lane);
    store(mul_add(load(total + lane), factor, sum), total + lane);
    store(factor, decay + lane);
  }
}

RUSHLIGHT_END_ISA
