#include "runtime/cpu/elementwise/copy.h"

#include <cstring>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/elements.h"
#include "runtime/cpu/planes.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/transpose.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// A transposition goes in bands this wide, so that each cache line is used up while it is cached.
constexpr int64_t kBand = 64;
// Up to this length, as in a pixel shuffle, a loop down each column is faster than one for each
// row.
constexpr int64_t kTinyRow = 4;

// The bytes in the vectors that move elements of a type. Wider shuffles of short ones are slow.
template <class Word>
constexpr size_t kLineBytes = sizeof(Word) < sizeof(float) ? 16 : kVectorBytes;

// Reads `lines` lines of `length` floats, and writes `length` lines of `lines` floats.
template <class Reader, class Writer>
RUSHLIGHT_INLINE void transpose_square(const float* from, int64_t from_stride, float* to,
                                       int64_t to_stride, int64_t lines, int64_t length,
                                       const Reader& reader, const Writer& writer) {
  Vec square[kLanes];
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    square[i] = i < lines ? reader.read(from + i * from_stride) : zeros();
  }
  transpose_in_registers(square);
  RUSHLIGHT_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if (i < length) writer.write(square[i], to + i * to_stride);
  }
}

// Copies as many leading elements of a line as fill whole vectors, if the source runs backwards,
// repeats one element or has every other float. Gives their number.
template <class Word, size_t... kLane>
RUSHLIGHT_INLINE int64_t copy_vectors(const Word* from, int64_t stride, Word* to, int64_t count,
                                      std::index_sequence<kLane...> /*lanes*/) {
  constexpr int64_t kCount = sizeof...(kLane);
  using Line [[gnu::vector_size(kCount * sizeof(Word))]] = Word;
  Line line;
  int64_t done = 0;
  if (stride == -1) {
    for (; done + kCount <= count; done += kCount) {
      std::memcpy(&line, from - done - (kCount - 1), sizeof line);
      line = __builtin_shufflevector(line, line, (kCount - 1 - kLane)...);
      std::memcpy(to + done, &line, sizeof line);
    }
  } else if (stride == 2 && sizeof(Word) == sizeof(float)) {
    // The second vector starts one early, so that nothing past the last element is read.
    for (Line next; done + kCount <= count; done += kCount) {
      std::memcpy(&line, from + 2 * done, sizeof line);
      std::memcpy(&next, from + 2 * done + kCount - 1, sizeof next);
      line = __builtin_shufflevector(line, next, (2 * kLane + 2 * kLane / kCount)...);
      std::memcpy(to + done, &line, sizeof line);
    }
  } else if (stride == 0 && count >= kCount) {
    std::memcpy(&line, from, sizeof(Word));
    line = __builtin_shufflevector(line, line, (kLane * 0)...);
    for (; done + kCount <= count; done += kCount) std::memcpy(to + done, &line, sizeof line);
  }
  return done;
}

// Rows of kPiece bytes or more, in pieces of which the last may overlap the one before.
template <int kPiece>
void copy_short_rows(Matrix<const std::byte> from, Matrix<std::byte> to, int64_t rows,
                     int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* source = from.data + row * from.row_stride;
    std::byte* target = to.data + row * to.row_stride;
    for (int64_t i = 0; i < bytes - kPiece; i += kPiece)
      std::memcpy(target + i, source + i, kPiece);
    std::memcpy(target + bytes - kPiece, source + bytes - kPiece, kPiece);
  }
}

template <class Word>
[[gnu::noinline]] void copy_words(Matrix<const Word> from, Matrix<Word> to, int64_t rows,
                                  int64_t columns) {
  const bool is_dense = from.column_stride == 1 && to.column_stride == 1;
  // For the channels of a pixel, a call of memcpy would cost more than the copy.
  constexpr auto kSize = static_cast<int64_t>(sizeof(Word));
  if (is_dense && columns * kSize >= 16 && columns * kSize <= 256) {
    return (columns * kSize < 32
                ? copy_short_rows<16>
                : copy_short_rows<32>)({reinterpret_cast<const std::byte*>(from.data),
                                        from.row_stride * kSize, 1},
                                       {reinterpret_cast<std::byte*>(to.data),
                                        to.row_stride * kSize, 1},
                                       rows, columns * kSize);
  }
  const int64_t band = from.row_stride == 1 && from.column_stride > 1 ? kBand : columns;
  for (int64_t first = 0; first < columns; first += band) {
    const int64_t count = std::min(band, columns - first);
    for (int64_t row = 0; row < rows; ++row) {
      const Word* source = from.at(row, first);
      Word* target = to.at(row, first);
      if (is_dense) {
        std::memcpy(target, source, count * sizeof(Word));
        continue;
      }
      int64_t i = to.column_stride != 1
                      ? 0
                      : copy_vectors(source, from.column_stride, target, count,
                                     std::make_index_sequence<kLineBytes<Word> / sizeof(Word)>());
      for (; i < count; ++i) {
        std::memcpy(target + i * to.column_stride, source + i * from.column_stride, sizeof(Word));
      }
    }
  }
}

