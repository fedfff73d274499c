// The register tiles of a GEMM with float32 accumulators. They are generic over a `Dot`, which has:
//
//   Lane                  what a lane of the operands holds
//   load(at), splat(at)   a vector of lanes, and one lane in every place
//   add(sum, a, b)        adds the products of each lane
//   add_splat(sum, at, b) optional: the same with `splat(at)`, in one instruction
//   kPicksLanes           whether it also has add_by_lane<i>(sum, a, b), for one lane of b
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/cpu/elementwise/post_ops.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/integers.h"

RUSHLIGHT_BEGIN_ISA

struct Float32Dot {
  using Lane = float;

  RUSHLIGHT_INLINE static Vec load(const float* at) { return RUSHLIGHT_ISA::load(at); }
  RUSHLIGHT_INLINE static Vec splat(const float* at) { return RUSHLIGHT_ISA::splat(*at); }
  RUSHLIGHT_INLINE static void add(Vec& sum, Vec a, Vec b) { accumulate(sum, a, b); }
#ifdef RUSHLIGHT_ISA_AVX512
  RUSHLIGHT_INLINE static void add_splat(Vec& sum, const float* at, Vec b) {
    auto raw = sum.raw;
    __asm__("vfmadd231ps %2%{1to16%}, %1, %0" : "+v"(raw) : "v"(b.raw), "m"(*at));
    sum.raw = raw;
  }
#endif
#ifdef RUSHLIGHT_ISA_NEON
  static constexpr bool kPicksLanes = true;
  template <int kLane>
  RUSHLIGHT_INLINE static void add_by_lane(Vec& sum, Vec a, Vec b) {
    accumulate_by_lane<kLane>(sum, a, b);
  }
#else
  static constexpr bool kPicksLanes = false;
#endif
};

// The tiles of one shape that lie below each other, and their share of the prefetching.
struct TileColumn {
  int64_t first_row;
  int64_t end_row;
  int64_t column;
  int64_t last_lanes;  // Of the last vector.
  uintptr_t prefetch_at;
  int64_t bytes_per_tile;
  int64_t bytes_per_round;  // A round is kUnroll steps of K.
};

// A tile of accumulators, which stay in registers for the whole K loop.
template <class Dot, int kRows, int kVectors>
struct FloatTile {
  using Lane = typename Dot::Lane;

  Vec acc[kRows][kVectors];
  const Lane* lhs[kRows];

  RUSHLIGHT_INLINE FloatTile() {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i) acc[i / kVectors][i % kVectors] = zeros();
  }

  // Prefetches the output or residual of a tile before its K loop, which hides the latency.
  RUSHLIGHT_INLINE static void fetch(const float* corner, int64_t stride) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row, corner += stride) {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; v += kVectorsPerPanel) __builtin_prefetch(corner + v * kLanes);
    }
  }

  RUSHLIGHT_INLINE static auto weights(const Lane* rhs, int64_t panel_stride, int v) {
    return Dot::load(rhs + v / kVectorsPerPanel * panel_stride + v % kVectorsPerPanel * kLanes);
  }

  RUSHLIGHT_INLINE void add_term(int64_t k, const Lane* rhs, int64_t panel_stride) {
    decltype(Dot::load(rhs)) factors[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = weights(rhs, panel_stride, v);
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      // On Zen 4, a separate broadcast for each FMA takes a third longer.
      if constexpr (kVectors == 1 && requires { &Dot::add_splat; }) {
        Dot::add_splat(acc[row][0], lhs[row] + k, factors[0]);
      } else {
        const auto x = Dot::splat(lhs[row] + k);
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v) Dot::add(acc[row][v], x, factors[v]);
      }
    }
  }

  RUSHLIGHT_INLINE void add_terms(int64_t k, const Lane* rhs, int64_t panel_stride) {
    if constexpr (Dot::kPicksLanes) {
      // One load brings four elements of an LHS row, and each FMA picks its lane.
      decltype(Dot::load(rhs)) x[kRows];
      RUSHLIGHT_UNROLL
      for (int row = 0; row < kRows; ++row) x[row] = Dot::load(lhs[row] + k);
      const auto add_lane = [&]<int kLane>() RUSHLIGHT_INLINE_LAMBDA {
        RUSHLIGHT_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const auto factor = weights(rhs + kLane * kPanelWidth, panel_stride, v);
          RUSHLIGHT_UNROLL
          for (int row = 0; row < kRows; ++row) {
            Dot::template add_by_lane<kLane>(acc[row][v], factor, x[row]);
          }
        }
      };
      add_lane.template operator()<0>();
      add_lane.template operator()<1>();
      add_lane.template operator()<2>();
      add_lane.template operator()<3>();
    } else {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kUnroll; ++i) add_term(k + i, rhs + i * kPanelWidth, panel_stride);
    }
  }
};

