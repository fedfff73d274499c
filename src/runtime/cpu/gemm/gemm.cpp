// A set with bfloat16 products compiles this again, with a pair of those in each float's place.
#include "runtime/cpu/gemm/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/elementwise/finish.h"
#include "runtime/cpu/gemm/pairs.h"

RUSHLIGHT_BEGIN_BF16_ISA
namespace {

constexpr int kPanelVectors = kPanelWidth / kLanes;

// The tiles of one shape that lie below each other, and their share of the prefetching.
struct TileColumn {
  int64_t first_row;
  int64_t end_row;
  int64_t column;
  int64_t last_lanes;  // Of the last vector.
  uintptr_t upcoming;
  int64_t bytes_per_tile;
  int64_t bytes_per_round;  // Of kUnroll terms.
};

// A tile of sums, which stay in registers from their first term to their last.
template <int kRows, int kVectors>
struct Tile {
  Vec sums[kRows][kVectors];
  const float* lhs[kRows];

  RUSHLIGHT_INLINE Tile() {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = zeros();
  }

  // The lines that a tile ends by touching have its whole length to arrive in.
  RUSHLIGHT_INLINE static void fetch(const float* corner, int64_t stride) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row, corner += stride) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; v += kPanelVectors) __builtin_prefetch(corner + v * kLanes);
    }
  }

  RUSHLIGHT_INLINE static Vec weights(const float* rhs, int64_t panel_stride, int v) {
    return load(rhs + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
  }

  RUSHLIGHT_INLINE void add_term(int64_t k, const float* rhs, int64_t panel_stride) {
    Vec factors[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = weights(rhs, panel_stride, v);
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec x = splat(lhs[row][k]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) accumulate(sums[row][v], x, factors[v]);
    }
  }

  RUSHLIGHT_INLINE void add_terms(int64_t k, const float* rhs, int64_t panel_stride) {
#ifdef RUSHLIGHT_ISA_NEON
    // One load brings four factors of a row, and the multiplication picks its lane.
    Vec x[kRows];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) x[row] = load(lhs[row] + k);
    const auto add_lane = [&]<int kLane>() RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec factor = weights(rhs + kLane * kPanelWidth, panel_stride, v);
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kRows; ++row) {
          accumulate_by_lane<kLane>(sums[row][v], factor, x[row]);
        }
      }
    };
    add_lane.template operator()<0>();
    add_lane.template operator()<1>();
    add_lane.template operator()<2>();
    add_lane.template operator()<3>();
#else
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kUnroll; ++i) add_term(k + i, rhs + i * kPanelWidth, panel_stride);
#endif
  }
};

template <int kRows, int kVectors, bool kIsRagged>
void micro_kernel(const Gemm& product, const TileColumn& tiles) {
  const std::conditional_t<kIsRagged, FirstLanes, AllLanes> last(tiles.last_lanes);
  const int64_t panel_stride = product.panel_stride;
  const auto column = static_cast<uint64_t>(tiles.column);
  const float* panels = product.rhs + column / kPanelWidth * panel_stride + column % kPanelWidth;
  uintptr_t share = tiles.upcoming;

  for (int64_t row = tiles.first_row; row < tiles.end_row; row += kRows) {
    Tile<kRows, kVectors> tile;
    tile.fetch(product.out + row * product.out_stride + column, product.out_stride);
    if (const Finish& finish = product.finish; finish.residual != nullptr) {
      tile.fetch(finish.residual + row * finish.residual_stride + column, finish.residual_stride);
    }
    const float* rhs = panels;
    uintptr_t upcoming = std::exchange(share, share + tiles.bytes_per_tile);
    const float* const* runs = product.lhs + row;
    for (int64_t segments = product.segments; segments > 0; --segments, runs += product.rows) {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows; ++i) tile.lhs[i] = runs[i];
      int64_t k = product.lhs_offset;
      const float* const end = rhs + product.length / kUnroll * kUnroll * kPanelWidth;
      for (; rhs != end; k += product.lhs_step, rhs += kUnroll * kPanelWidth) {
        RUSHLIGHT_UNROLL
        for (int panel = 0; panel * kPanelVectors < kVectors; ++panel) {
          prefetch(upcoming + panel * product.upcoming.panel_stride * sizeof(float));
        }
        upcoming += tiles.bytes_per_round;
        tile.add_terms(k, rhs, panel_stride);
      }
      for (int64_t rest = product.length % kUnroll; rest > 0; --rest, rhs += kPanelWidth) {
        tile.add_term(k++, rhs, panel_stride);
      }
    }
    if (product.start != nullptr) {
      add_to_sums(tile.sums, kRows, last, product.start + row * product.start_stride + column,
                  product.start_stride);
    }
    finish_and_store(tile.sums, kRows, last, product.finish, product.out, product.out_stride, row,
                     column);
  }
}

