#include "runtime/cpu/conv/winograd_gemm.h"

#include "runtime/cpu/conv/winograd_transforms.h"
#include "runtime/cpu/gemm/float_tiles.h"

RUSHLIGHT_BEGIN_ISA
namespace winograd {
namespace {

template <int kRows, int kVectors>
void multiply_rows(const PointGemms& gemms, Range points, Range rows, int64_t column,
                   LinePrefetcher& lines) {
  const int64_t panel_stride = gemms.triples * gemms.channels * kPanelWidth;
  const float* filters = gemms.filters + column / kPanelWidth * panel_stride + column % kPanelWidth;
  for (int64_t point = points.begin; point < points.end; ++point) {
    for (int64_t row = rows.begin; row < rows.end; row += kRows) {
      FloatTile<Float32Dot, kRows, kVectors> tile;
      const float* rhs = filters + point * gemms.filter_stride;
      const float* triple = gemms.inputs + point * gemms.input_stride + row * kLanes;
      for (int64_t triples = gemms.triples; triples > 0; --triples, triple += gemms.triple_stride) {
        const float* vector = triple;
        for (int64_t left = gemms.channels; left > 0; left -= kLanes) {
          lines.fetch_share();
          const float* const end = vector + std::min<int64_t>(left, kLanes);
          // Rows are so close that GCC would keep one's terms on the stack, to reuse as another's.
          for (const float* lhs = vector; lhs != end; lhs = opaque(lhs + kUnroll)) {
            RUSHLIGHT_UNROLL
            for (int i = 0; i < kRows; ++i) tile.lhs[i] = lhs + i * kLanes;
            tile.add_terms(0, rhs, panel_stride);
            rhs += kUnroll * kPanelWidth;
          }
          vector += gemms.vector_stride;
        }
      }
      float* sums = gemms.sums + point * gemms.sum_stride + row * gemms.row_stride + column;
      if (gemms.adds_to_sums) add_to_acc(tile.acc, kRows, AllLanes(), sums, gemms.row_stride);
      store_tile(tile.acc, kRows, AllLanes(), {}, sums, gemms.row_stride, 0, 0);
    }
  }
}

// A narrow register tile has room for twice the rows. Its height is a multiple of this.
constexpr int row_unit(int64_t vectors) { return 2 * vectors <= kTileVectors ? 2 : 1; }

// Register tiles come in three heights, and the shortest has this many units.
constexpr int kMinUnits = kTileRows - 2;

// The units of rows, cut into register tiles.
Split split_rows(int64_t tiles, int unit) {
  const Split split = split_at_most(ceil_div<int64_t>(tiles, unit), kTileRows);
  return {std::max(split.total, split.count * kMinUnits), split.count};
}

// Indexed by the number of vectors, less one, and by the units beyond kMinUnits.
constexpr auto kKernels = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{
      std::array{multiply_rows<row_unit(kVector + 1) * kMinUnits, kVector + 1>,
                 multiply_rows<row_unit(kVector + 1) * (kMinUnits + 1), kVector + 1>,
                 multiply_rows<row_unit(kVector + 1) * (kMinUnits + 2), kVector + 1>}...};
}(std::make_integer_sequence<int, kTileVectors>());

#ifdef RUSHLIGHT_ISA_AVX512
// One line of points, for kFewTiles tiles and one panel. `read(at)` transforms a column of taps to
// that line.
template <class Read>
RUSHLIGHT_INLINE void multiply_line(const PointGemms& gemms, const float* inputs,
                                    const float* weights, int64_t tap_stride, float* sums,
                                    uintptr_t& prefetch_at, int64_t prefetch_step,
                                    const Read& read) {
  FloatTile<Float32Dot, kPoints, kFewTiles> tile;
  for (int64_t left = gemms.channels; left > 0; left -= kLanes, inputs += gemms.vector_stride) {
    const float* const end = inputs + std::min<int64_t>(left, kLanes);
    for (const float* lhs = inputs; lhs != end; ++lhs, weights += kPanelWidth) {
      prefetch(prefetch_at);
      prefetch(prefetch_at + kAlignment);
      prefetch_at += prefetch_step;
      const Vec taps[] = {read(weights), read(weights + tap_stride),
                          read(weights + 2 * tap_stride)};
      Vec points[kPoints];
      FilterTransform::apply(taps, points);
      const float* point = lhs;
      RUSHLIGHT_UNROLL
      for (int j = 0; j < kPoints; ++j, point = opaque(point + gemms.input_stride)) {
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kFewTiles; ++row)
          Float32Dot::add_splat(tile.acc[j][row], point + row * kLanes, points[j]);
      }
    }
  }
  RUSHLIGHT_UNROLL
  for (int j = 0; j < kPoints; ++j, sums += gemms.sum_stride) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kFewTiles; ++row)
      store(tile.acc[j][row], sums + row * gemms.row_stride);
  }
}
#endif

}  // namespace

