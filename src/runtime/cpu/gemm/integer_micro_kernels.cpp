// The micro-kernels for an int8 LHS. integer_tiles.h says what a Dots has. The table is at the end.
//
// Accumulation is in assembly throughout, for the reason that `accumulate` gives.
#include "runtime/cpu/gemm/micro_kernels.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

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
  static constexpr int kPlanes = 1;
};

// Stored weights are kNibbleBias too large, which a Sum's offset makes up for.
struct NibbleLines : ByteLines {
  static constexpr int kDepth = 8;
  static constexpr bool kHasOffsets = true;

  RUSHLIGHT_INLINE static Two<Ints> weights(const int8_t* lanes) {
    return nibbles(load_ints(lanes));
  }
  RUSHLIGHT_INLINE static Two<Ints> inputs(const int8_t* x, int64_t /*plane*/) {
    return {splat_word(x), splat_word(x + 4)};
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
  static constexpr uint8_t kInputBias = Quads::kIsFirstUnsigned ? 128 : 0;

  RUSHLIGHT_INLINE static Ints weights(const int8_t* lanes) { return load_ints(lanes); }
  RUSHLIGHT_INLINE static Ints inputs(const int8_t* x, int64_t /*plane*/) { return splat_word(x); }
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

// Starts each span of a row from an offset that cancels the nibbles' bias.
template <class Dots>
void sum_spans(const IntegerGemm& shared, int64_t rows) {
  const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
  int32_t* offsets = gemm.offsets;
  for (int64_t row = 0; row < rows; ++row) {
    const int8_t* x = gemm.lhs + row * gemm.lhs_stride;
    for (int64_t span = 0; span < gemm.spans; ++span) {
      int32_t sum = 0;
      const int64_t end = std::min((span + 1) * gemm.span_depth, gemm.depth);
      for (int64_t k = span * gemm.span_depth; k < end; k += Dots::kDepth) {
        // Eight at a time: made unsigned, added in pairs, and gathered by a multiplication.
        constexpr uint64_t kOnes = 0x0001'0001'0001'0001;
        uint64_t bytes = 0;
        __builtin_memcpy(&bytes, x + k, sizeof bytes);
        bytes ^= 0x8080 * kOnes;
        const uint64_t pairs = (bytes & 0xFF * kOnes) + (bytes >> 8 & 0xFF * kOnes);
        sum += static_cast<int32_t>(pairs * kOnes >> 48) - 8 * 128;
      }
      offsets[span * gemm.offset_stride + row] = Dots::word_for(-kNibbleBias * sum);
    }
  }
}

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

/// The bytes of `a` are nibbles, and those of `b` are signed.
RUSHLIGHT_INLINE void add_byte_pairs(Shorts& sum, Ints a, Ints b) {
  Shorts copy = sum;
#ifdef RUSHLIGHT_ISA_PORTABLE
  copy += (reinterpret_cast<Shorts>(a) & 0xFF) * even_bytes(b) + odd_bytes(a) * odd_bytes(b);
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

  RUSHLIGHT_INLINE static Two<Shorts> weights(const int8_t* lanes) {
    return {even_bytes(load_ints(lanes)), odd_bytes(load_ints(lanes))};
  }
  RUSHLIGHT_INLINE static Two<Shorts> inputs(const int8_t* x, int64_t plane) {
    return {reinterpret_cast<Shorts>(splat_word(x)),
            reinterpret_cast<Shorts>(splat_word(x + plane))};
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
  static constexpr int kRows = kRegisters == 32 ? 4 : 3, kVectors = 4, kLineBytes = 128;
  static constexpr bool kHasOffsets = true, kIsPaired = true;

  RUSHLIGHT_INLINE static const Shorts* weights(const int8_t* lanes) {
    return reinterpret_cast<const Shorts*>(lanes);
  }
  RUSHLIGHT_INLINE static void add(Ints& sum, const Shorts* w, const Two<Shorts>& x) {
#ifdef RUSHLIGHT_ISA_PORTABLE
    add_pair_products(sum, x.first + w[kVectorsPerPanel], x.second + w[0]);
#else
    // Weights that are read where they are used leave the registers to the accumulators.
    Ints copy = sum, a, b;
    __asm__("vpaddw %5, %3, %1\n\tvpaddw %6, %4, %2\n\tvpmaddwd %2, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(copy), "=&v"(a), "=&v"(b)
            : "v"(x.first), "v"(x.second), "m"(w[kVectorsPerPanel]), "m"(w[0]));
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

// Spreads each row over its two planes. For PairedDots, it also sums the products of its pairs.
template <class Dots>
void widen_rows(const IntegerGemm& gemm, int64_t rows) {
  const int64_t plane = gemm.plane;
  const Ints last =
      as_ints(select(first_lanes(kLanes - (plane - gemm.depth) / 4), as_floats(~Ints{}), zeros()));
  int8_t* x = gemm.lhs;
  int32_t* offsets = gemm.offsets;
  for (int64_t row = 0; row < rows; ++row, x += 2 * plane) {
    Ints sum = {};
    const auto widen = [&](int64_t k, Ints bytes) RUSHLIGHT_INLINE_LAMBDA {
      store_ints(reinterpret_cast<Ints>(even_bytes(bytes)), x + k);
      store_ints(reinterpret_cast<Ints>(odd_bytes(bytes)), x + k + plane);
      sum -= pair_products(even_bytes(bytes), odd_bytes(bytes));
    };
    int64_t k = 0;
    for (; k + kVectorBytes < plane; k += kVectorBytes) widen(k, load_ints(x + k));
    if (k < plane) widen(k, load_ints(x + k) & last);
    if (Dots::kIsPaired) offsets[row] = static_cast<int32_t>(sum_of_lanes(sum));
  }
}

void widen_strip(IntegerGemm& gemm, int64_t vectors, int8_t* to) {
  constexpr int64_t kLineBytes = ShortDots::kLineBytes;
  const int8_t* const panels = std::exchange(gemm.rhs, to);
  const int64_t panel_stride = std::exchange(gemm.panel_stride, 2 * kPanelWidth * gemm.depth);
  for (int64_t column = 0; column < vectors * kLanes; column += kPanelWidth) {
    const int8_t* from = panels + column / kPanelWidth * panel_stride;
    Ints sums[kVectorsPerPanel] = {};
    for (int64_t lines = gemm.depth / 4; lines > 0;
         --lines, from += kLineBytes, to += 2 * kLineBytes) {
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
constexpr IntegerMicroKernel row(MicroKernel traits,
                                 decltype(IntegerMicroKernel::pack_lhs) pack_lhs = nullptr,
                                 decltype(IntegerMicroKernel::pack_rhs) pack_rhs = nullptr) {
  traits.weight = {.layouts = {Dots::kDepth == 8 ? Layout::kNibblePanels : Layout::kDotPanels}};
  traits.takes_groups_of_scales = !Dots::kIsPaired;
  traits.mr = Dots::kRows;
  traits.nr = Dots::kVectors * kLanes;
  return {traits,
          Dots::kInputBias,
          Dots::kPlanes,
          Dots::kMaxLines * Dots::kDepth,
          pack_lhs,
          pack_rhs,
          multiply_integer_tiles<Dots>};
}

constexpr IntegerMicroKernel kIntegerTable[] = {
#ifdef RUSHLIGHT_ISA_NEON
    row<ByteDots<Smull>>({.cost = 1}),
    row<NibbleDots<Smull>>({.cost = 1}, sum_spans<NibbleDots<Smull>>),
    row<ByteDots<Sdot>>({.needs = kArmDotProduct, .cost = 0.25}),
    row<NibbleDots<Sdot>>({.needs = kArmDotProduct, .cost = 0.25}, sum_spans<NibbleDots<Sdot>>),
#else
    row<ShortDots>({.cost = 1}, widen_rows<ShortDots>),
    // From about this many rows on, the multiplications saved pay for widening the weight.
    row<PairedDots>({.min_rows = 8, .cost = 0.75}, widen_rows<PairedDots>, widen_strip),
    row<ShortNibbleDots>({.cost = 0.5}, sum_spans<ShortNibbleDots>),
#endif
#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
    row<ByteDots<Vnni>>({.needs = kVnni, .cost = 0.25}),
    row<NibbleDots<Vnni>>({.needs = kVnni, .cost = 0.25}, sum_spans<NibbleDots<Vnni>>),
#endif
};

}  // namespace

std::span<const IntegerMicroKernel> integer_micro_kernels() { return kIntegerTable; }

size_t count_micro_kernels() { return float_micro_kernels().size() + std::size(kIntegerTable); }

RUSHLIGHT_END_ISA
