#include "runtime/gpu/tiling.h"

#include <bit>

#include "base/arithmetic.h"

namespace rushlight::gpu {
namespace {

// Beyond so many steps in one lane, a float32 sum of like terms is off by about 1e-4.
constexpr int64_t kMaxAccurateSlice = 2048;

struct TileBudget {
  int64_t invocations;  // With fewer than this in a dispatch, part of the device is idle.
  uint32_t group;
  uint32_t rows;
  uint32_t quads;
  int64_t small_product = 0;  // Up to so many steps in all, a large tile is not worth compiling.
};

// A discrete GPU has registers for 8 x 8 sums. Those in phones spill beyond 4 x 4. A software
// driver has few cores and pays dearly for each load and each barrier.
TileBudget budget_of(DeviceClass kind) {
  switch (kind) {
    case DeviceClass::kDiscrete: return {65'536, 256, 8, 2};
    case DeviceClass::kIntegrated: return {8'192, 64, 4, 1};
    case DeviceClass::kSoftware: break;
  }
  return {16, 16, 8, 2, 1 << 16};
}

// The smallest power of two that covers `count`, up to `most`.
uint32_t ceil_pow2(int64_t count, uint32_t most) {
  return std::bit_ceil(static_cast<uint32_t>(std::clamp<int64_t>(count, 1, most)));
}

// How many invocations split K: enough to fill the device, while each has some of it.
uint32_t split_k_lanes(int64_t lines, int64_t depth, const TileBudget& budget) {
  constexpr int64_t kMinSlice = 4;
  return ceil_pow2(std::min(budget.invocations / lines, depth / kMinSlice), budget.group);
}

Tile product_tile(const Extent<int64_t>& extent, const TileBudget& budget) {
  // Four lanes read one line of a weight's panel.
  constexpr uint32_t kPanelLanes = 4;
  const int64_t quads = ceil_div(extent.columns, 4);
  Tile tile = {.rows = ceil_pow2(extent.rows, budget.rows),
               .quads = ceil_pow2(quads / kPanelLanes, budget.quads)};
  if (static_cast<double>(quads * extent.rows * extent.batches) *
          static_cast<double>(extent.depth) <=
      static_cast<double>(budget.small_product)) {
    tile = {};
  }
  const auto tiles = [&] {
    return ceil_div(extent.rows, tile.rows) * ceil_div(quads, tile.quads) * extent.batches;
  };
  // Smaller tiles load more for each sum, but that beats adding up the sums of many lanes.
  constexpr int64_t kCheapSplitK = 4;
  if (tiles() * kCheapSplitK < budget.invocations) tile.quads = 1;
  if (tiles() * kCheapSplitK < budget.invocations) tile.rows = std::min(tile.rows, 4U);

  const uint32_t min_x = ceil_pow2(quads, kPanelLanes);
  tile.lanes_z = std::min(split_k_lanes(tiles(), extent.depth, budget), budget.group / min_x);
  // The rest of the group is near a square, so that its lanes read the same operands.
  const uint32_t plane = budget.group / tile.lanes_z;
  const uint32_t side = std::max(min_x, 1U << (std::bit_width(plane) / 2));
  const uint32_t across = ceil_pow2(ceil_div(quads, tile.quads), plane);
  tile.lanes_y = ceil_pow2(ceil_div(extent.rows, tile.rows), plane / std::min(side, across));
  tile.lanes_x = std::min(across, plane / tile.lanes_y);
  return tile;
}

}  // namespace

int64_t page_bytes(const Limits& limits) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(limits.binding_bytes)));
}

bool fits(const Tile& tile, int64_t depth, const Limits& limits) {
  const int64_t slice = depth / tile.lanes_z;
  // A shader goes through its depth at most three times, and has short loops besides.
  return slice <= kMaxAccurateSlice &&
         (limits.loop_iterations == 0 || slice <= limits.loop_iterations / 4);
}

Tile choose_tile(Geometry geometry, const Extent<int64_t>& extent, DeviceClass kind,
                 const Limits& limits) {
  const auto usable = [](int64_t count) { return std::clamp<int64_t>(count, 1, 1 << 20); };
  const Extent<int64_t> work = {usable(extent.columns), usable(extent.rows), usable(extent.depth),
                                usable(extent.batches)};
  const uint32_t most = std::bit_floor(static_cast<uint32_t>(limits.invocations));
  TileBudget budget = budget_of(kind);
  budget.group = std::min(budget.group, most);

  Tile tile = {.lanes_x = budget.group};
  if (geometry == Geometry::kProduct) tile = product_tile(work, budget);
  if (geometry == Geometry::kLines) {
    constexpr int64_t kMaxSlice = kMaxAccurateSlice / 8;  // It leaves room to grow.
    tile.lanes_z = std::max(split_k_lanes(work.columns * work.rows, work.depth, budget),
                            ceil_pow2(work.depth / kMaxSlice, budget.group));
    tile.lanes_x = budget.group / tile.lanes_z;
  }
  while (geometry != Geometry::kElements && !fits(tile, extent.depth, limits) &&
         tile.lanes_z < most) {
    tile.lanes_z *= 2;
    if (tile.lanes_x * tile.lanes_y * tile.lanes_z <= most) continue;
    (tile.lanes_y > 1 ? tile.lanes_y : tile.lanes_x) /= 2;
  }
  tile.invocations = tile.lanes_x * tile.lanes_y * tile.lanes_z;
  tile.page_shift = std::countr_zero(static_cast<uint64_t>(page_bytes(limits) / 4));
  tile.checks_loops = limits.loop_iterations != 0 ? 1 : 0;
  return tile;
}

int64_t group_count(Geometry geometry, const Extent<int64_t>& extent, const Tile& tile) {
  if (geometry != Geometry::kProduct) return ceil_div(extent.columns * extent.rows, tile.lanes_x);
  // Each factor is below 2^31, so this cannot overflow, and too large a count stays too large.
  const int64_t plane = ceil_div(extent.columns, tile.lanes_x * tile.quads * 4) *
                        ceil_div(extent.rows, tile.lanes_y * tile.rows);
  return std::min(plane, int64_t{1} << 31) * extent.batches;
}

}  // namespace rushlight::gpu
