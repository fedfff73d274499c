#include "runtime/cpu/simd/multiply.h"

#include <algorithm>
#include <array>
#include <utility>

#include "format/panels.h"
#include "runtime/cpu/simd/finish.h"

RUSHLIGHT_BEGIN_ISA
namespace {

constexpr int kPanelVectors = kPanelWidth / kLanes;
constexpr int kUnroll = 4;

// Where a tile lies in its product, and its share of the prefetching.
struct Place {
  int64_t row;
  int64_t column;
  int64_t last_lanes;  // Of the last vector.
  uintptr_t upcoming;
  int64_t upcoming_step;  // In bytes, for every kUnroll terms.
};

// A tile of sums, which stay in registers from their first term to their last.
template <int kRows, int kVectors>
struct Tile {
  Vec sums[kRows][kVectors];
  const float* left[kRows];

  RUSHLIGHT_INLINE static Vec weights(const float* right, int64_t panel_stride, int v) {
    return load(right + v / kPanelVectors * panel_stride + v % kPanelVectors * kLanes);
  }

  RUSHLIGHT_INLINE void add_term(int64_t k, const float* right, int64_t panel_stride) {
    Vec factors[kVectors];
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) factors[v] = weights(right, panel_stride, v);
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec x = splat(left[row][k]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] = mul_add(x, factors[v], sums[row][v]);
    }
  }

  RUSHLIGHT_INLINE void add_terms(int64_t k, const float* right, int64_t panel_stride) {
#ifdef RUSHLIGHT_ISA_NEON
    // One load brings four factors of a row, and the multiplication picks its lane.
    Vec x[kRows];
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) x[row] = load(left[row] + k);
    const auto add_lane = [&]<int kLane>() RUSHLIGHT_INLINE_LAMBDA {
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Vec factor = weights(right + kLane * kPanelWidth, panel_stride, v);
        RUSHLIGHT_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row][v] = Vec(vfmaq_laneq_f32(sums[row][v].raw, factor.raw, x[row].raw, kLane));
        }
      }
    };
    add_lane.template operator()<0>();
    add_lane.template operator()<1>();
    add_lane.template operator()<2>();
    add_lane.template operator()<3>();
#else
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kUnroll; ++i) add_term(k + i, right + i * kPanelWidth, panel_stride);
#endif
  }
};

template <int kRows, int kVectors, bool kIsRagged>
void multiply_tile(const Multiplication& product, const Place& place) {
  const std::conditional_t<kIsRagged, FirstLanes, AllLanes> last(place.last_lanes);
  Tile<kRows, kVectors> tile;
  if (product.start == nullptr) {
    for_each_sum(tile.sums, kRows, 0, last,
                 [](Vec& sum, int64_t, const auto&) RUSHLIGHT_INLINE_LAMBDA { sum = zeros(); });
  } else {
    const float* start = product.start + place.row * product.start_stride + place.column;
    for_each_sum(tile.sums, kRows, product.start_stride, last,
                 [&](Vec& sum, int64_t offset, const auto& lanes)
                     RUSHLIGHT_INLINE_LAMBDA { sum = lanes.read(start + offset); });
  }

  const int64_t panel_stride = product.panel_stride;
  const auto column = static_cast<uint64_t>(place.column);
  const float* right = product.right + column / kPanelWidth * panel_stride + column % kPanelWidth;
  uintptr_t upcoming = place.upcoming;
  for (int64_t segment = 0; segment < product.segments; ++segment) {
    RUSHLIGHT_UNROLL
    for (int row = 0; row < kRows; ++row) {
      tile.left[row] = product.left[segment * product.rows + place.row + row];
    }
    int64_t k = product.left_offset;
    const int64_t end = k + product.length;
    for (; k + kUnroll <= end; k += kUnroll, right += kUnroll * kPanelWidth) {
      RUSHLIGHT_UNROLL
      for (int panel = 0; panel * kPanelVectors < kVectors; ++panel) {
        prefetch(upcoming + panel * panel_stride * sizeof(float));
      }
      upcoming += place.upcoming_step;
      tile.add_terms(k, right, panel_stride);
    }
    for (; k < end; ++k, right += kPanelWidth) tile.add_term(k, right, panel_stride);
  }
  finish_and_store(tile.sums, kRows, last, product.finish, product.out, product.out_stride,
                   place.row, place.column);
}

using TileFunction = void (*)(const Multiplication&, const Place&);

// Indexed by the number of rows, less one.
template <int kVectors, bool kIsRagged>
constexpr auto kTilesOfWidth = []<int... kRow>(std::integer_sequence<int, kRow...>) {
  return std::array<TileFunction, kTileRows>{multiply_tile<kRow + 1, kVectors, kIsRagged>...};
}(std::make_integer_sequence<int, kTileRows>());

// Indexed by the number of vectors, less one.
constexpr auto kTiles = []<int... kVector>(std::integer_sequence<int, kVector...>) {
  return std::array{kTilesOfWidth<kVector + 1, kHasLaneMasks>...};
}(std::make_integer_sequence<int, kTileVectors>());

// A lone row has too few sums to keep the multipliers busy, unless its tile is wider.
constexpr int kLoneRowVectors = std::min<int>(8, kStripWidth / kLanes);

// Runs the widest tile that fits at `place`, up to column `end`, and returns its width.
RUSHLIGHT_INLINE int64_t multiply_some(const Multiplication& product, Place& place, int64_t rows,
                                       int64_t end) {
  int64_t width = std::min<int64_t>(end - place.column, kTileVectors * kLanes);
  if constexpr (!kHasLaneMasks) {
    if (rows == 1 && end - place.column >= kLoneRowVectors * kLanes) {
      multiply_tile<1, kLoneRowVectors, false>(product, place);
      return kLoneRowVectors * kLanes;
    }
    if (width < kLanes) {
      place.last_lanes = width;
      kTilesOfWidth<1, true>[rows - 1](product, place);
      return width;
    }
    width -= width % kLanes;
  }
  const int64_t whole_vectors = (width - 1) / kLanes;
  place.last_lanes = width - whole_vectors * kLanes;
  kTiles[whole_vectors][rows - 1](product, place);
  return width;
}

}  // namespace

void multiply(const Multiplication& product) {
  // Tiles differ by one row at most, so that none is too short to run at full speed.
  const int64_t tiles = ceil_div(product.rows, kTileRows);
  const int64_t short_height = product.rows / tiles;
  const int64_t tall_tiles = product.rows % tiles;

  // Each tile prefetches its share of the upcoming panels' length, a cache line at a time at most.
  constexpr int64_t kRowBytes = kPanelWidth * sizeof(float);
  const bool prefetches = product.upcoming != nullptr;
  const int64_t share = prefetches ? product.segments * product.length * kRowBytes / tiles : 0;
  const int64_t step = prefetches ? std::min(ceil_div(kUnroll * kRowBytes, tiles), kRowBytes) : 0;
  const auto upcoming = reinterpret_cast<uintptr_t>(prefetches ? product.upcoming : product.right);

  for (int64_t first = 0; first < product.columns; first += kStripWidth) {
    const int64_t end = std::min(first + kStripWidth, product.columns);
    Place place = {.row = 0, .upcoming_step = step};
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t height = short_height + (tile < tall_tiles ? 1 : 0);
      for (place.column = first; place.column < end;) {
        const int64_t panel = place.column / kPanelWidth;
        place.upcoming = upcoming + panel * product.panel_stride * sizeof(float) + tile * share;
        place.column += multiply_some(product, place, height, end);
      }
      place.row += height;
    }
  }
}

RUSHLIGHT_END_ISA
