#include "runtime/cpu/gemm/driver.h"

#include <algorithm>

#include "format/panels.h"

namespace rushlight::cpu {

bool GemmDriver::straddles() const {
  return shape_.groups > 1 && shape_.group_columns % kPanelWidth != 0;
}

// Threads share out the rows if they can, because each then reads what it wrote in the step before,
// from its own cache. With too few rows, they share out the columns.
void GemmDriver::plan(const GemmShape& shape, const Blocking& blocking, const Planner& planner) {
  shape_ = shape;
  strip_unit_ = blocking.strip_unit;
  row_unit_ = blocking.row_unit;
  blocks_ = split_at_most(ceil_div(shape.rows, row_unit_), blocking.max_rows / row_unit_);
  strips_ =
      split_at_most(ceil_div(shape.group_columns, strip_unit_), blocking.strip_width / strip_unit_);

  const int64_t threads = planner.threads();
  const int64_t wanted = planner.wanted_tasks();
  const int64_t threads_per_batch = ceil_div(threads, shape.batches);
  const int64_t even_blocks = round_up(blocks_.count, threads_per_batch);
  if (shape.rows / even_blocks >= blocking.min_rows) {
    blocks_.count = even_blocks;
  } else if (shape.batches * blocks_.count * shape.groups * strips_.count < wanted) {
    strips_.count = std::min(round_up(strips_.count, threads), strips_.total);
    const int64_t cuts = ceil_div(threads_per_batch, shape.groups * strips_.count);
    blocks_.count =
        std::max(blocks_.count, std::min(cuts, ceil_div(shape.rows, blocking.tile_rows)));
  }
  strips_per_group_ = strips_.count + (straddles() ? 1 : 0);

  // A thread that takes part of a block packs all of its LHS, so blocks stay whole if they can.
  const int64_t blocks = shape.batches * blocks_.count;
  const int64_t items = blocks * shape.groups * strips_per_group_;
  tasks = {items, blocks >= wanted ? blocks : std::min(items, 4 * wanted)};
}

// A group that straddles has one more strip, for its columns before the first panel's edge.
Strip GemmDriver::strip(int64_t group, int64_t part) const {
  const int64_t begin = group * shape_.group_columns;
  const int64_t end = begin + shape_.group_columns;
  const int64_t edge = round_up(begin, kPanelWidth);
  if (part == strips_.count) return {group, begin, std::min(edge, end)};
  const Range units = strips_[part];
  return {group, edge + units.begin * strip_unit_, std::min(edge + units.end * strip_unit_, end)};
}

void GemmDriver::run(Range items, Scratch& scratch) const {
  const int64_t per_block = shape_.groups * strips_per_group_;
  for (int64_t index = items.begin / per_block; index * per_block < items.end; ++index) {
    const Range rows = blocks_[index % blocks_.count];
    const int64_t top = rows.begin * row_unit_;
    const RowBlock block = {index / blocks_.count, top,
                            std::min(rows.end * row_unit_, shape_.rows) - top};
    if (scratch.needs(0, index)) locate_lhs(block, scratch);
    const int64_t start = index * per_block;
    const int64_t first = std::max<int64_t>(items.begin - start, 0);
    int64_t group = first / strips_per_group_;
    int64_t part = first % strips_per_group_;
    for (int64_t left = std::min(items.end - start, per_block) - first; left > 0; --left) {
      const Strip columns = strip(group, part);
      if (++part == strips_per_group_) {
        part = 0;
        ++group;
      }
      if (columns.width() <= 0) continue;
      if (scratch.needs(1, index * shape_.groups + columns.group))
        pack_lhs(block, columns.group, scratch);
      multiply_strip(block, columns, scratch);
    }
  }
}

}  // namespace rushlight::cpu
