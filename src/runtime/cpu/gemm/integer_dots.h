// The ways to multiply int8 rows by a quantized weight. integer_tiles.h says what a Dots has.
//
// Accumulation is in assembly throughout, for the reason that `accumulate` gives.
#pragma once

#include "runtime/cpu/gemm/integer_tiles.h"

RUSHLIGHT_BEGIN_ISA

template <class T>
struct Two {
  T first;
  T second;
};

RUSHLIGHT_INLINE Two<Ints> nibbles(Ints v) { return {v & 0x0F0F0F0FU, v >> 4 & 0x0F0F0F0FU}; }

struct ByteLines {
  static constexpr int kDepth = 4, kLineBytes = 64;
  static constexpr int64_t kMaxLines = kMaxIntegerDepth;
  static constexpr bool kHasOffsets = false, kIsPaired = false;
  static constexpr uint8_t kInputBias = 0;
  static constexpr int kPlanes = 1, kMostRows = 4, kLinesAtOnce = 1;
};

// Stored weights are kNibbleBias too large, which a Sum's offset makes up for.
struct NibbleLines : ByteLines {
  static constexpr int kDepth = 8;
  static constexpr bool kHasOffsets = true;

  RUSHLIGHT_INLINE static Two<Ints> weights(const int8_t* lanes) {
    return nibbles(load_ints(lanes));
  }
  template <auto kRead>
  RUSHLIGHT_INLINE static Two<Ints> inputs(const int8_t* x, const int8_t* /*second*/) {
    return {kRead(x), kRead(x + 4)};
  }
};

struct IntSums {
  using Sum = Ints;
  static constexpr bool kPicksLanes = false;
  // What every lane starts from, for a Sum of an even `offset`.
  static int32_t word_for(int32_t offset) { return offset; }
  RUSHLIGHT_INLINE static Ints start(Ints words) { return words; }
  RUSHLIGHT_INLINE static Ints total(Ints sum) { return sum; }
};

// A `Quads` has `dot`, which adds four products of bytes to each lane.
template <class Quads>
struct ByteDots : ByteLines, Quads {
  using Sum = typename Quads::Sum;
  static constexpr int kRows = kTileRows, kVectors = kTileVectors * kVectorBytes / sizeof(Sum);
  // Eight accumulators hide the latency of a dot product, and a row takes a general register.
  static constexpr int kMostRows = kMaxIntegerTileRows;
  static constexpr uint8_t kInputBias = Quads::kIsFirstUnsigned ? 128 : 0;

  RUSHLIGHT_INLINE static Ints weights(const int8_t* lanes) { return load_ints(lanes); }
  template <auto kRead>
  RUSHLIGHT_INLINE static Ints inputs(const int8_t* x, const int8_t* /*second*/) {
    return kRead(x);
  }
  RUSHLIGHT_INLINE static void add(Sum& sum, Ints w, Ints x) { Quads::dot(sum, x, w); }
};

template <class Quads>
struct NibbleDots : NibbleLines, Quads {
  using Sum = typename Quads::Sum;
  static constexpr int kRows = 4, kVectors = ByteDots<Quads>::kVectors;

  RUSHLIGHT_INLINE static void add(Sum& sum, const Two<Ints>& w, const Two<Ints>& x) {
    Quads::dot(sum, w.first, x.first);
    Quads::dot(sum, w.second, x.second);
  }
};

#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
struct Vnni : IntSums {
  static constexpr bool kIsFirstUnsigned = true;

  RUSHLIGHT_INLINE static void dot(Ints& sum, Ints a, Ints b) {
    Ints copy = sum;
#ifdef RUSHLIGHT_ISA_AVX512
    __asm__("vpdpbusd %2, %1, %0" : "+v"(copy) : "v"(a), "v"(b));
#else
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(copy) : "x"(a), "x"(b));
#endif
    sum = copy;
  }
#ifdef RUSHLIGHT_ISA_AVX512
  /// With `b` read where it is used.
  RUSHLIGHT_INLINE static void dot(Ints& sum, Ints a, const int8_t* b) {
    Ints copy = sum;
    __asm__("vpdpbusd %2, %1, %0"
            : "+v"(copy)
            : "v"(a), "m"(*reinterpret_cast<const int8_t(*)[kVectorBytes]>(b)));
    sum = copy;
  }
#endif
};
#endif