// Walks over the squares of a matrix: along a band, then down it, and then on to the next.
template <int64_t kSide>
struct SquareCursor {
  int64_t rows, columns, band;
  int64_t first = 0, row = 0, column = 0;

  RUSHLIGHT_INLINE void advance() {
    column += kSide;
    if (column < std::min(first + band, columns)) return;
    row += kSide;
    if (row >= rows) {
      row = 0;
      first += band;
    }
    column = first;
  }
};

// The last element of `kLanes` lines that are `stride` apart, starting `offset` floats from `data`.
RUSHLIGHT_INLINE void prefetch_square(const float* data, int64_t offset, int64_t stride) {
  for (int i = 0; i < kLanes; ++i)
    prefetch(reinterpret_cast<uintptr_t>(data) +
             (offset + i * stride + kLanes - 1) * sizeof(float));
}

// The source's columns, and the target's rows, have unit stride.
void transpose(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  // A band has more streams than the hardware can follow. Smaller matrices are likely to be cached.
  constexpr int64_t kMinPrefetched = int64_t{64} << 10;
  constexpr int64_t kFloatsAhead = 3072;
  // Up to this many of the target's cache lines stay cached from one band to the next, so a band
  // needs no more width than one.
  constexpr int64_t kFewRows = 256;
  constexpr int64_t kCacheLine = kAlignment / sizeof(float);
  const bool prefetches = rows * columns >= kMinPrefetched;
  SquareCursor<kLanes> at = {rows, columns, rows <= kFewRows ? kCacheLine : kBand};
  SquareCursor<kLanes> ahead = at;
  for (int64_t i = 0; prefetches && i < kFloatsAhead; i += kLanes * kLanes) ahead.advance();
  for (; at.first < columns; at.advance()) {
    if (prefetches) {
      prefetch_square(from.data, ahead.row + ahead.column * from.column_stride, from.column_stride);
      prefetch_square(to.data, ahead.row * to.row_stride + ahead.column, to.row_stride);
      ahead.advance();
    }
    const int64_t height = std::min<int64_t>(kLanes, rows - at.row);
    const int64_t width = std::min<int64_t>(kLanes, columns - at.column);
    const Matrix<const float> source = from.from(at.row, at.column);
    const Matrix<float> target = to.from(at.row, at.column);
    if (height == kLanes && width == kLanes) {
      transpose_square(source.data, from.column_stride, target.data, to.row_stride, kLanes, kLanes,
                       AllLanes(), AllLanes());
    } else if constexpr (kHasLaneMasks) {
      transpose_square(source.data, from.column_stride, target.data, to.row_stride, width, height,
                       FirstLanes(height), FirstLanes(width));
    } else {
      copy_words(source, target, height, width);
    }
  }
}

// Between kCount dense planes, `stride` apart, and pixels that hold an element of each. There must
// be enough pixels to fill a vector. The compiler picks the shuffles.
template <int kCount, bool kToPixels>
void regroup(const float* from, float* to, int64_t stride, int64_t pixels) {
  for (int64_t next = 0; next < pixels; next += kLanes) {
    const int64_t done = std::min(next, pixels - kLanes);
    float planes[kCount][kLanes];
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kCount && kToPixels; ++j) store(load(from + j * stride + done), planes[j]);
    for (int i = 0; i < kLanes; ++i) {
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kCount; ++j) {
        if constexpr (kToPixels) {
          to[(done + i) * kCount + j] = planes[j][i];
        } else {
          planes[j][i] = from[(done + i) * kCount + j];
        }
      }
    }
    RUSHLIGHT_UNROLL
    for (int j = 0; j < kCount && !kToPixels; ++j) store(load(planes[j]), to + j * stride + done);
  }
}

// Beyond this many rows or columns, a transposition fills enough of each square.
constexpr int64_t kThin = 4;

template <bool kToPixels>
void regroup(int64_t count, const float* from, float* to, int64_t stride, int64_t pixels) {
  static_assert(kThin == 4);
  (count == 2   ? regroup<2, kToPixels>
   : count == 3 ? regroup<3, kToPixels>
                : regroup<4, kToPixels>)(from, to, stride, pixels);
}

