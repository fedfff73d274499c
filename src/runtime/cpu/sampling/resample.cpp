// Resizing. Rows are mixed first. Columns are then mixed in a block of lines that lie side by side,
// one to a lane, which a channels-last image is already.
#include <algorithm>

#include "runtime/cpu/sampling/taps.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

class Resampler {
 public:
  Resampler(const Op::Resample& op, ScratchLayout& layout)
      : op_(op),
        has_pixels_(runs_along(op.x, 1)),
        lane_dim_(choose_lane_dim()),
        block_(std::min(op.out.sizes[lane_dim_], has_pixels_ && op.rows != nullptr ? INT64_MAX
                                                 : lie_side_by_side()              ? kAdjacentLines
                                                                      : kBlockOfLines)),
        blocks_(ceil_div(op.out.sizes[lane_dim_], block_)),
        reads_in_place_(op.rows == nullptr && (block_ == 1 || lie_side_by_side())),
        lines_(layout.add<float>(op.rows != nullptr && !has_pixels_ ? block_ * op.x.sizes[3] : 0)),
        tile_(layout.add<float>(reads_in_place_ ? 0 : block_ * op.x.sizes[3])),
        results_(layout.add<float>(
            writes_in_place() ? 0 : block_ * std::min(kColumns, op.out.sizes[3]))) {}

  int64_t items() const { return op_.out.sizes[0] * op_.out.sizes[3 - lane_dim_] * blocks_; }

  void run(int64_t item, const Scratch& scratch) const {
    const TensorView& out = op_.out;
    const int other_dim = 3 - lane_dim_;
    Block block;
    block.index[0] = item / blocks_ / out.sizes[other_dim];
    block.index[other_dim] = item / blocks_ % out.sizes[other_dim];
    block.index[lane_dim_] = item % blocks_ * block_;
    block.lines = std::min(block_, out.sizes[lane_dim_] - block.index[lane_dim_]);

    const Matrix<const float> tile = side_by_side(block, scratch);
    const Matrix<float> to = {out.as<float>() + block.offset_in(out, 3), out.strides[3],
                              out.strides[lane_dim_]};
    const bool is_direct = writes_in_place() || block.lines == 1;
    for (int64_t first = 0; first < out.sizes[3]; first += kColumns) {
      const int64_t count = std::min(kColumns, out.sizes[3] - first);
      float* sums = is_direct ? to.at(first, 0) : results_.in(scratch);
      sum_taps({tile.data, 0, tile.row_stride},
               taps_from(op_.columns, op_.column_weights, 3, first), count, block.lines, sums,
               is_direct ? to.row_stride : block.lines);
      if (!is_direct)
        copy_matrix({sums, 1, block.lines}, to.from(first, 0).transposed(), block.lines, count);
    }
  }

 private:
  static constexpr int64_t kBlockOfLines = 16;
  // This many keep the lines that neighbouring results share in the cache.
  static constexpr int64_t kAdjacentLines = 1024;
  // The results that are transposed at a time.
  static constexpr int64_t kColumns = 128;

  struct Block {
    int64_t index[3];
    int64_t lines;

    int64_t offset_in(const TensorView& tensor, int dims) const {
      int64_t offset = 0;
      for (int dim = 0; dim < dims; ++dim) offset += index[dim] * tensor.strides[dim];
      return offset;
    }
  };

  static bool runs_along(const TensorView& tensor, int dim) {
    return tensor.strides[dim] == 1 && tensor.sizes[dim] > 1;
  }

  int choose_lane_dim() const {
    if (has_pixels_) return 1;
    if (op_.rows == nullptr && runs_along(op_.x, 2)) return 2;
    const bool writes_pixels = runs_along(op_.out, 1) && op_.out.sizes[1] >= kBlockOfLines / 2;
    return writes_pixels || op_.out.sizes[1] >= op_.out.sizes[2] ? 1 : 2;
  }

  // Whether the lines of a block already do so in x.
  bool lie_side_by_side() const {
    return has_pixels_ || (op_.rows == nullptr && runs_along(op_.x, lane_dim_));
  }

  bool writes_in_place() const { return op_.out.strides[lane_dim_] == 1; }

  Taps taps_from(const TensorView& positions, const TensorView& weights, int dim,
                 int64_t first) const {
    const auto matrix = [first]<class T>(const TensorView& table, T) {
      return Matrix<const T>{table.as<T>(), table.strides[0], table.strides[1]}.from(first, 0);
    };
    return {matrix(positions, int64_t{}), matrix(weights, float{}), positions.sizes[1],
            op_.x.sizes[dim], op_.skips};
  }

  // The block's lines with their rows mixed, as [columns of x, lines] with dense rows.
  Matrix<const float> side_by_side(const Block& block, const Scratch& scratch) const {
    const TensorView& x = op_.x;
    const int64_t width = x.sizes[3];
    const int64_t count = block.lines;
    const Matrix<float> tile = {tile_.in(scratch), count, 1};
    Matrix<const float> lines = {nullptr, x.strides[3], x.strides[lane_dim_]};
    if (op_.rows == nullptr) {
      lines.data = x.as<float>() + block.offset_in(x, 3);
      if (reads_in_place_) return lines;
    } else if (has_pixels_) {
      mix_rows_of_pixels(block, tile.data);
      return {tile.data, count, 1};
    } else {
      mix_rows_of_planes(block, lines_.in(scratch));
      lines = {lines_.in(scratch), 1, width};
    }
    copy_matrix(lines, tile, width, count);
    return {tile.data, count, 1};
  }

  Taps row_taps(const Block& block) const {
    Taps taps = taps_from(*op_.rows, *op_.row_weights, 2, block.index[2]);
    if (lane_dim_ == 1) taps.positions.row_stride = taps.weights.row_stride = 0;
    return taps;
  }

  void mix_rows_of_pixels(const Block& block, float* to) const {
    const TensorView& x = op_.x;
    const int64_t runs = x.strides[3] == block.lines ? 1 : x.sizes[3];
    sum_taps({x.as<float>() + block.offset_in(x, 2), x.strides[3], x.strides[2]}, row_taps(block),
             runs, runs == 1 ? x.sizes[3] * block.lines : block.lines, to, block.lines);
  }

  void mix_rows_of_planes(const Block& block, float* to) const {
    const TensorView& x = op_.x;
    const int64_t run = x.strides[3] == 1 ? x.sizes[3] : 1;
    const float* planes = x.as<float>() + block.offset_in(x, 2);
    for (int64_t column = 0; column < x.sizes[3]; column += run) {
      sum_taps({planes + column * x.strides[3], lane_dim_ == 1 ? x.strides[1] : 0, x.strides[2]},
               row_taps(block), block.lines, run, to + column, x.sizes[3]);
    }
  }

  const Op::Resample& op_;
  bool has_pixels_;
  int lane_dim_;  // The lines of a block are channels, or else rows of the result.
  int64_t block_;
  int64_t blocks_;
  bool reads_in_place_;
  ScratchLayout::Part<float> lines_;
  ScratchLayout::Part<float> tile_;
  ScratchLayout::Part<float> results_;
};

}  // namespace

Step& resample(const Op::Resample& op, Planner& planner) {
  const auto& resampler = planner.make<Resampler>(op, planner.scratch);
  return planner.step(planner.ranges_of(resampler.items()), [&](Range items, Scratch& scratch) {
    for (int64_t item = items.begin; item < items.end; ++item) resampler.run(item, scratch);
  });
}

RUSHLIGHT_END_ISA