#ifdef RUSHLIGHT_ISA_NEON
// Arm's assemblers refuse an instruction until they are told of an architecture that has it.
#ifdef __ARM_FEATURE_DOTPROD
#define RUSHLIGHT_SDOT "sdot "
#else
#define RUSHLIGHT_SDOT ".arch armv8.4-a+crypto\n\tsdot "
#endif

struct Sdot : IntSums {
  static constexpr bool kIsFirstUnsigned = false, kPicksLanes = true;

  RUSHLIGHT_INLINE static void dot(Ints& sum, Ints a, Ints b) {
    Ints copy = sum;
    __asm__(RUSHLIGHT_SDOT "%0.4s, %1.16b, %2.16b" : "+w"(copy) : "w"(a), "w"(b));
    sum = copy;
  }
  template <int kLane>
  RUSHLIGHT_INLINE static void dot_by_lane(Ints& sum, Ints a, Ints b) {
    Ints copy = sum;
    __asm__ volatile(RUSHLIGHT_SDOT "%0.4s, %1.16b, %2.4b[%3]"
                     : "+w"(copy)
                     : "w"(a), "w"(b), "n"(kLane));
    sum = copy;
  }
};

// Each lane's sum is in two halves until the end.
struct Smull {
  using Sum = Two<int32x4_t>;
  static constexpr bool kIsFirstUnsigned = false, kPicksLanes = false;

  static int32_t word_for(int32_t offset) { return offset / 2; }
  RUSHLIGHT_INLINE static Sum start(Ints words) {
    return {reinterpret_cast<int32x4_t>(words), reinterpret_cast<int32x4_t>(words)};
  }
  RUSHLIGHT_INLINE static Ints total(Sum sum) {
    return reinterpret_cast<Ints>(vpaddq_s32(sum.first, sum.second));
  }
  RUSHLIGHT_INLINE static void dot(Sum& sum, Ints a, Ints b) {
    const auto x = reinterpret_cast<int8x16_t>(a), y = reinterpret_cast<int8x16_t>(b);
    int32x4_t low = sum.first, high = sum.second;
    __asm__("sadalp %0.4s, %1.8h" : "+w"(low) : "w"(vmull_s8(vget_low_s8(x), vget_low_s8(y))));
    __asm__("sadalp %0.4s, %1.8h" : "+w"(high) : "w"(vmull_high_s8(x, y)));
    sum = {low, high};
  }
};

#else  // Without dot products, the others multiply int16s and add the products in pairs.

RUSHLIGHT_INLINE Ints pair_products(Shorts a, Shorts b) {
  Ints sums;
#if !defined(RUSHLIGHT_ISA_PORTABLE)
  __asm__("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(a), "v"(b));
#elif defined(__SSE2__)
  sums = reinterpret_cast<Ints>(__builtin_ia32_pmaddwd128(a, b));
#elif defined(__wasm_simd128__)
  sums = reinterpret_cast<Ints>(__builtin_wasm_dot_s_i32x4_i16x8(a, b));
#else
  const auto high = [](Ints v) {
    return reinterpret_cast<Ints>(reinterpret_cast<SignedInts>(v) >> 16);
  };
  const auto x = reinterpret_cast<Ints>(a), y = reinterpret_cast<Ints>(b);
  sums = high(x) * high(y) + high(x << 16) * high(y << 16);
#endif
  return sums;
}

RUSHLIGHT_INLINE void add_pair_products(Ints& sum, Shorts a, Shorts b) {
  Ints copy = sum;
#ifdef RUSHLIGHT_ISA_PORTABLE
  copy += pair_products(a, b);
#else
  Ints products;
  __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
          : "+v"(copy), "=&v"(products)
          : "v"(a), "v"(b));
#endif
  sum = copy;
}

// A `Pairs` has `add`, which adds two products of int16s to each lane.
struct PlainPairs {
  RUSHLIGHT_INLINE static void add(Ints& sum, Shorts a, Shorts b) { add_pair_products(sum, a, b); }
};

#ifndef RUSHLIGHT_ISA_PORTABLE
struct VnniPairs {
  RUSHLIGHT_INLINE static void add(Ints& sum, Shorts a, Shorts b) {
    Ints copy = sum;
#ifdef RUSHLIGHT_ISA_AVX512
    __asm__("vpdpwssd %2, %1, %0" : "+v"(copy) : "v"(a), "v"(b));
#else
    __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(copy) : "x"(a), "x"(b));
#endif
    sum = copy;
  }
};
#endif

