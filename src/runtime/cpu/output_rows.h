// Maps a GEMM's rows to the output, whose dimensions other than the channels are flattened.
#pragma once

#include <algorithm>
#include <span>

#include "runtime/cpu/loop_nest.h"

namespace rushlight::cpu {

/// A run is rows that are evenly spaced in the output and in the epilogue's inputs. A batch is rows
/// that may be multiplied together: one run, or all of them if they are too short to repay a pass
/// over the weight each.
class OutputRows {
 public:
  OutputRows(std::span<const TensorView* const> tensors, int channel_dim) : runs_(tensors) {
    for (int dim = 0; dim < tensors[0]->rank; ++dim) {
      if (dim != channel_dim) runs_.add(dim);
    }
    run_ = runs_.remove_innermost();
    const int64_t runs = runs_.count();
    batches_ = run_.size < kMinBatchRows ? 1 : runs;
    height_ = run_.size * (runs / batches_);
  }

  int64_t batches() const { return batches_; }
  /// The rows of a batch.
  int64_t height() const { return height_; }
  bool is_batch_one_run() const { return height_ == run_.size; }
  const Loop& run() const { return run_; }

  /// Cuts `count` rows at the ends of runs, and calls `function(origin, row, rows, done)`: for
  /// `rows` rows from `row` of the run at `origin`, which come after `done` others.
  template <class Function>
  void for_each_run(int64_t first, int64_t count, const Function& function) const {
    int64_t index = first / run_.size;
    for (int64_t done = 0, row = first % run_.size; done < count; ++index, row = 0) {
      const int64_t rows = std::min(run_.size - row, count - done);
      function(runs_.offsets(index), row, rows, done);
      done += rows;
    }
  }

 private:
  static constexpr int64_t kMinBatchRows = 32;

  LoopNest runs_;
  Loop run_;
  int64_t batches_;
  int64_t height_;
};

}  // namespace rushlight::cpu
