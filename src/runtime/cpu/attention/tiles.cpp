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
  /// How many vectors of a row of the RHS stay in registers. Each product reads the others anew.
  static constexpr int kHeldVectors = kQueryVectors;
  /// Whether a tile with few sums would wait on their latency.
  static constexpr bool kHasSlowSums = true;

  RUSHLIGHT_INLINE static Vec total(Vec sum, const TileProduct& /*product*/, int64_t /*row*/,
                                    int /*vector*/) {
    return sum;
  }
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
      for (int i = 0; i < kRows * kVectors; ++i) {
        const int v = i % kVectors;
        if (v >= Products::kHeldVectors) factors[v] = load((rhs = opaque(rhs)) + v * kLanes);
        Products::add(sums[i], factors[v], lhs[i / kVectors] + k);
      }
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = Products::total(sums[i], product, first + i / kVectors, i % kVectors);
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
  if constexpr (kVectors == 1 && Products::kHasSlowSums) {
    multiply_rows<Products, kTallTile, 1>(product, 0, product.rows);
  } else {
    int64_t tall = 0;
    if constexpr (kTallTile * kVectors < kRegisters && Products::kHasSlowSums) {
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

struct PairProducts : FloatProducts {
  RUSHLIGHT_INLINE static void add(Vec& sum, Vec a, const float* b) {
    auto raw = sum.raw;
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(splat(*b).raw));
    sum.raw = raw;
  }
};

}  // namespace
#elif defined(RUSHLIGHT_ISA_AVX2)
namespace {

struct PairProducts {
  static constexpr int kHeldVectors = 2;  // The products need a register too.
  static constexpr bool kHasSlowSums = false;

  RUSHLIGHT_INLINE static void add(Vec& sum, Vec a, const float* b) {
    auto raw = sum.raw;
    Ints products;
    __asm__ volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                     : "+x"(raw), "=&x"(products)
                     : "x"(splat(*b).raw), "xm"(a.raw));
    sum.raw = raw;
  }
  RUSHLIGHT_INLINE static Vec total(Vec sum, const TileProduct& product, int64_t row, int vector) {
    sum = to_floats(as_ints(sum)) * load(product.lane_scales + vector * kLanes);
    return product.row_scales != nullptr ? sum * splat(product.row_scales[row]) : sum;
  }
};

}  // namespace
#endif

#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
void multiply_pairs(const TileProduct& product) { multiply_tile<PairProducts>(product); }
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
