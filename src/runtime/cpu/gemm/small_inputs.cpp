#include "runtime/cpu/gemm/small_inputs.h"

#if defined(RUSHLIGHT_ISA_AVX512) || defined(RUSHLIGHT_ISA_AVX2)
#include "runtime/cpu/gemm/integer_dots.h"

RUSHLIGHT_BEGIN_ISA
namespace {

using Octets [[gnu::vector_size(kVectorBytes)]] = uint64_t;
constexpr int kOctetsInVector = kVectorBytes / 8;
constexpr int kLowBits = 6;

// Five instructions for two lines, where int16s take eight.
struct SmallDots : ByteLines, IntSums {
  static constexpr int kRows = 4, kVectors = kTileVectors, kLinesAtOnce = 2;
  static constexpr uint8_t kInputBias = ShortDots::kInputBias;

  RUSHLIGHT_INLINE static Two<Ints> weights(const int8_t* lanes) {
    return {load_ints(lanes), load_ints(lanes + kLineBytes)};
  }
  template <auto kRead>
  RUSHLIGHT_INLINE static Two<Ints> inputs(const int8_t* x, const int8_t* /*second*/) {
    return {kRead(x), kRead(x + 4)};
  }
  template <int16_t kFactor = 1>
  RUSHLIGHT_INLINE static void add(Ints& sum, const Two<Ints>& w, const Two<Ints>& x) {
    static constexpr Shorts kFactors = Shorts{} + kFactor;
    Ints copy = sum, a, b;
    __asm__(
        "vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\t"
        "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(copy), "=&v"(a), "=&v"(b)
#ifdef RUSHLIGHT_ISA_AVX512
        : "v"(x.first), "v"(x.second), "v"(w.first), "v"(w.second), "v"(kFactors));
#else  // There is no register to spare.
        : "v"(x.first), "v"(x.second), "v"(w.first), "v"(w.second), "m"(kFactors));
#endif
    sum = copy;
  }
};

RUSHLIGHT_INLINE Octets load_octets(const int8_t* from) {
  return reinterpret_cast<Octets>(load_ints(from));
}

// Bytes that are not all zeros, for each octet that is too large.
RUSHLIGHT_INLINE Octets too_large(const int8_t* from) {
  Shorts pairs = {};
  add_byte_pairs(pairs, load_ints(from), splat_bytes(1));
  const Shorts fours = pairs + reinterpret_cast<Shorts>(reinterpret_cast<Octets>(pairs) >> 32);
  return reinterpret_cast<Octets>(fours > 256);
}

// A bit for each octet that is not zero.
RUSHLIGHT_INLINE uint32_t bits_of(Octets octets) {
#ifdef RUSHLIGHT_ISA_AVX512
  return _mm512_test_epi64_mask(reinterpret_cast<__m512i>(octets), _mm512_set1_epi64(-1));
#else
  return _mm256_movemask_pd(reinterpret_cast<__m256d>(octets == 0)) ^ 0xF;
#endif
}

// Calls `function(octet, bits)` along a row, with a bit for each of a few octets from that one on
// in which kTest finds something.
template <auto kTest, class Function>
RUSHLIGHT_INLINE void scan(const IntegerGemm& gemm, const int8_t* row, const Function& function) {
  const int64_t run = gemm.run_lines / 2;
  for (int64_t first = 0; 2 * first < gemm.lines; first += run) {
    const int8_t* x = row + gemm.line_starts[2 * first];
    int64_t i = 0;
    for (; i + kOctetsInVector < run; i += kOctetsInVector)
      function(first + i, bits_of(kTest(x + 8 * i)));
    function(first + i, _bzhi_u32(bits_of(kTest(x + 8 * i)), run - i));
  }
}

// It judges by a sample of the rows. An octet that is too large costs what ten small ones save.
bool suits(const IntegerGemm& gemm, int64_t rows) {
  constexpr int64_t kRowStep = 13;
  int64_t large = 0;
  for (int64_t row = kRowStep / 3; row < rows; row += kRowStep) {
    scan<too_large>(gemm, gemm.rows[row],
                    [&](int64_t /*octet*/, uint32_t bits)
                        RUSHLIGHT_INLINE_LAMBDA { large += std::popcount(bits); });
  }
  return 10 * large * kRowStep <= rows * gemm.lines / 2;
}

void split(int8_t* x, int64_t count, int64_t plane) {
  for (const int8_t* end = x + count; x < end; x += kVectorBytes) {
    const Octets bytes = load_octets(x);
    const Octets high = bytes & reinterpret_cast<Octets>(splat_bytes(0xFF << kLowBits & 0xFF)) &
                        ~reinterpret_cast<Octets>(too_large(x) == 0);
    store_ints(reinterpret_cast<Ints>(bytes ^ high), x);
    store_ints(reinterpret_cast<Ints>(high >> kLowBits), x + plane);
  }
}

// A row's offsets get a bit for each octet that has high bits.
void mark_high_bits(const IntegerGemm& shared, int64_t rows) {
  const IntegerGemm gemm = shared;  // A local copy cannot alias the stores.
  for (int64_t word = 0; word < words_of_marks(gemm.lines); ++word)
    std::fill_n(gemm.offsets + word * gemm.offset_stride, rows, 0);
  for (int64_t row = 0; row < rows; ++row) {
    scan<load_octets>(gemm, gemm.rows[row] + gemm.lhs_offset + gemm.plane,
                      [&](int64_t first, uint32_t bits) RUSHLIGHT_INLINE_LAMBDA {
                        for (; bits != 0; bits &= bits - 1) {
                          const uint64_t octet = first + std::countr_zero(bits);
                          gemm.offsets[octet / 32 * gemm.offset_stride + row] |= 1 << octet % 32;
                        }
                      });
  }
}

void multiply(const IntegerGemm& shared, int64_t rows, int64_t vectors) {
  cover_with_tiles<SmallDots, SummingTiles<SmallDots, false>>(shared, rows, vectors);
  const IntegerGemm gemm = shared;
  for (int64_t word = 0; word < words_of_marks(gemm.lines); ++word) {
    const int32_t* marks = gemm.offsets + word * gemm.offset_stride;
    for (int64_t row = 0; row < rows; ++row) {
      for (auto bits = static_cast<uint32_t>(marks[row]); bits != 0; bits &= bits - 1) {
        const int64_t line = 2 * (32 * word + std::countr_zero(bits));
        const Two<Ints> x = SmallDots::inputs<splat_word>(
            gemm.rows[row] + gemm.lhs_offset + gemm.plane + gemm.line_starts[line], nullptr);
        const int8_t* rhs = gemm.rhs + line * SmallDots::kLineBytes;
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kIntegerStrip / kLanes; ++v) {
          if (v == vectors) break;
          int32_t* at = gemm.sums + row * kIntegerStrip + v * kLanes;
          Ints sum = load_ints(at);
          SmallDots::add<1 << kLowBits>(
              sum, SmallDots::weights(rhs + vector_offset(v, gemm.panel_stride, 4)), x);
          store_ints(sum, at);
        }
      }
    }
  }
}

}  // namespace

constinit const SmallInputKernel kSmallInputKernel = {
    {.input_bias = SmallDots::kInputBias, .sum_rows = mark_high_bits, .multiply = multiply},
    suits,
    split};

RUSHLIGHT_END_ISA
#endif