// As `transpose`, with up to kThin rows or columns.
void transpose_thin(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  if (rows >= kLanes && columns > 1 && columns <= kThin && to.row_stride == columns) {
    regroup<true>(columns, from.data, to.data, from.column_stride, rows);
  } else if (columns >= kLanes && rows > 1 && rows <= kThin && from.column_stride == rows) {
    regroup<false>(rows, from.data, to.data, to.row_stride, columns);
  } else if (rows > columns) {
    copy_words(from.transposed(), to.transposed(), columns, rows);
  } else {
    copy_words(from, to, rows, columns);
  }
}

// As `transpose`, for elements of other sizes. The last squares overlap the ones before, so each
// side must fill a vector.
template <class Word>
void transpose_words(Matrix<const Word> from, Matrix<Word> to, int64_t rows, int64_t columns) {
  using Line [[gnu::vector_size(kLineBytes<Word>)]] = Word;
  constexpr int64_t kSide = kLineBytes<Word> / sizeof(Word);
  for (SquareCursor<kSide> at = {rows, columns, kBand}; at.first < columns; at.advance()) {
    const int64_t row = std::min(at.row, rows - kSide),
                  column = std::min(at.column, columns - kSide);
    Line square[kSide];
    const Word* source = from.at(row, column);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSide; ++i)
      std::memcpy(&square[i], source + i * from.column_stride, sizeof(Line));
    transpose_in_registers(square, std::make_index_sequence<kSide>());
    Word* target = to.at(row, column);
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kSide; ++i)
      std::memcpy(target + i * to.row_stride, &square[i], sizeof(Line));
  }
}

// A line of a depth-to-space from pixels to planes. The source is dense along the channels, and in
// the target each pixel's few phases lie side by side. Strides are the target's, then the source's.
struct DepthToSpace {
  static constexpr int64_t kMaxPhases = 8;
  static constexpr int64_t kSide = 64;
  Loop channels, pixels, phases;

  // The phases are put in order in a square buffer, which is then transposed as one matrix.
  void run(const float* from, float* to, float* buffer) const {
    for (int64_t channel = 0; channel < channels.size; channel += kSide) {
      const int64_t depth = std::min(kSide, channels.size - channel);
      const int64_t band = kSide * kSide / (depth * phases.size) & -kMaxPhases;
      for (int64_t pixel = 0; pixel < pixels.size; pixel += band) {
        const int64_t count = std::min(band, pixels.size - pixel);
        for (int64_t phase = 0; phase < phases.size; ++phase) {
          const float* source =
              from + channel + pixel * pixels.strides[1] + phase * phases.strides[1];
          copy_matrix({source, pixels.strides[1], 1},
                      {buffer + phase * depth, phases.size * depth, 1}, count, depth);
        }
        float* target = to + channel * channels.strides[0] + pixel * phases.size;
        copy_matrix({buffer, 1, depth}, {target, channels.strides[0], 1}, depth,
                    count * phases.size);
      }
    }
  }
};

// Null for any other copy, which leaves its nest as it was.
Step* plan_depth_to_space(const Op::Copy& op, LoopNest& nest, Planner& planner) {
  const int outer = nest.depth() - 2;
  if (size_of(op.out.dtype) != sizeof(float) || outer < 1) return nullptr;
  const Loop &pixels = nest[outer], &phases = nest[outer + 1];
  if (phases.size > DepthToSpace::kMaxPhases || phases.strides[0] != 1 || phases.strides[1] <= 1 ||
      pixels.size < kLanes || pixels.strides[0] != phases.size) {
    return nullptr;
  }
  for (int level = 0; level < outer; ++level) {
    if (nest[level].strides[1] != 1) continue;
    const auto& line = planner.make<DepthToSpace>(DepthToSpace{nest[level], pixels, phases});
    for (const int taken : {outer + 1, outer, level}) nest.remove(taken);
    const auto buffer = planner.scratch.add<float>(DepthToSpace::kSide * DepthToSpace::kSide);
    return &planner.step(
        planner.ranges_of(nest.count()), [&, buffer](Range lines, Scratch& scratch) {
          nest.for_each(lines, [&](const Offsets& at) {
            line.run(op.x.as<float>() + at[1], op.out.as<float>() + at[0], buffer.in(scratch));
          });
        });
  }
  return nullptr;
}

}  // namespace

