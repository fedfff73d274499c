// Many rows times a weight in kScaledNibblePanels, without dot products.
//
// A strip is unpacked to signed nibbles in bytes. Two groups make a span, in which they take turns
// by pairs of inputs, so each int16 lane sums the 32 products of one group. One instruction then
// widens both sums, and applies their multipliers.
#pragma once

#include <array>

#include "runtime/cpu/gemm/scaled_nibbles.h"

RUSHLIGHT_BEGIN_ISA

class UnpackedTiles {
 public:
  static constexpr int kRows = 6, kVectors = kVectorsPerPanel;

  /// Puts the inputs of each whole span in the order of its weights.
  static void interleave_groups(int8_t* rows, int64_t count, int64_t row_bytes) {
    for (; count > 0; --count, rows += row_bytes) {
      for (int8_t* span = rows; span + kSpan <= rows + row_bytes; span += kSpan) {
        const auto a = reinterpret_cast<Shorts>(load_ints(span));
        const auto b = reinterpret_cast<Shorts>(load_ints(span + kScaledGroup));
        const Shorts halves[] = {
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
            __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15,
                                    31)};
        store_ints(reinterpret_cast<Ints>(halves[0]), span);
        store_ints(reinterpret_cast<Ints>(halves[1]), span + kScaledGroup);
      }
    }
  }

  static void unpack(IntegerGemm& gemm, int64_t vectors, int8_t* to) {
    const int64_t groups = gemm.lines / kGroupLines;
    const int8_t* panel = std::exchange(gemm.rhs, to);
    const int64_t panel_stride = std::exchange(
        gemm.panel_stride, gemm.lines * kLineBytes + ceil_div(groups, 2) * int64_t{sizeof(Header)});
    for (int64_t vector = 0; vector < vectors; vector += kVectors, panel += panel_stride) {
      Ints offsets[kVectors] = {}, first_multipliers[kVectors] = {};
      const int8_t* first = nullptr;
      const auto add = [&](const int8_t* lanes, const Ints* multipliers) RUSHLIGHT_INLINE_LAMBDA {
        fetch_after_group(lanes);
        if (first == nullptr) {
          first = lanes;
          std::copy_n(multipliers, kVectors, first_multipliers);
        } else {
          unpack_span(std::exchange(first, nullptr), lanes, first_multipliers, multipliers, offsets,
                      to);
          to += kSpanBytes;
        }
      };
      for_each_scaled_group<kVectors>(panel, groups, add);
      if (first != nullptr) {
        unpack_last_group(first, first_multipliers, to);
        to += kSpanBytes - kGroupLines * kLineBytes;
      }
      __builtin_memcpy(gemm.column_offsets + vector * kLanes, offsets, sizeof offsets);
    }
  }

  static void multiply(const IntegerGemm& shared, int64_t rows, int64_t vectors) {
    const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
    const int64_t depth = gemm.lines * ByteLines::kDepth;
    for (int64_t vector = 0; vector < vectors; vector += kVectors) {
      for (int64_t row = 0; row < rows; row += kRows) {
        const int8_t* x[kRows];
        int32_t* totals = gemm.sums + row * kIntegerStrip + vector * kLanes;
        RUSHLIGHT_UNROLL
        for (int i = 0; i < kRows; ++i) {
          x[i] = opaque(gemm.rows[row + i]);
          RUSHLIGHT_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            store_ints(load_ints(gemm.column_offsets + (vector + v) * kLanes),
                       totals + i * kIntegerStrip + v * kLanes);
          }
        }
        const int8_t* span = gemm.rhs + vector / kVectors * gemm.panel_stride;
        for (int64_t start = 0; start < depth; start += kSpan, span += kSpanBytes)
          add_span(x, opaque(start), span, start + kSpan <= depth, opaque(totals));
      }
    }
  }

 private:
  using Bytes [[gnu::vector_size(kVectorBytes)]] = int8_t;

  // What comes before a span's lines.
  struct alignas(kAlignment) Header {
    Shorts multipliers[kVectors];
    // With inputs of up to 255, a group's sum fits an int16 unless its positive weights, or its
    // negative ones, add up to more than 128. That is rare. Then the sums wrap, and adding these
    // makes them those of the inputs less 127, which always fit.
    Shorts corrections[kVectors];
    bool is_corrected;
  };

  static constexpr int64_t kSpan = 2 * kScaledGroup;
  static constexpr int64_t kLineBytes = ByteLines::kLineBytes;
  static constexpr int kGroupLines = kScaledGroup / ByteLines::kDepth;
  static constexpr int64_t kSpanBytes = sizeof(Header) + 2 * kGroupLines * kLineBytes;

  // The low int16s of two vectors, or their high ones, in turns.
  RUSHLIGHT_INLINE static Ints low_halves(Ints a, Ints b) { return blended(a, b << 16); }
  RUSHLIGHT_INLINE static Ints high_halves(Ints a, Ints b) { return blended(a >> 16, b); }
  RUSHLIGHT_INLINE static Ints blended(Ints even, Ints odd) {
    return reinterpret_cast<Ints>(
        _mm256_blend_epi16(reinterpret_cast<__m256i>(even), reinterpret_cast<__m256i>(odd), 0xAA));
  }

  // Stores the weights of the low nibbles, and `lines` further on those of the high ones.
  RUSHLIGHT_INLINE static std::array<Bytes, 2> store_weights(Ints packed, int lines, int8_t* to) {
    const auto [low, high] = nibbles(packed);
    const std::array<Bytes, 2> weights = {reinterpret_cast<Bytes>(low) - kNibbleBias,
                                          reinterpret_cast<Bytes>(high) - kNibbleBias};
    store_ints(reinterpret_cast<Ints>(weights[0]), to);
    store_ints(reinterpret_cast<Ints>(weights[1]), to + lines * kLineBytes);
    return weights;
  }

  // `offsets` gains what the corrections take from each column.
  RUSHLIGHT_INLINE static void unpack_span(const int8_t* first, const int8_t* second,
                                           const Ints* first_multipliers,
                                           const Ints* second_multipliers, Ints* offsets,
                                           int8_t* to) {
    Header& header = *reinterpret_cast<Header*>(to);
    Shorts sums[kVectors], may_wrap = {};
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      Bytes all = {}, positive = {};
      int8_t* line = to + sizeof(Header) + int64_t{v} * kVectorBytes;
      for (int i = 0; i < kScaledGroupLines; ++i, line += 4 * kLineBytes) {
        const int64_t at = i * kLineBytes + int64_t{v} * kVectorBytes;
        const Ints a = load_ints(first + at), b = load_ints(second + at);
        const auto [w0, w2] = store_weights(low_halves(a, b), 2, line);
        const auto [w1, w3] = store_weights(high_halves(a, b), 2, line + kLineBytes);
        all += w0 + w1 + w2 + w3;
        positive += (w0 > 0 ? w0 : 0) + (w1 > 0 ? w1 : 0) + (w2 > 0 ? w2 : 0) + (w3 > 0 ? w3 : 0);
      }
      sums[v] = sum_of_pairs(all);
      const Shorts above = sum_of_pairs(positive);
      may_wrap |= (above > 128) | (above - sums[v] > 128);
      header.multipliers[v] =
          reinterpret_cast<Shorts>(low_halves(first_multipliers[v], second_multipliers[v]));
    }
    header.is_corrected = _mm256_movemask_epi8(reinterpret_cast<__m256i>(may_wrap)) != 0;
    if (!header.is_corrected) [[likely]]
      return;
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      header.corrections[v] = sums[v] * -127;
      offsets[v] -= pair_products(header.corrections[v], header.multipliers[v]);
    }
  }

  RUSHLIGHT_INLINE static Shorts sum_of_pairs(Bytes bytes) {
    return even_bytes(reinterpret_cast<Ints>(bytes)) + odd_bytes(reinterpret_cast<Ints>(bytes));
  }

  // A group that is left over keeps its order, so each lane has half of its products.
  RUSHLIGHT_INLINE static void unpack_last_group(const int8_t* lanes, const Ints* multipliers,
                                                 int8_t* to) {
    Header& header = *reinterpret_cast<Header*>(to);
    header.is_corrected = false;
    for (int v = 0; v < kVectors; ++v) {
      header.multipliers[v] = reinterpret_cast<Shorts>(low_halves(multipliers[v], multipliers[v]));
      for (int i = 0; i < kScaledGroupLines; ++i) {
        store_weights(load_ints(lanes + i * kLineBytes + int64_t{v} * kVectorBytes), 1,
                      to + sizeof(Header) + 2 * i * kLineBytes + int64_t{v} * kVectorBytes);
      }
    }
  }

  template <bool kIsFirst>
  RUSHLIGHT_INLINE static void add_lines(const int8_t* const (&x)[kRows], int64_t start,
                                         const int8_t* lines, Shorts (&sums)[kRows][kVectors]) {
    RUSHLIGHT_UNROLL
    for (int line = 0; line < kGroupLines; ++line, lines += kLineBytes) {
      Ints weights[kVectors];
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) weights[v] = load_ints(lines + v * kVectorBytes);
      RUSHLIGHT_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const Ints inputs = splat_word(x[row] + start + line * ByteLines::kDepth);
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          if (kIsFirst && line == 0) {
            __asm__ volatile("vpmaddubsw %2, %1, %0"
                             : "=x"(sums[row][v])
                             : "x"(inputs), "x"(weights[v]));
          } else {
            Shorts products;
            __asm__ volatile("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
                             : "+x"(sums[row][v]), "=&x"(products)
                             : "x"(inputs), "x"(weights[v]));
          }
        }
      }
    }
  }

  RUSHLIGHT_INLINE static void add_span(const int8_t* const (&x)[kRows], int64_t start,
                                        const int8_t* span, bool is_whole, int32_t* totals) {
    const Header& header = *reinterpret_cast<const Header*>(span);
    const int8_t* lines = span + sizeof(Header);
    Shorts sums[kRows][kVectors];
    add_lines<true>(x, start, lines, sums);
    if (is_whole) [[likely]]
      add_lines<false>(x, start + kScaledGroup, lines + kGroupLines * kLineBytes, sums);
    if (header.is_corrected) [[unlikely]] {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i) {
        __asm__ volatile("vpaddw %1, %0, %0"
                         : "+x"(sums[i / kVectors][i % kVectors])
                         : "x"(header.corrections[i % kVectors]));
      }
    }
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Shorts multipliers = header.multipliers[v];
      RUSHLIGHT_UNROLL
      for (int row = 0; row < kRows; ++row) {
        int32_t* total = totals + row * kIntegerStrip + v * kLanes;
        store_ints(load_ints(total) + pair_products(sums[row][v], multipliers), total);
      }
    }
  }
};

RUSHLIGHT_END_ISA
