// The product of two activations. The right one is packed into panels a cached piece at a time.
#include <algorithm>

#include "format/panels.h"
#include "runtime/cpu/elementwise/copy.h"
#include "runtime/cpu/gemm/gemm.h"
#include "runtime/cpu/simd/kernels.h"

RUSHLIGHT_BEGIN_ISA
namespace {

// Packing a piece costs as much as multiplying it by a few rows, so a task has many.
constexpr int64_t kMaxRows = 48 * kTileRows;
constexpr int64_t kMaxDepth = 256;

template <class T>
Matrix<T> matrix_of(const TensorView& tensor, int64_t offset) {
  return {tensor.as<T>() + offset, tensor.strides[tensor.rank - 2],
          tensor.strides[tensor.rank - 1]};
}

}  // namespace

Status matmul(const Call& call) {
  const TensorView& a = call.inputs[0];
  const TensorView& b = call.inputs[1];
  const TensorView& out = call.outputs[0];
  const int last = out.rank - 1;
  const int64_t rows = out.sizes[last - 1];
  const int64_t columns = out.sizes[last];
  const int64_t depth = a.sizes[last];
  LoopNest batches({&out, &a, &b});
  batches.add_leading(last - 1);

  Workers workers(call, batches.count() * (rows + 4) * (columns + kLanes) * depth / (2 * kLanes));
  const int64_t strips = ceil_div(columns, kStripWidth);
  const int64_t cuts = std::max(ceil_div(rows, kMaxRows),
                                ceil_div<int64_t>(workers.count(), batches.count() * strips));
  const int64_t height = round_up(ceil_div(rows, cuts), kTileRows);
  const int64_t blocks = ceil_div(rows, height);
  const bool packs_left = a.strides[last] != 1;

  ScratchLayout layout;
  const auto table = layout.add<const float*>(height);
  const auto panels = layout.add<float>(std::min(depth, kMaxDepth) * kStripWidth);
  const auto packed_left = layout.add<float>(packs_left ? height * std::min(depth, kMaxDepth) : 0);
  RUSHLIGHT_TRY(workers.reserve(layout));

  workers.for_each(batches.count() * blocks * strips, [&](int64_t task, std::byte* scratch) {
    const Offsets at = batches.offsets(task / strips / blocks);
    const int64_t row = task / strips % blocks * height;
    const int64_t column = task % strips * kStripWidth;
    Gemm piece = {.rows = std::min(height, rows - row),
                  .columns = std::min(kStripWidth, columns - column),
                  .lhs = table.in(scratch),
                  .rhs = panels.in(scratch),
                  .out = matrix_of<float>(out, at[0]).at(row, column),
                  .out_stride = out.strides[last - 1]};
    for (int64_t k = 0; k == 0 || k < depth; k += kMaxDepth) {
      piece.length = std::min(kMaxDepth, depth - k);
      piece.panel_stride = piece.length * kPanelWidth;
      pack_panels(matrix_of<const float>(b, at[2]).from(k, column), piece.length, piece.columns,
                  panels.in(scratch));
      Matrix<const float> left = matrix_of<const float>(a, at[1]).from(row, k);
      if (packs_left) {
        copy_matrix(left, {packed_left.in(scratch), piece.length, 1}, piece.rows, piece.length);
        left = {packed_left.in(scratch), piece.length, 1};
      }
      for (int64_t i = 0; i < piece.rows; ++i) table.in(scratch)[i] = left.at(i, 0);
      multiply(piece);
      piece.start = piece.out;
      piece.start_stride = piece.out_stride;
    }
  });
  return {};
}

RUSHLIGHT_END_ISA