// A tile that is one vector wide needs this many rows to hide the FMA latency.
inline constexpr int kNarrowTileRows = kHasFewTiles ? kTileRows : std::max(kTileRows, 8);
constexpr int tile_rows(int64_t vectors) { return vectors == 1 ? kNarrowTileRows : kTileRows; }

template <int kRows, int kVectors, class Lanes>
RUSHLIGHT_INLINE void finish_tile(Vec (&acc)[kRows][kVectors], const Lanes& last,
                                  const GemmOutput& to, int64_t row, int64_t column) {
  if (to.start != nullptr)
    add_to_acc(acc, kRows, last, to.start + row * to.start_stride + column, to.start_stride);
  store_tile(acc, kRows, last, to.post_ops, to.out, to.out_stride, row, column);
}

// The same for sums in memory. Short tiles are the whole of a GEMM with few rows, whose time goes
// to reading the weight, so they share this loop to keep the library small.
[[gnu::noinline]] inline void finish_short_tile(const float* sums, int rows, int vectors,
                                                const TileColumn& tiles, const GemmOutput& to,
                                                int64_t row) {
  for (const int64_t end = row + rows; row < end; ++row) {
    for_each_vector((vectors - 1) * kLanes + tiles.last_lanes,
                    [&](int64_t i, const auto& lanes) RUSHLIGHT_INLINE_LAMBDA {
                      Vec acc[1][1] = {{load(sums + i)}};
                      finish_tile(acc, lanes, to, row, tiles.column + i);
                    });
    sums += int64_t{vectors} * kLanes;
  }
}

template <class Dot, int kRows, int kVectors, bool kIsPartial>
void multiply_column(const GemmOf<typename Dot::Lane>& gemm, const TileColumn& tiles) {
  using Lane = typename Dot::Lane;
  const std::conditional_t<kIsPartial, FirstLanes, AllLanes> last(tiles.last_lanes);
  const int64_t panel_stride = gemm.panel_stride;
  const auto column = static_cast<uint64_t>(tiles.column);
  const Lane* panels = gemm.rhs + column / kPanelWidth * panel_stride + column % kPanelWidth;
  uintptr_t share = tiles.prefetch_at;

  for (int64_t row = tiles.first_row; row < tiles.end_row; row += kRows) {
    FloatTile<Dot, kRows, kVectors> tile;
    tile.fetch(gemm.to.out + row * gemm.to.out_stride + column, gemm.to.out_stride);
    if (const PostOps& post_ops = gemm.to.post_ops; post_ops.residual != nullptr) {
      tile.fetch(post_ops.residual + row * post_ops.residual_stride + column,
                 post_ops.residual_stride);
    }
    const Lane* rhs = panels;
    uintptr_t prefetch_at = std::exchange(share, share + tiles.bytes_per_tile);
    const Lane* const* runs = gemm.lhs + row;
    for (int64_t segments = gemm.segments; segments > 0; --segments, runs += gemm.rows) {
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows; ++i) tile.lhs[i] = runs[i];
      int64_t k = gemm.lhs_offset;
      const Lane* const end = rhs + gemm.length / kUnroll * kUnroll * kPanelWidth;
      for (; rhs != end; k += gemm.lhs_step, rhs += kUnroll * kPanelWidth) {
        RUSHLIGHT_UNROLL
        for (int panel = 0; panel * kVectorsPerPanel < kVectors; ++panel) {
          prefetch(prefetch_at + panel * gemm.next.panel_bytes);
        }
        prefetch_at += tiles.bytes_per_round;
        tile.add_terms(k, rhs, panel_stride);
      }
      for (int64_t rest = gemm.length % kUnroll; rest > 0; --rest, rhs += kPanelWidth) {
        tile.add_term(k++, rhs, panel_stride);
      }
    }
    if constexpr (kRows + (kHasFewTiles ? 0 : 1) >= tile_rows(kVectors)) {
      finish_tile(tile.acc, last, gemm.to, row, column);
    } else {
      float sums[kRows * kVectors * kLanes];
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows * kVectors; ++i)
        store(tile.acc[i / kVectors][i % kVectors], sums + i * kLanes);
      finish_short_tile(sums, kRows, kVectors, tiles, gemm.to, row);
    }
  }
}