using MicroKernel = void (*)(const Gemm&, const TileColumn&);

// Indexed by the number of rows, less one.
template <int kVectors, bool kIsRagged>
constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<MicroKernel, kTileRows>{micro_kernel<kRow + 1, kVectors, kIsRagged>...};
}(std::make_integer_sequence<int, kTileRows>());

// Indexed by the number of vectors, less one.
constexpr auto kTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<kVector + 1, kHasLaneMasks>...};
}(std::make_integer_sequence<int, kTileVectors>());

// A lone row has too few sums to keep the multipliers busy, unless its tile is wider.
constexpr int kLoneRowVectors = std::min<int>(8, kStripWidth / kLanes);

// The widest tiles that fit in `room` columns.
struct TileShape {
  int64_t width;
  const MicroKernel* by_height;
};

TileShape widest_tiles(int64_t rows, int64_t room) {
  int64_t width = std::min<int64_t>(room, kTileVectors * kLanes);
  // Leave more than one vector for the last tiles, whose few sums would keep waiting on each other.
  if (kLanes == kPanelWidth && room > width && room <= width + kLanes) width -= kLanes;
  if constexpr (!kHasLaneMasks) {
    static constexpr MicroKernel kLoneRow = micro_kernel<1, kLoneRowVectors, false>;
    if (rows == 1 && room >= kLoneRowVectors * kLanes) return {kLoneRowVectors * kLanes, &kLoneRow};
    if (width < kLanes) return {width, kTilesOfWidth<1, true>.data()};
    if (width % kLanes != 0 && width > (kTileVectors - 1) * kLanes) {
      return {width, kTilesOfWidth<kTileVectors, true>.data()};
    }
    width -= width % kLanes;
  }
  return {width, kTiles[(width - 1) / kLanes].data()};
}

}  // namespace

void multiply(const Gemm& product) {
  // Tiles differ by one row at most, so that none is too short to run at full speed.
  const int64_t tiles = ceil_div(product.rows, kTileRows);
  const int64_t short_height = product.rows / tiles;
  const int64_t tall_tiles = product.rows % tiles;
  const int64_t tall_rows = tall_tiles * (short_height + 1);

  // Each tile prefetches its share of the upcoming panels' length, a cache line at a time at most.
  constexpr int64_t kRowBytes = kPanelWidth * sizeof(float);
  const Upcoming next = product.upcoming.rows > 0 ? product.upcoming : Upcoming{product.rhs};
  const int64_t share = next.rows * kRowBytes / tiles;
  const int64_t rounds = std::max<int64_t>(1, product.segments * (product.length / kUnroll));
  const int64_t step = std::min(ceil_div(share, rounds), kRowBytes);

  for (int64_t column = 0; column < product.columns;) {
    const auto [width, by_height] = widest_tiles(product.rows, product.columns - column);
    const int64_t last_lanes = (width - 1) % kLanes + 1;
    const uintptr_t upcoming = reinterpret_cast<uintptr_t>(next.panels) +
                               column / kPanelWidth * next.panel_stride * sizeof(float);
    if (tall_tiles > 0) {
      by_height[short_height](product, {0, tall_rows, column, last_lanes, upcoming, share, step});
    }
    const uintptr_t later = upcoming + tall_tiles * share;
    by_height[short_height - 1](product,
                                {tall_rows, product.rows, column, last_lanes, later, share, step});
    column += width;
  }
}

#ifndef RUSHLIGHT_WITH_BF16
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
#else
void gemm_bf16(Gemm product, const float** table, float* buffer) {
  const int64_t length = product.length;
  const int64_t pairs = ceil_div(length, 2);
  for (int64_t row = 0; row < product.rows; ++row) {
    table[row] = buffer;
    // What a run's last vector writes beyond it is overwritten by the next run.
    for (int64_t segment = 0; segment < product.segments; ++segment, buffer += pairs) {
      const float* from = product.lhs[segment * product.rows + row] + product.lhs_offset;
      int64_t i = 0;
      for (; i + 2 * kLanes <= length; i += 2 * kLanes) {
        store(round_to_pairs(load(from + i), load(from + i + kLanes)), buffer + i / 2);
      }
      if (i == length) continue;
      const int64_t low = std::min<int64_t>(length - i, kLanes);
      store(round_to_pairs(FirstLanes(low).read(from + i),
                           FirstLanes(length - i - low).read(from + i + low)),
            buffer + i / 2);
    }
  }
  product.lhs = table;
  product.lhs_offset = 0;
  product.length = std::exchange(product.segments, 1) * pairs;
  bf16::multiply(product);
}
#endif

RUSHLIGHT_END_ISA
