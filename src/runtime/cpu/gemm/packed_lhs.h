// The LHS of an integer GEMM, as a thread holds it for a micro-kernel: the inputs, each of them
// once, and tables of where the rows and their lines start among them.
#pragma once

#include <type_traits>

#include "runtime/cpu/gemm/micro_kernels.h"

RUSHLIGHT_BEGIN_ISA

/// Writes `first`, `first + step` and so on, and up to a vector's worth after the last.
template <class T>
RUSHLIGHT_INLINE void fill_evenly(T* table, int64_t count, std::type_identity_t<T> first,
                                  int64_t step) {
  using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Entries [[gnu::vector_size(kVectorBytes)]] = Word;
  constexpr int kCount = kVectorBytes / sizeof(T);
  static constexpr Word kIndices[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Entries entries;
  __builtin_memcpy(&entries, kIndices, sizeof entries);
  entries = entries * static_cast<Word>(step) + std::bit_cast<Word>(first);
  for (int64_t i = 0; i < count; i += kCount, entries += static_cast<Word>(step * kCount))
    __builtin_memcpy(static_cast<void*>(table + i), &entries, sizeof entries);
}

/// Copies bytes and adds `bias`, which is 0 or 128. `to` may be `from`. It may change up to a
/// vector's worth of bytes after the last.
RUSHLIGHT_INLINE void copy_biased(const int8_t* from, int64_t count, uint8_t bias, int8_t* to) {
  const Ints bits = splat_bytes(bias);
  int64_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes)
    store_ints(load_ints(from + i) ^ bits, to + i);
  if (i < count) store_ints(load_first_bytes(from + i, count - i) ^ bits, to + i);
}

/// Calls `store(words, place)` for what a vector of packed bytes becomes: itself if `plane` is 0,
/// or else its even bytes, unsigned, as int16s, and `plane` further on, its odd ones.
template <class Store>
RUSHLIGHT_INLINE void for_each_plane(Ints bytes, int8_t* to, int64_t plane, const Store& store) {
  if (plane == 0) return store(bytes, to);
  store(reinterpret_cast<Ints>(even_unsigned_bytes(bytes)), to);
  store(reinterpret_cast<Ints>(odd_unsigned_bytes(bytes)), to + plane);
}
RUSHLIGHT_INLINE void store_planes(Ints bytes, int8_t* to, int64_t plane) {
  for_each_plane(bytes, to, plane, [](Ints words, int8_t* place) RUSHLIGHT_INLINE_LAMBDA {
    store_ints(words, place);
  });
}

class PackedLhs {
 public:
  PackedLhs() = default;
  /// For up to this many rows and bytes.
  PackedLhs(const IntegerMicroKernel& kernel, int64_t rows, int64_t lines, int64_t bytes,
            ScratchLayout& layout)
      : kernel_(&kernel),
        plane_(round_up<int64_t>(bytes + kVectorBytes, kAlignment)),
        bytes_(layout.add<int8_t>(kernel.planes * plane_)),
        rows_(layout.add<const int8_t*>(rows + kMaxIntegerTileRows + kLanes)),
        line_starts_(layout.add<int64_t>(lines + kLanes)) {}

  /// The caller fills these, each with room for a vector after its end.
  int8_t* bytes(const Scratch& scratch) const { return bytes_.in(scratch); }
  const int8_t** rows(const Scratch& scratch) const { return rows_.in(scratch); }
  int64_t* line_starts(const Scratch& scratch) const { return line_starts_.in(scratch); }

  /// A tile may overhang the last row, so this gives it more to read.
  void end_rows(int64_t count, const Scratch& scratch) const {
    std::fill_n(rows(scratch) + count, kMaxIntegerTileRows, bytes(scratch));
  }

  /// What `for_each_plane` takes. A caller that stores plain bytes calls `widen` instead.
  int64_t second_plane() const { return kernel_->planes == 2 ? plane_ : 0; }
  void widen(int64_t count, const Scratch& scratch) const {
    const int64_t plane = second_plane();
    if (plane == 0) return;
    for (int8_t *x = bytes(scratch), *end = x + count; x < end; x += kVectorBytes)
      store_planes(load_ints(x), x, plane);
  }

  void attach(IntegerGemm& gemm, const Scratch& scratch) const {
    gemm.rows = rows(scratch);
    gemm.line_starts = line_starts(scratch);
    gemm.plane = plane_;
  }

 private:
  const IntegerMicroKernel* kernel_ = nullptr;
  int64_t plane_ = 0;
  ScratchLayout::Part<int8_t> bytes_;
  ScratchLayout::Part<const int8_t*> rows_;
  ScratchLayout::Part<int64_t> line_starts_;
};

RUSHLIGHT_END_ISA
