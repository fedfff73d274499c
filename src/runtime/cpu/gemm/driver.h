// The outer loops of every GEMM, whatever its op and element type: how the output is cut into
// blocks of rows and strips of columns, and how threads share those.
#pragma once

#include "runtime/cpu/step.h"

namespace rushlight::cpu {

/// `batches` GEMMs, each with `rows` rows. The columns come in `groups`, each with its own LHS.
struct GemmShape {
  int64_t batches;
  int64_t rows;
  int64_t groups;
  int64_t group_columns;
};

/// The block sizes that suit a micro-kernel and the caches.
struct Blocking {
  /// MR. No block is made shorter than this to keep a thread busy.
  int64_t tile_rows;
  /// Each block reads all of the RHS, so threads share out the columns before they make blocks
  /// shorter than `min_rows`. Up to `max_rows` (MC), a block's LHS stays in the cache.
  int64_t min_rows;
  int64_t max_rows;
  /// NC. A strip is a multiple of `strip_unit` wide, which is a multiple of a panel.
  int64_t strip_width;
  int64_t strip_unit;
  /// Each block but the last has a multiple of this many rows.
  int64_t row_unit = 1;
};

struct RowBlock {
  int64_t batch;
  int64_t first;  ///< Within the batch.
  int64_t rows;
};

/// Columns of one group. They start at a panel's edge, or else end within that panel.
struct Strip {
  int64_t group;
  int64_t begin;
  int64_t end;

  int64_t width() const { return end - begin; }
};

/// An item is one strip of one block.
class GemmDriver : public Step {
 public:
  void run(Range items, Scratch& scratch) const final;

 protected:
  ~GemmDriver() = default;

  /// The constructor of a derived class calls this once.
  void plan(const GemmShape& shape, const Blocking& blocking, const Planner& planner);
  int64_t max_block_rows() const { return std::min(shape_.rows, blocks_.largest() * row_unit_); }
  /// Whether some group starts within a panel.
  bool straddles() const;

  // A thread calls these as it moves to another block, to another group, and to each strip.
  virtual void locate_lhs(const RowBlock& /*block*/, Scratch& /*scratch*/) const {}
  virtual void pack_lhs(const RowBlock& /*block*/, int64_t /*group*/, Scratch& /*scratch*/) const {}
  virtual void multiply_strip(const RowBlock& block, const Strip& strip,
                              Scratch& scratch) const = 0;

 private:
  Strip strip(int64_t group, int64_t part) const;

  GemmShape shape_;
  int64_t strip_unit_;
  int64_t row_unit_;
  Split blocks_;  // Splits a batch's rows, in row units, into blocks.
  Split strips_;  // Splits a group's columns, in strip units, into strips.
  int64_t strips_per_group_;
};

}  // namespace rushlight::cpu
