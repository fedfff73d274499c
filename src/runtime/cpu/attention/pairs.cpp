#include "runtime/cpu/attention/pairs.h"

#include <algorithm>

#include "runtime/cpu/gemm/requantize.h"
#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

#ifdef RUSHLIGHT_ISA_AVX512
namespace {

RUSHLIGHT_INLINE Ints round_to_bf16(Vec low, Vec high) {
  Ints pairs;
  __asm__("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs) : "v"(high.raw), "v"(low.raw));
  return pairs;
}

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

}  // namespace

void pair_keys(Matrix<const float> from, int64_t keys, int64_t depth, Matrix<float> to,
               float* /*scales*/) {
  for (int64_t i = 0; i < depth; i += 2 * kLanes) {
    const int64_t low = std::min<int64_t>(depth - i, kLanes);
    const FirstLanes first(low), second(std::min<int64_t>(depth - i - low, kLanes));
    for (int64_t key = 0; key < keys; ++key) {
      const float* source = from.at(key, 0) + i;
      store_ints(round_to_bf16(first.read(source), second.read(source + low)),
                 to.at(key, 0) + i / 2);
    }
  }
}

void pair_values(Matrix<const float> from, int64_t keys, int64_t width, Matrix<float> to,
                 float* /*scales*/) {
  pair_rows(from, keys, width, to);
}

void pair_queries(float* tile, int64_t depth, int64_t vectors, float* /*scales*/) {
  pair_rows({tile, kTileQueries, 1}, depth, vectors * kLanes, {tile, kTileQueries, 1});
}

void pair_weights(float* tile, int64_t keys, int64_t vectors, const float* /*value_scales*/,
                  float* scales) {
  pair_queries(tile, keys, vectors, scales);
}

bool are_coarse(const float* /*key_scales*/, int64_t /*keys*/, const float* /*query_scales*/,
                int64_t /*vectors*/) {
  return false;
}
#endif

#ifdef RUSHLIGHT_ISA_AVX2
namespace {

// A key, value or query is scaled to this length, and a query's weights to this sum. Rounding
// leaves those within an int16, so by the Cauchy-Schwarz and Hölder inequalities no sum overflows.
constexpr float kLevels = 32'000;

// Below this length, squares would underflow. Shorter vectors get fewer levels.
constexpr float kLeastLength = 1e-17F;

// Gives the factors that take `sizes` to kLevels, and their inverses.
RUSHLIGHT_INLINE Vec factors_for(Vec sizes, float least, Vec& scales) {
  sizes = at_least(sizes, splat(least));
  scales = sizes * splat(1 / kLevels) + (sizes - sizes);
  return splat(kLevels) / sizes;
}

RUSHLIGHT_INLINE __m256i rounded(Vec v) { return _mm256_cvtps_epi32(v.raw); }

RUSHLIGHT_INLINE Vec paired(Vec even, Vec odd) {
  return Vec{_mm256_castsi256_ps(
      _mm256_blend_epi16(rounded(even), _mm256_slli_epi32(rounded(odd), 16), 0xAA))};
}

// Copies a row to whole vectors, padded with zeros, and gives its factor.
[[gnu::noinline]] Vec measure_row(const float* from, int64_t count, float* to, float& scale) {
  Vec squares = zeros(), scales;
  for_each_vector(count, [&](int64_t i, auto lanes) RUSHLIGHT_INLINE_LAMBDA {
    const Vec part = lanes.read(from + i);
    squares = mul_add(part, part, squares);
    store(part, to + i);
  });
  const Vec factor = factors_for(sqrt(splat(sum_of_lanes(squares))), kLeastLength, scales);
  scale = hn::GetLane(scales);
  return factor;
}

// Pairs one vector of each row of a tile, as `read(row)` gives it.
RUSHLIGHT_INLINE void pair_lanes(float* lanes, int64_t rows, Vec factors, const auto& read) {
  for (int64_t row = 0; row < rows; row += 2) {
    const Vec odd = row + 1 < rows ? read(row + 1) * factors : zeros();
    store(paired(read(row) * factors, odd), lanes + row / 2 * kTileQueries);
  }
}

}  // namespace

void pair_keys(Matrix<const float> from, int64_t keys, int64_t depth, Matrix<float> to,
               float* scales) {
  for (int64_t key = 0; key < keys; ++key) {
    float* row = to.at(key, 0);
    const Vec factor = measure_row(from.at(key, 0), depth, row, scales[key]);
    for (int64_t i = 0; i < depth; i += kLanes) {
      const __m256i levels = rounded(load(row + i) * factor);
      _mm_storeu_si128(
          reinterpret_cast<__m128i*>(row + i / 2),
          _mm_packs_epi32(_mm256_castsi256_si128(levels), _mm256_extracti128_si256(levels, 1)));
    }
  }
}

void pair_values(Matrix<const float> from, int64_t keys, int64_t width, Matrix<float> to,
                 float* scales) {
  for (int64_t key = 0; key < keys; key += 2) {
    // The partner of a last key is multiplied by a weight of zero.
    const int64_t next = std::min(key + 1, keys - 1);
    const Vec even = measure_row(from.at(key, 0), width, to.at(key, 0), scales[key]);
    const Vec odd = measure_row(from.at(next, 0), width, to.at(next, 0), scales[next]);
    for (int64_t i = 0; i < width; i += kLanes) {
      store(paired(load(to.at(key, 0) + i) * even, load(to.at(next, 0) + i) * odd),
            to.at(key / 2, 0) + i);
    }
  }
}

void pair_queries(float* tile, int64_t depth, int64_t vectors, float* scales) {
  for (; vectors > 0; --vectors, tile += kLanes, scales += kLanes) {
    const auto read = [=](int64_t row)
                          RUSHLIGHT_INLINE_LAMBDA { return load(tile + row * kTileQueries); };
    Vec squares = zeros(), own;
    for (int64_t row = 0; row < depth; ++row) squares = mul_add(read(row), read(row), squares);
    pair_lanes(tile, depth, factors_for(sqrt(squares), kLeastLength, own), read);
    store(own, scales);
  }
}

void pair_weights(float* tile, int64_t keys, int64_t vectors, const float* value_scales,
                  float* scales) {
  for (; vectors > 0; --vectors, tile += kLanes, scales += kLanes) {
    const auto read = [=](int64_t key) RUSHLIGHT_INLINE_LAMBDA {
      return load(tile + key * kTileQueries) * splat(value_scales[key]);
    };
    Vec even = keys % 2 == 1 ? read(keys - 1) : zeros(), odd = zeros(), own;
    for (int64_t key = 1; key < keys; key += 2) {
      even = even + read(key - 1);
      odd = odd + read(key);
    }
    pair_lanes(tile, keys, factors_for(even + odd, 1e-30F, own), read);
    store(own, scales);
  }
}

// The errors of either vector, which are within half a level, meet the other's whole length.
bool are_coarse(const float* key_scales, int64_t keys, const float* query_scales, int64_t vectors) {
  constexpr float kUsualError = 0.41F * kLevels;
  return largest_of(key_scales, keys) * largest_of(query_scales, vectors * kLanes) >
         0.01F / kUsualError;
}
#endif

RUSHLIGHT_END_ISA
