// The table of micro-kernels for an int8 LHS, with the packing that some of them need.
#include "runtime/cpu/gemm/integer_dots.h"
#include "runtime/cpu/gemm/micro_kernels.h"
#include "runtime/cpu/gemm/scaled_nibbles.h"
#include "runtime/cpu/gemm/small_inputs.h"
#include "runtime/cpu/simd/kernels.h"
#ifdef RUSHLIGHT_ISA_AVX2
#include "runtime/cpu/gemm/scaled_nibbles_avx2.h"
#endif

RUSHLIGHT_BEGIN_ISA
namespace {

// Starts each span of a row from an offset that cancels the nibbles' bias.
template <class Dots>
void sum_spans(const IntegerGemm& shared, int64_t rows) {
  const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
  int32_t* offsets = gemm.offsets;
  for (int64_t row = 0; row < rows; ++row) {
    const int8_t* x = gemm.rows[row];  // Only linear layers have such weights, so it is one run.
    for (int64_t span = 0; span < gemm.spans; ++span) {
      int32_t sum = 0;
      const int64_t end = std::min((span + 1) * gemm.span_lines, gemm.lines);
      for (int64_t line = span * gemm.span_lines; line < end; ++line) {
        // Eight at a time: made unsigned, added in pairs, and gathered by a multiplication.
        constexpr uint64_t kOnes = 0x0001'0001'0001'0001;
        uint64_t bytes = 0;
        __builtin_memcpy(&bytes, x + line * Dots::kDepth, sizeof bytes);
        bytes ^= 0x8080 * kOnes;
        const uint64_t pairs = (bytes & 0xFF * kOnes) + (bytes >> 8 & 0xFF * kOnes);
        sum += static_cast<int32_t>(pairs * kOnes >> 48) - 8 * 128;
      }
      offsets[span * gemm.offset_stride + row] = Dots::word_for(-kNibbleBias * sum);
    }
  }
}

#ifndef RUSHLIGHT_ISA_NEON
// For PairedDots, starts each row from minus the products of its pairs.
void sum_pairs(const IntegerGemm& shared, int64_t rows) {
  const IntegerGemm gemm = shared;
  const int64_t whole = std::max<int64_t>(0, gemm.run_lines - 1) / kLanes * kLanes;
  const Ints last =
      as_ints(select(first_lanes(gemm.run_lines - whole), as_floats(~Ints{}), zeros()));
  constexpr int kRows = 4;
  for (int64_t row = 0; row < rows; row += kRows) {
    Ints sums[kRows] = {};
    const auto subtract = [&](int64_t start, Ints mask) RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const int8_t* x = gemm.rows[row + i] + gemm.lhs_offset + start;
        sums[i] -= mask & pair_products(reinterpret_cast<Shorts>(load_ints(x)),
                                        reinterpret_cast<Shorts>(load_ints(x + gemm.plane)));
      }
    };
    for (int64_t line = 0; line < gemm.lines; line += gemm.run_lines) {
      const int64_t start = gemm.line_starts[line];
      for (int64_t k = 0; k < whole; k += kLanes) subtract(start + 4 * k, ~Ints{});
      subtract(start + 4 * whole, last);
    }
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows; ++i)
      gemm.offsets[row + i] = static_cast<int32_t>(sum_of_lanes(sums[i]));
  }
}

void widen_strip(IntegerGemm& gemm, int64_t vectors, int8_t* to) {
  constexpr int64_t kLineBytes = ShortDots::kLineBytes;
  const int8_t* const panels = std::exchange(gemm.rhs, to);
  const int64_t panel_stride = std::exchange(gemm.panel_stride, 2 * kLineBytes * gemm.lines);
  for (int64_t column = 0; column < vectors * kLanes; column += kPanelWidth) {
    const int8_t* from = panels + column / kPanelWidth * panel_stride;
    Ints sums[kVectorsPerPanel] = {};
    for (int64_t lines = gemm.lines; lines > 0; --lines, from += kLineBytes, to += 2 * kLineBytes) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectorsPerPanel; ++v) {
        const auto [even, odd] = ShortDots::weights(from + v * kVectorBytes);
        store_ints(reinterpret_cast<Ints>(even), to + v * kVectorBytes);
        store_ints(reinterpret_cast<Ints>(odd), to + v * kVectorBytes + kLineBytes);
        add_pair_products(sums[v], even, odd);
      }
    }
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectorsPerPanel; ++v)
      store_ints(-sums[v], gemm.column_offsets + column + v * kLanes);
  }
}
#endif