#ifdef RUSHLIGHT_ISA_AVX512
void multiply(const PointGemms& gemms, const RawFilters& filters) {
  const int64_t tap_stride = filters.tap_stride;
  const int64_t line_stride = kTaps * tap_stride;
  const int64_t prefetch_step = ceil_div<int64_t>(
      kTaps * kTaps * kAlignment, kPoints * ceil_div<int64_t>(gemms.tiles, kFewTiles));
  const float* panel = filters.panels;
  for (int64_t column = 0; column < gemms.columns;
       column += kLanes, panel += filters.panel_stride) {
    uintptr_t next = reinterpret_cast<uintptr_t>(panel) + filters.panel_stride * sizeof(float);
    for (int64_t row = 0; row < gemms.tiles; row += kFewTiles) {
      for (int64_t i = 0; i < kPoints; ++i) {
        const float* inputs = gemms.inputs + i * kPoints * gemms.input_stride + row * kLanes;
        float* sums = gemms.sums + i * kPoints * gemms.sum_stride + row * gemms.row_stride + column;
        if (i == 0 || i == kPoints - 1) {
          multiply_line(gemms, inputs, panel + (i == 0 ? 0 : 2 * line_stride), tap_stride, sums,
                        next, prefetch_step,
                        [](const float* at) RUSHLIGHT_INLINE_LAMBDA { return load(at); });
          continue;
        }
        const double x = kInnerPoints[i - 1];
        multiply_line(gemms, inputs, panel, tap_stride, sums, next, prefetch_step,
                      [=](const float* at) RUSHLIGHT_INLINE_LAMBDA {
                        return times_plus(x, load(at + line_stride),
                                          times_plus(x * x, load(at + 2 * line_stride), load(at)));
                      });
      }
    }
  }
}
#endif

int64_t padded_rows(int64_t tiles) {
  return std::max({split_rows(tiles, 1).total, 2 * split_rows(tiles, 2).total,
                   round_up<int64_t>(tiles, kFewTiles)});
}

int64_t full_rows(int64_t columns) {
  return int64_t{kTileRows} * row_unit((ceil_div<int64_t>(columns, kLanes) - 1) % kTileVectors + 1);
}

void multiply(const PointGemms& gemms, LinePrefetcher& lines) {
  constexpr int64_t kWidest = int64_t{kTileVectors} * kLanes;
  for (int64_t column = 0; column < gemms.columns; column += kWidest) {
    const int64_t vectors = std::min(kWidest, gemms.columns - column) / kLanes;
    const int unit = row_unit(vectors);
    const Split units = split_rows(gemms.tiles, unit);
    if (column == 0) {
      lines.share_among(ceil_div(gemms.columns, kWidest) * gemms.points * units.count *
                        gemms.triples * ceil_div<int64_t>(gemms.channels, kLanes));
    }
    const int64_t shorter = units.total / units.count;
    const int64_t tall_rows = units.total % units.count * (shorter + 1) * unit;
    const auto* kernel = &kKernels[vectors - 1][shorter - kMinUnits];
    // With two heights, both use a point's filters while those are in the first-level cache.
    const int64_t step = tall_rows > 0 ? 1 : gemms.points;
    for (Range points = {0, step}; points.begin < gemms.points;
         points = {points.end, points.end + step}) {
      if (tall_rows > 0) kernel[1](gemms, points, {0, tall_rows}, column, lines);
      kernel[0](gemms, points, {tall_rows, units.total * unit}, column, lines);
    }
  }
}

}  // namespace winograd
RUSHLIGHT_END_ISA
