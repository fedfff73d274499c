// A GEMM of two activations. The right one is packed into panels a cached piece at a time.
#include <algorithm>

#include "format/panels.h"
#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Packing a piece costs as much as multiplying it by a few rows, so a task has many.
constexpr int64_t kMinRows = 16 * kTileRows;
constexpr int64_t kMaxRows = 48 * kTileRows;
constexpr int64_t kMaxDepth = 256;

template <class T>
Matrix<T> matrix_of(const TensorView& tensor, int64_t offset) {
  return {tensor.as<T>() + offset, tensor.strides[tensor.rank - 2],
          tensor.strides[tensor.rank - 1]};
}

class Matmul final : public GemmDriver {
 public:
  Matmul(const Op::Matmul& op, Planner& planner)
      : op_(op), depth_(op.a.shape().back()), batches_({&op.out, &op.a, &op.b}) {
    const int last = op.out.rank - 1;
    batches_.add_leading(last - 1);
    plan({batches_.count(), op.out.sizes[last - 1], 1, op.out.sizes[last]},
         {kTileRows, kMinRows, kMaxRows, kStripWidth, kStripWidth}, planner);
    const int64_t piece = std::min(depth_, kMaxDepth);
    table_ = planner.scratch.add<const float*>(max_block_rows());
    panels_ = planner.scratch.add<float>(piece * kStripWidth);
    packed_lhs_ = planner.scratch.add<float>(packs_lhs() ? max_block_rows() * piece : 0);
  }

 private:
  bool packs_lhs() const { return op_.a.strides[op_.a.rank - 1] != 1; }

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    const Offsets at = batches_.offsets(block.batch);
    const Matrix<float> out = matrix_of<float>(op_.out, at[0]).from(block.first, strip.begin);
    Gemm piece = {.rows = block.rows,
                  .columns = strip.width(),
                  .lhs = table_.in(scratch),
                  .rhs = panels_.in(scratch),
                  .out = out.data,
                  .out_stride = out.row_stride};
    for (int64_t k = 0; k == 0 || k < depth_; k += kMaxDepth) {
      piece.length = std::min(kMaxDepth, depth_ - k);
      piece.panel_stride = piece.length * kPanelWidth;
      pack_panels(matrix_of<const float>(op_.b, at[2]).from(k, strip.begin), piece.length,
                  piece.columns, panels_.in(scratch));
      Matrix<const float> lhs = matrix_of<const float>(op_.a, at[1]).from(block.first, k);
      if (packs_lhs()) {
        copy_matrix(lhs, {packed_lhs_.in(scratch), piece.length, 1}, piece.rows, piece.length);
        lhs = {packed_lhs_.in(scratch), piece.length, 1};
      }
      for (int64_t i = 0; i < piece.rows; ++i) table_.in(scratch)[i] = lhs.at(i, 0);
      multiply(piece);
      piece.start = piece.out;
      piece.start_stride = piece.out_stride;
    }
  }

  const Op::Matmul& op_;
  int64_t depth_;
  LoopNest batches_;
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<float> panels_, packed_lhs_;
};

}  // namespace

Step& matmul(const Op::Matmul& op, Planner& planner) { return planner.make<Matmul>(op, planner); }

RUSHLIGHT_END_ISA