// A row of the table. The rest of its traits come from `Dots`.
template <class Dots>
constexpr IntegerMicroKernel row(MicroKernel traits, IntegerMicroKernel packing = {}) {
  constexpr bool kCanRequantize = std::is_same_v<Dots, RequantizingDots>;
  constexpr bool kMayBeLanewise = Dots::kDepth == 4 && !Dots::kIsPaired && !kCanRequantize;
  traits.weight = {.layouts = {Dots::kDepth == 8 ? Layout::kNibblePanels : Layout::kDotPanels}};
  traits.takes_groups_of_scales = !Dots::kIsPaired;
  traits.mr = Dots::kRows;
  traits.nr = Dots::kVectors * kLanes;
  return {traits,
          Dots::kDepth,
          Dots::kInputBias,
          Dots::kPlanes,
          Dots::kMaxLines,
          kCanRequantize,
          packing.sum_rows,
          packing.pack_rhs,
          SummingTiles<Dots, kMayBeLanewise>::multiply,
          packing.for_small_inputs};
}

template <class Dots>
constexpr IntegerMicroKernel nibble_row(MicroKernel traits) {
  return row<Dots>(traits, {.sum_rows = sum_spans<Dots>});
}

constexpr IntegerMicroKernel for_scaled_nibbles(IntegerMicroKernel kernel) {
  kernel.traits.weight.layouts = {Layout::kScaledNibblePanels};
  return kernel;
}

template <class Dots>
constexpr IntegerMicroKernel streaming_row(MicroKernel traits) {
  IntegerMicroKernel kernel = for_scaled_nibbles(nibble_row<Dots>(traits));
  kernel.traits.mr = StreamingTiles<Dots>::kTallest;
  kernel.max_lines = kScaledGroupLines;
  kernel.multiply = StreamingTiles<Dots>::multiply;
  kernel.has_streams = true;
  return kernel;
}

// From about this many rows on, unpacking a strip costs less than a multiplication for each group.
template <class Dots>
constexpr IntegerMicroKernel unpacking_row(uint32_t needs) {
  return for_scaled_nibbles(
      row<Dots>({.needs = needs, .min_rows = 17, .cost = 0.25}, {.pack_rhs = unpack_strip}));
}

constexpr IntegerMicroKernel kIntegerTable[] = {
#ifdef RUSHLIGHT_ISA_NEON
    row<ByteDots<Smull>>({.cost = 1}),
    nibble_row<NibbleDots<Smull>>({.cost = 1}),
    streaming_row<NibbleDots<Smull>>({.cost = 1}),
    row<ByteDots<Sdot>>({.needs = kArmDotProduct, .cost = 0.25}),
    nibble_row<NibbleDots<Sdot>>({.needs = kArmDotProduct, .cost = 0.25}),
    streaming_row<NibbleDots<Sdot>>({.needs = kArmDotProduct, .cost = 0.3}),
    unpacking_row<ByteDots<Sdot>>(kArmDotProduct),
#else
    row<ShortDots>({.cost = 1}),
    // From about this many rows on, the multiplications saved pay for widening the weight.
    row<PairedDots>(
        {.min_rows = 8, .cost = 0.75},
        {.sum_rows = sum_pairs, .pack_rhs = widen_strip, .for_small_inputs = kForSmallInputs}),
    nibble_row<ShortNibbleDots>({.cost = 0.5}),
    streaming_row<ShortNibbleDots>({.cost = 0.5}),
#endif
#ifdef RUSHLIGHT_ISA_AVX2
    {.traits = {.weight = {.layouts = {Layout::kScaledNibblePanels}},
                .min_rows = 13,
                .mr = UnpackedTiles::kRows,
                .nr = kPanelWidth,
                .cost = 0.4},
     .line_depth = ByteLines::kDepth,
     .input_bias = 128,
     .planes = 1,
     .max_lines = kMaxIntegerDepth,
     .pack_rhs = UnpackedTiles::unpack,
     .multiply = UnpackedTiles::multiply,
     .reorder_lhs = UnpackedTiles::interleave_groups},
#endif
#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
    row<ByteDots<Vnni>>({.needs = kVnni, .cost = 0.25}),
    nibble_row<NibbleDots<Vnni>>({.needs = kVnni, .cost = 0.25}),
    streaming_row<NibbleDots<Vnni>>({.needs = kVnni, .cost = 0.3}),
    unpacking_row<ByteDots<Vnni>>(kVnni),
#endif
};

}  // namespace

std::span<const IntegerMicroKernel> integer_micro_kernels() { return kIntegerTable; }

const IntegerMicroKernel& cheapest_for_bytes(int64_t rows, const Planner& planner) {
  const IntegerMicroKernel* best = integer_micro_kernels().data();  // It suits any call.
  for (const IntegerMicroKernel& kernel : integer_micro_kernels()) {
    const MicroKernel& traits = kernel.traits;
    if (planner.has(traits.needs) && traits.weight.layouts.lists(Layout::kDotPanels) &&
        rows >= traits.min_rows && rows <= traits.max_rows && traits.cost < best->traits.cost) {
      best = &kernel;
    }
  }
  return *best;
}

size_t count_micro_kernels() { return float_micro_kernels().size() + std::size(kIntegerTable); }

RUSHLIGHT_END_ISA