template <class Dot>
using ColumnFunction = void (*)(const GemmOf<typename Dot::Lane>&, const TileColumn&);

// A Dot that is only for many rows has no tiles of two or three, and takes those one by one.
template <class Dot>
constexpr int height_for(int rows) {
  return requires { Dot::kIsForManyRows; } && rows <= 3 ? 1 : rows;
}

// Indexed by the number of rows, less one.
template <class Dot, int kVectors, bool kIsPartial>
inline constexpr auto kColumnsOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<ColumnFunction<Dot>, kNarrowTileRows>{
      multiply_column<Dot, height_for<Dot>(kRow + 1), kVectors, kIsPartial>...};
}(std::make_integer_sequence<int, tile_rows(kVectors)>());

// Indexed by the number of vectors, less one.
template <class Dot>
inline constexpr auto kColumns = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  constexpr bool kIsPartial = kHasLaneMasks || kHasFewTiles;
  return std::array{kColumnsOfWidth<Dot, kVector + 1, kIsPartial>...};
}(std::make_integer_sequence<int, kTileVectors>());

// A single row has too few accumulators to hide the FMA latency, unless its tile is wider.
inline constexpr int kGemvVectors = std::min<int>(8, kStripWidth / kLanes);

// The widest tiles that fit in `room` columns: their width, and a function for each height.
template <class Dot>
std::pair<int64_t, const ColumnFunction<Dot>*> widest_tiles(int64_t rows, int64_t room) {
  int64_t width = std::min<int64_t>(room, kTileVectors * kLanes);
  // Leave more than one vector for the last tiles, which would otherwise be latency-bound.
  if (kLanes == kPanelWidth && room > width && room <= width + kLanes) width -= kLanes;
  if constexpr (!kHasLaneMasks) {
    static constexpr ColumnFunction<Dot> kGemv = multiply_column<Dot, 1, kGemvVectors, false>;
    if (rows == 1 && room >= kGemvVectors * kLanes) return {kGemvVectors * kLanes, &kGemv};
    if (width < kLanes) return {width, kColumnsOfWidth<Dot, 1, true>.data()};
    if (width % kLanes != 0 && width > (kTileVectors - 1) * kLanes) {
      return {width, kColumnsOfWidth<Dot, kTileVectors, true>.data()};
    }
    width -= width % kLanes;
  }
  return {width, kColumns<Dot>[(width - 1) / kLanes].data()};
}

template <class Dot>
void multiply_tiles(const GemmOf<typename Dot::Lane>& gemm) {
  // Tiles differ by one row at most, so that none is too short to run at full speed.
  const int64_t tiles =
      gemm.columns <= kLanes ? ceil_div(gemm.rows, tile_rows(1)) : ceil_div(gemm.rows, kTileRows);
  const int64_t short_height = gemm.rows / tiles;
  const int64_t tall_tiles = gemm.rows % tiles;
  const int64_t tall_rows = tall_tiles * (short_height + 1);

  // Each tile prefetches its share for the next GEMM, a cache line at a time at most.
  const PrefetchRange next =
      gemm.next.bytes > 0 ? gemm.next : PrefetchRange{reinterpret_cast<uintptr_t>(gemm.rhs)};
  const int64_t share = next.bytes / tiles;
  const int64_t rounds = std::max<int64_t>(1, gemm.segments * (gemm.length / kUnroll));
  const int64_t step = std::min<int64_t>(ceil_div(share, rounds), kAlignment);

  for (int64_t column = 0; column < gemm.columns;) {
    const auto [width, by_height] = widest_tiles<Dot>(gemm.rows, gemm.columns - column);
    const int64_t last_lanes = (width - 1) % kLanes + 1;
    const uintptr_t prefetch_at = next.panels + column / kPanelWidth * next.panel_bytes;
    if (tall_tiles > 0) {
      by_height[short_height](gemm, {0, tall_rows, column, last_lanes, prefetch_at, share, step});
    }
    const uintptr_t later = prefetch_at + tall_tiles * share;
    by_height[short_height - 1](gemm,
                                {tall_rows, gemm.rows, column, last_lanes, later, share, step});
    column += width;
  }
}

RUSHLIGHT_END_ISA
