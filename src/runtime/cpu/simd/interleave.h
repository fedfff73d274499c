// Interleaves four vectors of bytes, so that each 32-bit lane has a byte of each, as a dot product
// takes them. x86 zips each 128 bits apart, which `for_zipping` makes up for beforehand.
#pragma once

#include <utility>

#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

/// Lane i of the result is lane `kSource(i)` of `a` and `b` laid end to end.
template <class Element, auto kSource>
RUSHLIGHT_INLINE Ints shuffled(Ints a, Ints b) {
  using Elements [[gnu::vector_size(kVectorBytes)]] = Element;
  return [&]<int... kLane>(std::integer_sequence<int, kLane...>) RUSHLIGHT_INLINE_LAMBDA {
    return reinterpret_cast<Ints>(__builtin_shufflevector(
        reinterpret_cast<Elements>(a), reinterpret_cast<Elements>(b), kSource(kLane)...));
  }(std::make_integer_sequence<int, kVectorBytes / sizeof(Element)>());
}

constexpr int transposed_word(int lane) { return lane % 4 * (kLanes / 4) + lane / 4; }

template <int kSize, int kHalf>
constexpr int zipped_element(int lane) {
  constexpr int kBlock = 16 / kSize;
  return lane / kBlock * kBlock + kHalf * kBlock / 2 + lane % kBlock / 2 +
         lane % 2 * kVectorBytes / kSize;
}

RUSHLIGHT_INLINE Ints for_zipping(Ints bytes) {
  return shuffled<uint32_t, transposed_word>(bytes, bytes);
}

/// The bytes of two vectors in turn.
struct BytePairs {
  Ints low, high;
};

/// Both are from `for_zipping`.
RUSHLIGHT_INLINE BytePairs zip_bytes(Ints a, Ints b) {
  return {shuffled<uint8_t, zipped_element<1, 0>>(a, b),
          shuffled<uint8_t, zipped_element<1, 1>>(a, b)};
}

/// A word for each byte of a vector, in order.
struct Quads {
  Ints parts[4];

  RUSHLIGHT_INLINE void store(int8_t* to) const {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < 4; ++v) store_ints(parts[v], to + v * kVectorBytes);
  }
};

RUSHLIGHT_INLINE Quads zip_pairs(const BytePairs& a, const BytePairs& b) {
  return {{shuffled<uint16_t, zipped_element<2, 0>>(a.low, b.low),
           shuffled<uint16_t, zipped_element<2, 1>>(a.low, b.low),
           shuffled<uint16_t, zipped_element<2, 0>>(a.high, b.high),
           shuffled<uint16_t, zipped_element<2, 1>>(a.high, b.high)}};
}

template <int kWidth, int kWord, int kVector>
constexpr int word_of_group(int lane) {
  return (kVector * kLanes + lane) / kWidth * (kWidth / 4) + kWord;
}

/// For each byte, word kWord of its group of kWidth bytes.
template <int kWidth, int kWord>
RUSHLIGHT_INLINE Quads spread_words(Ints bytes) {
  return {{shuffled<uint32_t, word_of_group<kWidth, kWord, 0>>(bytes, bytes),
           shuffled<uint32_t, word_of_group<kWidth, kWord, 1>>(bytes, bytes),
           shuffled<uint32_t, word_of_group<kWidth, kWord, 2>>(bytes, bytes),
           shuffled<uint32_t, word_of_group<kWidth, kWord, 3>>(bytes, bytes)}};
}

/// A vector of kCount pieces of 16 bytes, each from `source(piece)`.
template <int kCount, class Source>
RUSHLIGHT_INLINE Ints load_pieces(const Source& source) {
  using Piece [[gnu::vector_size(16)]] = uint32_t;
  const auto piece = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
    Piece words;
    __builtin_memcpy(&words, source(i), sizeof words);
    return words;
  };
  if constexpr (kCount == 1) {
    return piece(0);
  } else {
    const auto two = [&](int i) RUSHLIGHT_INLINE_LAMBDA {
      return __builtin_shufflevector(piece(i), piece(i + 1), 0, 1, 2, 3, 4, 5, 6, 7);
    };
    if constexpr (kCount == 2) {
      return two(0);
    } else {
      return __builtin_shufflevector(two(0), two(2), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13,
                                     14, 15);
    }
  }
}

RUSHLIGHT_END_ISA