/// The bytes of `a` are unsigned and those of `b` signed, and no pair's sum may overflow.
RUSHLIGHT_INLINE void add_byte_pairs(Shorts& sum, Ints a, Ints b) {
  Shorts copy = sum;
#ifdef RUSHLIGHT_ISA_PORTABLE
  copy += even_unsigned_bytes(a) * even_bytes(b) + odd_unsigned_bytes(a) * odd_bytes(b);
#else
  Ints products;
  __asm__("vpmaddubsw %3, %2, %1\n\tvpaddw %1, %0, %0"
          : "+v"(copy), "=&v"(products)
          : "v"(a), "v"(b));
#endif
  sum = copy;
}

/// Widens the weights as it goes. A row's even inputs are in one plane, and its odd ones in the
/// next.
struct ShortDots : ByteLines, IntSums {
  static constexpr int kRows = 4, kVectors = kTileVectors, kPlanes = 2;
  static constexpr uint8_t kInputBias = 128;

  RUSHLIGHT_INLINE static Two<Shorts> weights(const int8_t* lanes) {
    return {even_bytes(load_ints(lanes)), odd_bytes(load_ints(lanes))};
  }
  template <auto kRead>
  RUSHLIGHT_INLINE static Two<Shorts> inputs(const int8_t* x, const int8_t* second) {
    return {reinterpret_cast<Shorts>(kRead(x)), reinterpret_cast<Shorts>(kRead(second))};
  }
  RUSHLIGHT_INLINE static void add(Ints& sum, const Two<Shorts>& w, const Two<Shorts>& x) {
    add_pair_products(sum, w.first, x.first);
    add_pair_products(sum, w.second, x.second);
  }
};

/// Winograd's inner product, which trades half the multiplications for additions:
///
///   x0 w0 + x1 w1 = (x0 + w1) (x1 + w0) - x0 x1 - w0 w1
///
/// The last two terms are summed once for each row and each column. A line of the weight has been
/// widened into its even and then its odd bytes.
struct PairedDots : ShortDots {
  // The weights stay in registers: loads would otherwise outnumber what a CPU can issue.
  static constexpr int kRows = 4, kVectors = kTileVectors, kLineBytes = 128;
  static constexpr bool kHasOffsets = true, kIsPaired = true;

  RUSHLIGHT_INLINE static Two<Shorts> weights(const int8_t* lanes) {
    return {reinterpret_cast<Shorts>(load_ints(lanes)),
            reinterpret_cast<Shorts>(load_ints(lanes + ShortDots::kLineBytes))};
  }
  RUSHLIGHT_INLINE static void add(Ints& sum, const Two<Shorts>& w, const Two<Shorts>& x) {
#ifdef RUSHLIGHT_ISA_PORTABLE
    add_pair_products(sum, x.first + w.second, x.second + w.first);
#else
    Ints copy = sum, a, b;
    __asm__("vpaddw %5, %3, %1\n\tvpaddw %6, %4, %2\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(copy), "=&v"(a), "=&v"(b)
            : "v"(x.first), "v"(x.second), "v"(w.second), "v"(w.first));
    sum = copy;
#endif
  }
};

/// Sums in int16s: 16 products of a nibble and an int8, with half of the offset, are within 30,720.
struct ShortNibbleDots : NibbleLines {
  static constexpr int kRows = 4, kVectors = kTileVectors;
  static constexpr int64_t kMaxLines = 4;
  static constexpr bool kPicksLanes = false;
  using Sum = Shorts;

  static int32_t word_for(int32_t offset) {
    return static_cast<int32_t>(static_cast<uint16_t>(offset / 2) * 0x1'0001U);
  }
  RUSHLIGHT_INLINE static Shorts start(Ints words) { return reinterpret_cast<Shorts>(words); }
  RUSHLIGHT_INLINE static Ints total(Shorts sum) { return pair_products(sum, Shorts{} + 1); }
  RUSHLIGHT_INLINE static void add(Shorts& sum, const Two<Ints>& w, const Two<Ints>& x) {
    add_byte_pairs(sum, w.first, x.first);
    add_byte_pairs(sum, w.second, x.second);
  }
};

#endif

/// The Dots whose tiles requantize in registers, if the instruction set can have dot products.
#if defined(RUSHLIGHT_ISA_NEON)
using RequantizingDots = ByteDots<Sdot>;
#elif defined(RUSHLIGHT_ISA_PORTABLE)
using RequantizingDots = ShortDots;
#else
using RequantizingDots = ByteDots<Vnni>;
#endif

RUSHLIGHT_END_ISA
