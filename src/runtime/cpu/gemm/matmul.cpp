// A GEMM of two activations. The right one is packed into panels a cached piece at a time.
#include <algorithm>

#include "format/panels.h"
#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/gemm/byte_matmul.h"
#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/gemm/plain_gemm.h"
#include "runtime/cpu/gemm/thin_matmul.h"
#include "runtime/cpu/simd/kernels.h"
#include "runtime/cpu/simd/shared_kernels.h"
#include "runtime/cpu/simd/typed_vectors.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Packing a piece costs as much as multiplying it by a few rows, so a task has many.
constexpr int64_t kMinRows = 16 * kTileRows;
constexpr int64_t kMaxRows = 48 * kTileRows;
constexpr int64_t kMaxDepth = 256;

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
                  .to = {.out = out.data, .out_stride = out.row_stride}};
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
      piece.to.start_from_out();
    }
  }

  const Op::Matmul& op_;
  int64_t depth_;
  LoopNest batches_;
  ScratchLayout::Part<const float*> table_;
  ScratchLayout::Part<float> panels_, packed_lhs_;
};

// For the element types that have no panels.
template <class T>
class PlainMatmul final : public GemmDriver {
 public:
  [[gnu::cold]] PlainMatmul(const Op::Matmul& op, Planner& planner)
      : op_(op), depth_(op.a.shape().back()), batches_({&op.out, &op.a, &op.b}) {
    const int last = op.out.rank - 1;
    const int64_t rows = op.out.sizes[last - 1];
    batches_.add_leading(last - 1);
    // A few rows read the RHS where it lies, a few of its long rows at a time.
    streams_ = rows <= kTileRows && op.b.strides[last] == 1;
    piece_ = streams_ ? kStreamedDepth : kMaxDepth / 2;
    const int64_t width = streams_ ? kStreamedWidth : kWidth;
    plan({batches_.count(), rows, 1, op.out.sizes[last]},
         {kTileRows, kMinRows, kMaxRows, width, kWidth}, planner);
    packed_ = planner.scratch.add<T>(piece_ * kWidth);
    sums_ = planner.scratch.add<T>(max_block_rows() * kWidth);
  }

 private:
  static constexpr int64_t kWidth = std::max(kTileVectors * kLanesOf<T>, kPanelWidth);
  static constexpr int64_t kStreamedDepth = 8;
  static constexpr int64_t kStreamedWidth = 2048;

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    const Offsets at = batches_.offsets(block.batch);
    const Matrix<const T> a = matrix_of<const T>(op_.a, at[1]).from(block.first, 0);
    const Matrix<const T> b = matrix_of<const T>(op_.b, at[2]).from(0, strip.begin);
    const Matrix<T> out = matrix_of<T>(op_.out, at[0]).from(block.first, strip.begin);
    const int64_t streamed = streams_ ? strip.width() / kLanesOf<T> * kLanesOf<T> : 0;
    if (streamed > 0) multiply(a, b, out, block.rows, streamed, nullptr);
    const int64_t width = strip.width() - streamed;
    if (width == 0) return;
    const bool is_whole = width % kLanesOf<T> == 0;
    const Matrix<T> sums = is_whole ? out : Matrix<T>{sums_.in(scratch), kWidth, 1};
    if (!is_whole) std::fill_n(packed_.in(scratch), std::min(piece_, depth_) * kWidth, T{0});
    multiply(a, b.from(0, streamed), sums, block.rows, width, packed_.in(scratch));
    if (!is_whole) copy_elements(sums, out.from(0, streamed), block.rows, width);
  }

  // Each piece of b is first copied to `packed`, unless that is null.
  void multiply(Matrix<const T> a, Matrix<const T> b, Matrix<T> out, int64_t rows, int64_t width,
                T* packed) const {
    for (int64_t k = 0; k == 0 || k < depth_; k += piece_) {
      const int64_t depth = std::min(piece_, depth_ - k);
      Matrix<const T> rhs = b.from(k, 0);
      if (packed != nullptr) {
        copy_elements(rhs, Matrix<T>{packed, kWidth, 1}, depth, width);
        rhs = {packed, kWidth, 1};
      }
      multiply_plainly<T>({a.from(0, k), rhs.data, rhs.row_stride, out.data, out.row_stride, rows,
                           depth, ceil_div(width, kLanesOf<T>),
                           k == 0 ? GemmUpdate::kAssign : GemmUpdate::kAdd});
    }
  }

  const Op::Matmul& op_;
  int64_t depth_;
  LoopNest batches_;
  bool streams_;
  int64_t piece_;
  ScratchLayout::Part<T> packed_, sums_;
};

}  // namespace

Step& matmul(const Op::Matmul& op, Planner& planner) {
#ifdef RUSHLIGHT_BORROWS
  using borrowed::plan_thin_matmul;
#endif
  if (Step* thin = plan_thin_matmul(op, planner)) return *thin;
  switch (op.a.dtype) {
    case DType::kI8: return plan_byte_matmul(op, planner);
    case DType::kF32: return planner.make<Matmul>(op, planner);
#ifdef RUSHLIGHT_ISA_AVX512  // AVX2 has no multiplication of int64s.
    case DType::kI64: return planner.make<PlainMatmul<uint64_t>>(op, planner);
#endif
#ifdef RUSHLIGHT_BORROWS
    default: return borrowed::matmul(op, planner);
#else
    case DType::kF64: return planner.make<PlainMatmul<double>>(op, planner);
    case DType::kI32: return planner.make<PlainMatmul<uint32_t>>(op, planner);
    default: return planner.make<PlainMatmul<uint64_t>>(op, planner);
#endif
  }
}

RUSHLIGHT_END_ISA
