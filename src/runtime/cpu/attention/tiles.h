// The arithmetic of attention on many queries, which lie side by side, one to a lane.
//
// A tile is a transposed matrix: each of its rows is kTileQueries floats long, and belongs to one
// key or to one element of a head. So softmax never has to reduce across lanes, and the keys and
// values are only ever broadcast, which needs no transposition.
#pragma once

#include "base/arithmetic.h"
#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/simd/vector.h"

RUSHLIGHT_BEGIN_ISA

inline constexpr int kQueryVectors = kLanes == 4 && kRegisters == 16 ? 2 : 3;
inline constexpr int64_t kTileQueries = kQueryVectors * kLanes;

/// The floats of a tile. The functions below may write spare rows, up to a multiple of 16.
inline int64_t tile_size(int64_t rows) { return round_up<int64_t>(rows, 16) * kTileQueries; }

/// Puts `factor` times the first `count` floats of each row in one lane of a tile.
void load_lanes(const float* const (&rows)[kLanes], int64_t count, float factor, float* tile);

/// The reverse, with a factor for each lane. A lane whose factor is infinite gives `filler`.
/// Returns whether all the other results are finite.
bool store_lanes(const float* tile, int64_t count, Vec factors, float filler,
                 float* const (&rows)[kLanes]);

/// out = lhs x rhs + out * decays, on the first `vectors` of each row of the tiles.
struct TileProduct {
  Matrix<const float> lhs;
  int64_t rows;
  int64_t depth;
  const float* rhs;
  int64_t vectors;
  const float* decays;  ///< One for each lane. If this is null, `out` is not read.
  float* out;
  /// Those of pairs. The rows may have none.
  const float* row_scales;
  const float* lane_scales;
};

void multiply_floats(const TileProduct& product);

/// Both operands are pairs along the depth, which `depth` counts: see pairs.h.
void multiply_pairs(const TileProduct& product);

/// The online softmax of a tile's queries, over the keys so far.
struct TileSoftmax {
  float max[kTileQueries];
  float total[kTileQueries];  ///< The sum of e^(score - max).
  /// What the latest keys have multiplied the weights of all earlier ones by.
  float decay[kTileQueries];

  /// Turns the scores of some more keys into their weights.
  void weigh(float* scores, int64_t keys, int64_t vectors);
};

RUSHLIGHT_END_ISA
