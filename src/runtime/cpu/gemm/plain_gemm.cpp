#include "runtime/cpu/gemm/plain_gemm.h"

#include <algorithm>

#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A short tile repeats its last row. To subtract, it adds to the negated output and negates again.
template <class T, int kRows, int kVectors>
[[gnu::noinline]] void multiply_tile(const PlainGemm<T>& gemm, int64_t row, int64_t column) {
  const int64_t last = std::min<int64_t>(gemm.rows - row, kRows) - 1;
  const VectorOf<T> sign =
      splat_vector(static_cast<T>(gemm.update == GemmUpdate::kSubtract ? -1 : 1));
  const auto signed_as_asked = [&](VectorOf<T> v) RUSHLIGHT_INLINE_LAMBDA {
    return std::is_integral_v<T> ? v : v * sign;
  };
  const T* lhs[kRows];
  T* out[kRows];
  VectorOf<T> acc[kRows][kVectors] = {};
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kRows; ++i) {
    lhs[i] = gemm.lhs.at(row + std::min<int64_t>(i, last), 0);
    out[i] = gemm.out + (row + std::min<int64_t>(i, last)) * gemm.out_stride + column;
  }
  if (gemm.update != GemmUpdate::kAssign) {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) {
      acc[i / kVectors][i % kVectors] =
          signed_as_asked(load_vector(out[i / kVectors] + i % kVectors * kLanesOf<T>));
    }
  }
  const T* rhs = gemm.rhs + column;
  for (int64_t k = gemm.depth, at = 0; k > 0;
       --k, at += gemm.lhs.column_stride, rhs += gemm.rhs_stride) {
    VectorOf<T> factors[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = load_vector(rhs + v * kLanesOf<T>);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const VectorOf<T> x = splat_vector(lhs[i][at]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) acc[i][v] = multiply_add(x, factors[v], acc[i][v]);
    }
  }
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    store_vector(signed_as_asked(acc[i / kVectors][i % kVectors]),
                 out[i / kVectors] + i % kVectors * kLanesOf<T>);
  }
}

template <class T, int kVectors>
void multiply_tile_column(const PlainGemm<T>& gemm, int64_t column) {
  // Products of integers need registers of their own.
  constexpr int kRows = std::is_integral_v<T> ? 4 : kTileRows;
  int64_t row = 0;
  for (; gemm.rows - row > 2; row += kRows) multiply_tile<T, kRows, kVectors>(gemm, row, column);
  for (; row < gemm.rows; ++row) multiply_tile<T, 1, kVectors>(gemm, row, column);
}

}  // namespace

template <class T>
void multiply_plainly(const PlainGemm<T>& gemm) {
  int64_t done = 0;
  if constexpr (std::is_same_v<T, double>) {
    // One row has registers for a wide tile, without which each addition waits for the last.
    constexpr int kWide = 8;
    for (; gemm.rows == 1 && done + kWide <= gemm.vectors; done += kWide)
      multiply_tile<T, 1, kWide>(gemm, 0, done * kLanesOf<T>);
  }
  for (; done + kTileVectors <= gemm.vectors; done += kTileVectors) {
    multiply_tile_column<T, kTileVectors>(gemm, done * kLanesOf<T>);
  }
  for (; done < gemm.vectors; ++done) multiply_tile_column<T, 1>(gemm, done * kLanesOf<T>);
}

template void multiply_plainly(const PlainGemm<float>&);
template void multiply_plainly(const PlainGemm<double>&);
template void multiply_plainly(const PlainGemm<uint32_t>&);
template void multiply_plainly(const PlainGemm<uint64_t>&);

RUSHLIGHT_END_ISA
