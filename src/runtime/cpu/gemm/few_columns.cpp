#include "runtime/cpu/gemm/few_columns.h"

#include "runtime/cpu/elementwise/post_ops.h"

#ifdef RUSHLIGHT_ISA_AVX512
RUSHLIGHT_BEGIN_ISA
namespace few_columns {
namespace {

constexpr int kQuad = 4;

// The vectors for four terms of all the columns. There are tiles for 1, 2, 3 and 6.
int vectors_for(int64_t columns) {
  return static_cast<int>(ceil_div<int64_t>(columns > 3 * kQuad ? kMaxColumns : columns, kQuad));
}

// Regroups one panel's rows for a run, `vectors` vectors for each quad of them.
void regroup(const float* rows, int64_t length, int vectors, int stride, float* to) {
  // Lane i wants term i % 4 of column i / 4, from a pair of rows.
  const hn::RebindToSigned<Floats> ints;
  const auto lane = hn::Iota(ints, 0);
  const auto first = hn::ShiftRight<2>(lane) + hn::ShiftLeft<4>(lane & hn::Set(ints, 1));
  for (int64_t k = 0; k < length; k += kQuad, to += int64_t{stride} * kLanes) {
    Vec terms[kQuad];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kQuad; ++i)
      terms[i] = k + i < length ? load(rows + (k + i) * kPanelWidth) : zeros();
    for (int v = 0; v < vectors; ++v) {
      const __m512i from = (first + hn::Set(ints, v * kQuad)).raw;
      _mm512_storeu_ps(
          to + int64_t{v} * kLanes,
          _mm512_mask_blend_ps(0xCCCC, _mm512_permutex2var_ps(terms[0].raw, from, terms[1].raw),
                               _mm512_permutex2var_ps(terms[2].raw, from, terms[3].raw)));
    }
  }
}

// The first lanes get the total of each column of up to four vectors.
template <int kCount>
RUSHLIGHT_INLINE Vec totals(const Vec* sums) {
  const Vec low = pair_sums(sums[0], sums[kCount > 1 ? 1 : 0]);
  if constexpr (kCount <= 2) return pair_sums(low, low);
  return pair_sums(low, pair_sums(sums[2], sums[kCount - 1]));
}

template <int kVectors>
void multiply_quads(const Gemm& gemm) {
  constexpr int kResults = kVectors > kQuad ? 2 : 1;
  constexpr int kRows = kTileRows / kResults;
  const FirstLanes last(gemm.columns - (kResults - 1) * kLanes);
  const auto rest = static_cast<__mmask8>((1U << gemm.length % kQuad) - 1);
  for (int64_t row = 0; row < gemm.rows; row += kRows) {
    const int64_t rows = std::min<int64_t>(kRows, gemm.rows - row);
    Vec acc[kRows][kVectors];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) acc[i / kVectors][i % kVectors] = zeros();
    const float* rhs = gemm.rhs;
    const float* const* runs = gemm.lhs + row;
    for (int64_t segments = gemm.segments; segments > 0; --segments, runs += gemm.rows) {
      const float* lhs[kRows];
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows; ++i)
        lhs[i] = runs[rows == kRows ? i : std::min<int64_t>(i, rows - 1)];
      int64_t k = gemm.lhs_offset;
      const auto add_quad = [&](const auto& read) RUSHLIGHT_INLINE_LAMBDA {
        Vec factors[kVectors];
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v, rhs += kLanes) factors[v] = load(rhs);
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const Vec x = Vec{_mm512_broadcast_f32x4(read(lhs[i] + k))};
          RUSHLIGHT_UNROLL
          for (int v = 0; v < kVectors; ++v) accumulate(acc[i][v], x, factors[v]);
        }
      };
      for (const int64_t end = k + gemm.length / kQuad * kQuad; k != end; k += kQuad)
        add_quad([](const float* at) RUSHLIGHT_INLINE_LAMBDA { return _mm_loadu_ps(at); });
      if (rest != 0)
        add_quad([=](const float* at)
                     RUSHLIGHT_INLINE_LAMBDA { return _mm_maskz_loadu_ps(rest, at); });
    }
    Vec sums[kRows][kResults];
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      sums[i][0] = totals<std::min(kVectors, kQuad)>(acc[i]);
      if constexpr (kResults > 1) sums[i][1] = totals<kVectors - kQuad>(acc[i] + kQuad);
    }
    add_to_acc(sums, rows, last, gemm.to.start + row * gemm.to.start_stride, gemm.to.start_stride);
    store_tile(sums, rows, last, gemm.to.post_ops, gemm.to.out, gemm.to.out_stride, row, 0);
  }
}

}  // namespace

bool is_faster(const LayerShape& shape) {
  if (shape.groups > 1 || shape.columns > kMaxColumns) return false;
  // Totalling a vector takes about as long as two multiply-adds.
  const int64_t quads = shape.segments * ceil_div<int64_t>(shape.length, kQuad) + 2;
  return quads * vectors_for(shape.columns) <
         shape.segments * shape.length * ceil_div<int64_t>(shape.columns, kLanes);
}

// The regrouped weight, and then room to widen one run of a panel.
int64_t staging_bytes(int64_t /*rows*/, int64_t segments, int64_t length) {
  return (segments * kMaxColumns + kPanelWidth) * round_up<int64_t>(length, kQuad) *
         int64_t{sizeof(float)};
}

void multiply(Gemm gemm, const GemmPiece& piece, std::byte* staging) {
  const int vectors = vectors_for(gemm.columns);
  const int64_t run_size = ceil_div<int64_t>(gemm.length, kQuad) * vectors * kLanes;
  auto* regrouped = reinterpret_cast<float*>(staging);
  float* buffer = regrouped + gemm.segments * run_size;
  for (int first = 0; first < vectors; first += kQuad) {
    for (int64_t i = 0; i < gemm.segments; ++i) {
      const int64_t row = piece.row + i * piece.weight.padded(gemm.length);
      regroup(piece.weight.floats(piece.channel + int64_t{first} * kQuad, row, gemm.length, buffer),
              gemm.length, std::min(kQuad, vectors - first), vectors,
              regrouped + i * run_size + int64_t{first} * kLanes);
    }
  }
  gemm.rhs = regrouped;
  constexpr void (*kByVectors[])(const Gemm&) = {multiply_quads<1>, multiply_quads<2>,
                                                 multiply_quads<3>, multiply_quads<6>};
  kByVectors[std::min(vectors, kQuad) - 1](gemm);
}

}  // namespace few_columns
RUSHLIGHT_END_ISA
#endif