void copy_matrix(Matrix<const float> from, Matrix<float> to, int64_t rows, int64_t columns) {
  // Beyond this length, the C library's copy repays its call. It need not read what it overwrites,
  // so it does that sooner in a matrix that outgrows the second-level cache.
  const int64_t short_row = rows * columns < (int64_t{512} << 10) ? 4096 : 512;
  if (columns == 2 && from.column_stride == 1 && to.column_stride == 1 &&
      (from.row_stride | to.row_stride) % 2 == 0) {  // Each pair moves as one word.
    copy_words<uint64_t>({reinterpret_cast<const uint64_t*>(from.data), 0, from.row_stride / 2},
                         {reinterpret_cast<uint64_t*>(to.data), 0, to.row_stride / 2}, 1, rows);
  } else if (columns <= kTinyRow && rows > kTinyRow && from.row_stride != 1) {
    copy_words(from.transposed(), to.transposed(), columns, rows);
  } else if (to.column_stride == 1 && from.column_stride == 1 && columns <= short_row) {
    for (int64_t row = 0; row < rows; ++row) {
      const float* source = from.at(row, 0);
      float* target = to.at(row, 0);
      for_each_vector(
          columns, [&](int64_t i, auto lanes) { lanes.write(lanes.read(source + i), target + i); });
    }
  } else if (to.column_stride == 1 && from.column_stride != 1 && from.row_stride == 1) {
    (std::min(rows, columns) <= kThin ? transpose_thin : transpose)(from, to, rows, columns);
  } else {
    copy_words(from, to, rows, columns);
  }
}

void copy_plane(const Plane& from, const Plane& to, DType dtype, int64_t rows, int64_t columns) {
  if (size_of(dtype) == 2 * sizeof(float) && from.column_stride == 1 && to.column_stride == 1) {
    return copy_matrix({static_cast<float*>(from.data), 2 * from.row_stride, 1},
                       {static_cast<float*>(to.data), 2 * to.row_stride, 1}, rows, 2 * columns);
  }
  const bool is_transposition =
      to.column_stride == 1 && from.column_stride != 1 && from.row_stride == 1;
  with_word(dtype, [&]<class Word>(Word) {
    // Loads, shuffles and stores leave the bits of any four bytes alone.
    using T = std::conditional_t<sizeof(Word) == sizeof(float), float, Word>;
    const Matrix<const T> source = {static_cast<T*>(from.data), from.row_stride,
                                    from.column_stride};
    const Matrix<T> target = {static_cast<T*>(to.data), to.row_stride, to.column_stride};
    constexpr int64_t kSide = kLineBytes<T> / sizeof(T);
    if constexpr (std::is_same_v<T, float>) {
      copy_matrix(source, target, rows, columns);
    } else if (is_transposition && std::min(rows, columns) >= kSide) {
      transpose_words(source, target, rows, columns);
    } else if (rows > columns && (is_transposition || columns <= kTinyRow)) {
      copy_words(source.transposed(), target.transposed(), columns, rows);
    } else {
      copy_words(source, target, rows, columns);
    }
  });
}

void pack_panels(Matrix<const float> from, int64_t depth, int64_t columns, float* panels) {
  for (int64_t first = 0; first < columns; first += kPanelWidth, panels += depth * kPanelWidth) {
    const int64_t width = std::min(kPanelWidth, columns - first);
    // Stale values would do no harm to the result, but subnormals among them could be slow.
    if (width < kPanelWidth) std::fill_n(panels, depth * kPanelWidth, 0.0F);
    copy_matrix(from.from(0, first), {panels, kPanelWidth, 1}, depth, width);
  }
}

Step& copy(const Op::Copy& op, Planner& planner) {
  LoopNest& nest = all_loops(planner, std::array{&op.out, &op.x});
  if (Step* step = plan_depth_to_space(op, nest, planner)) return *step;
  const auto& planes = planner.make<Planes>(nest);
  // Rectangles that read the same cache lines, as the channels of a pixel do, follow each other.
  for (int level = nest.depth() - 1; level >= 0; --level) {
    const int64_t bytes = nest[level].strides[1] * nest[level].size * size_of(op.x.dtype);
    if (bytes > 0 && bytes <= int64_t{kAlignment}) nest.move_innermost(level);
  }
  return planes.plan(planner, [&](const Offsets& at, int64_t rows, int64_t columns, Scratch&) {
    const Offsets& down = planes.row_strides();
    const Offsets& across = planes.column_strides();
    copy_plane(plane_of(op.x, at[1], down[1], across[1]),
               plane_of(op.out, at[0], down[0], across[0]), op.out.dtype, rows, columns);
  });
}

RUSHLIGHT_END_ISA
