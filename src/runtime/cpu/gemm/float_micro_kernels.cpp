// The micro-kernels for a float32 LHS. The table is at the end.
#include <cstring>

#include "runtime/cpu/gemm/few_columns.h"
#include "runtime/cpu/gemm/float_tiles.h"
#include "runtime/cpu/gemm/micro_kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

void multiply_floats(Gemm gemm, const GemmPiece& rhs, std::byte* /*staging*/) {
  gemm.rhs = rhs.weight.at<float>(rhs.channel, rhs.row) + rhs.channel % kPanelWidth;
  gemm.panel_stride = rhs.weight.panel_bytes() / int64_t{sizeof(float)};
  multiply(gemm);
}

// A narrow weight is turned to floats in registers.
void multiply_few_rows(Gemm gemm, const GemmPiece& rhs, std::byte* staging) {
  rhs.weight.multiply_few_rows(gemm, rhs.channel, reinterpret_cast<float*>(staging));
}

int64_t few_rows_bytes(int64_t rows, int64_t segments, int64_t length) {
  return rows * Weight::few_rows_stride(segments * length) * int64_t{sizeof(float)};
}

// Each piece of a narrow weight is turned to floats once, for a whole block of rows.
void multiply_widened(Gemm gemm, const GemmPiece& rhs, std::byte* staging) {
  auto* panels = reinterpret_cast<float*>(staging);
  gemm.rhs = panels;
  gemm.panel_stride = gemm.segments * gemm.length * kPanelWidth;
  const int64_t run = rhs.weight.padded(gemm.length);
  for (int64_t column = 0; column < gemm.columns; column += kPanelWidth) {
    for (int64_t i = 0; i < gemm.segments; ++i, panels += gemm.length * kPanelWidth)
      rhs.weight.widen(rhs.channel + column, rhs.row + i * run, gemm.length, panels);
  }
  multiply(gemm);
}

int64_t widened_bytes(int64_t /*rows*/, int64_t segments, int64_t length) {
  return segments * length * kStripWidth * int64_t{sizeof(float)};
}

#ifdef RUSHLIGHT_ISA_AVX512
struct Bf16Pair {
  uint16_t terms[2];
};

// AVX-512 BF16. Both of its instructions take subnormal numbers for zeros.
struct Bf16Dot {
  using Lane = Bf16Pair;
  static constexpr bool kPicksLanes = false, kIsForManyRows = true;

  RUSHLIGHT_INLINE static Ints load(const Lane* at) { return load_ints(at); }
  RUSHLIGHT_INLINE static Ints splat(const Lane* at) { return splat_word(at); }
  RUSHLIGHT_INLINE static void add(Vec& sum, Ints a, Ints b) {
    auto raw = sum.raw;
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a), "v"(b));
    sum.raw = raw;
  }
  RUSHLIGHT_INLINE static void add_splat(Vec& sum, const Lane* at, Ints b) {
    auto raw = sum.raw;
    __asm__("vdpbf16ps %2%{1to16%}, %1, %0" : "+v"(raw) : "v"(b), "m"(*at));
    sum.raw = raw;
  }
  // The floats of `low` and then of `high`, rounded to nearest. A NaN stays one.
  RUSHLIGHT_INLINE static Ints round(Vec low, Vec high) {
    Ints pairs;
    __asm__("vcvtne2ps2bf16 %2, %1, %0" : "=v"(pairs) : "v"(high.raw), "v"(low.raw));
    return pairs;
  }
};

// The staging memory holds a pointer to each run, and then the runs rounded to bfloat16.
int64_t bf16_table_bytes(int64_t runs) {
  return round_up<int64_t>(runs * sizeof(Bf16Pair*), kAlignment);
}

int64_t bf16_bytes(int64_t rows, int64_t segments, int64_t length) {
  return bf16_table_bytes(rows * segments) + rows * segments * round_up<int64_t>(length, 2) * 2 +
         kVectorBytes;
}

// Runs that overlap, as under neighbouring windows, are rounded once and overlap again.
void round_lhs(const Gemm& block, std::byte* staging) {
  const int64_t runs = block.rows * block.segments;
  auto* table = reinterpret_cast<const Bf16Pair**>(staging);
  auto* to = reinterpret_cast<Bf16Pair*>(staging + bf16_table_bytes(runs));
  // An odd run must end in a zero, so it shares nothing but all of itself.
  const uintptr_t max_advance = block.length % 2 == 0 ? block.length * sizeof(float) : 0;
  for (int64_t run = 0; run < runs;) {
    const float* from = block.lhs[run] + block.lhs_offset;
    int64_t length = block.length;
    for (table[run++] = to; run < runs; ++run) {
      const uintptr_t advance = reinterpret_cast<uintptr_t>(block.lhs[run]) -
                                reinterpret_cast<uintptr_t>(block.lhs[run - 1]);
      if (advance > max_advance || advance % (2 * sizeof(float)) != 0) break;
      length += static_cast<int64_t>(advance / sizeof(float));
      table[run] = to + (length - block.length) / 2;
    }
    int64_t i = 0;
    for (; i + 2 * kLanes <= length; i += 2 * kLanes)
      store_ints(Bf16Dot::round(load(from + i), load(from + i + kLanes)), to + i / 2);
    if (i < length) {  // What this writes beyond the end is overwritten by the next run.
      const int64_t low = std::min<int64_t>(length - i, kLanes);
      store_ints(Bf16Dot::round(FirstLanes(low).read(from + i),
                                FirstLanes(length - i - low).read(from + i + low)),
                 to + i / 2);
    }
    to += ceil_div<int64_t>(length, 2);
  }
}

void multiply_bf16(Gemm gemm, const GemmPiece& rhs, std::byte* staging) {
  const auto* table = reinterpret_cast<const Bf16Pair* const*>(staging);
  multiply_tiles<Bf16Dot>({.rows = gemm.rows,
                           .columns = gemm.columns,
                           .lhs = table + rhs.segment * gemm.rows,
                           .lhs_offset = rhs.term / 2,
                           .segments = gemm.segments,
                           .length = ceil_div<int64_t>(gemm.length, 2),
                           .rhs = rhs.weight.at<Bf16Pair>(rhs.channel, rhs.row),
                           .panel_stride = rhs.weight.panel_bytes() / int64_t{sizeof(Bf16Pair)},
                           .next = gemm.next,
                           .to = gemm.to});
}
#endif

using enum DType;
using Staging = FloatMicroKernel::Staging;
constexpr int kMr = kTileRows;
constexpr int kNr = kTileVectors * kLanes;
constexpr cpu_kernel::Demand kNarrow = {{kF16, kBF16, kI8}};
constexpr int64_t kFewRows = Weight::kFewRows;

#ifdef RUSHLIGHT_ISA_AVX512
constexpr FloatMicroKernel few_columns_row(float cost, bool (*suits)(const LayerShape&)) {
  // Fewer rows would not repay regrouping the weight.
  return {.traits = {.weight = {{kF32, kF16, kBF16, kI8}},
                     .min_rows = 32,
                     .suits = suits,
                     .mr = few_columns::kTileRows,
                     .nr = few_columns::kMaxColumns,
                     .cost = cost},
          .max_depth = 256,
          .staging = Staging::kRhs,
          .staging_bytes = few_columns::staging_bytes,
          .multiply = few_columns::multiply};
}
#endif

constexpr FloatMicroKernel kFloatTable[] = {
    {.traits = {.weight = {{kF32}}, .mr = kMr, .nr = kNr, .cost = 1}, .multiply = multiply_floats},
    // A few rows read each weight once, so they go down a whole panel in one stream.
    {.traits = {.weight = kNarrow, .max_rows = kFewRows, .mr = kMr, .nr = kPanelWidth, .cost = 1},
     .max_depth = INT64_MAX / 2,
     .staging = Staging::kLhs,
     .staging_bytes = few_rows_bytes,
     .multiply = multiply_few_rows},
    {.traits = {.weight = kNarrow, .min_rows = kFewRows + 1, .mr = kMr, .nr = kNr, .cost = 1},
     .staging = Staging::kRhs,
     .staging_bytes = widened_bytes,
     .multiply = multiply_widened},
#ifdef RUSHLIGHT_ISA_AVX512
    {.traits = {.needs = kAvx512Bf16,
                .weight = {{kBF16}},
                .min_rows = kFewRows + 1,
                .mr = kMr,
                .nr = kNr,
                .cost = 0.5},
     .max_depth = 2048,
     .staging = Staging::kBlock,
     .staging_bytes = bf16_bytes,
     .pack_lhs = round_lhs,
     .multiply = multiply_bf16},
    few_columns_row(0.75, few_columns::is_faster),
    few_columns_row(0.45,
                    [](const LayerShape& shape) {
                      return shape.columns <= kLanes / 2 && few_columns::is_faster(shape);
                    }),
#endif
};

}  // namespace

std::span<const FloatMicroKernel> float_micro_kernels() { return kFloatTable; }

void multiply(const Gemm& gemm) { multiply_tiles<Float32Dot>(gemm); }

void interleave_rows(const float** table, int64_t rows, int64_t segments, int64_t length,
                     float* buffer) {
  const int64_t tiles = ceil_div(rows, kTileRows);
  const int64_t whole = length - length % kUnroll;
  for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
    const int64_t height = rows / tiles + (tile < rows % tiles ? 1 : 0);
    for (int64_t segment = 0; segment < segments; ++segment) {
      const float** runs = table + segment * rows + row;
      const float* from[kTileRows];
      for (int i = 0; i < kTileRows; ++i) from[i] = runs[i < height ? i : 0];
      for (int64_t i = 0; i < height; ++i) runs[i] = buffer + i * kUnroll;
      const auto copy = [&](int64_t k, int64_t count) RUSHLIGHT_INLINE_LAMBDA {
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kTileRows; ++i)
          std::memcpy(buffer + i * kUnroll, from[i] + k, count * sizeof(float));
        buffer += kInterleavedStep;
      };
      for (int64_t k = 0; k < whole; k += kUnroll) copy(k, kUnroll);
      if (whole < length) copy(whole, length - whole);
    }
    row += height;
  }
}

RUSHLIGHT_END_ISA
