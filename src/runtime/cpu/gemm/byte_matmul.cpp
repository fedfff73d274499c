// The micro-kernels of quantized layers, on a right operand that is packed a strip at a time.
#include "runtime/cpu/gemm/byte_matmul.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/cpu/gemm/driver.h"
#include "runtime/cpu/gemm/matrices.h"
#include "runtime/cpu/gemm/micro_kernels.h"
#include "runtime/cpu/gemm/packed_lhs.h"
#include "runtime/cpu/loop_nest.h"

RUSHLIGHT_BEGIN_ISA
namespace {

constexpr int64_t kLaneDepth = lane_depth(Layout::kDotPanels, DType::kI8);

template <class V>
struct Zipped {
  V low, high;
};

// The lanes of a and b in turn.
template <class V, size_t... kLane>
RUSHLIGHT_INLINE Zipped<V> zipped(V a, V b, std::index_sequence<kLane...> /*lanes*/) {
  constexpr size_t kCount = sizeof...(kLane);
  return {__builtin_shufflevector(a, b, kLane / 2 + kLane % 2 * kCount...),
          __builtin_shufflevector(a, b, (kCount + kLane) / 2 + kLane % 2 * kCount...)};
}

// One panel of kDotPanels, of which `columns` lanes are used.
void pack_dot_panel(Matrix<const uint8_t> from, int64_t depth, int64_t columns, uint8_t* to) {
  std::memset(to, 0, round_up(depth, kLaneDepth) * kPanelWidth);
  const auto lane = [to](uint64_t k, int64_t column) RUSHLIGHT_INLINE_LAMBDA {
    return to + (k / kLaneDepth * kPanelWidth + column) * kLaneDepth + k % kLaneDepth;
  };
  int64_t k = 0;
  if (from.column_stride == 1 && columns == kPanelWidth) {
    for (; k + kLaneDepth <= depth; k += kLaneDepth) {
      using Bytes [[gnu::vector_size(kPanelWidth)]] = uint8_t;
      using Pairs [[gnu::vector_size(kPanelWidth)]] = uint16_t;
      Bytes rows[kLaneDepth];
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kLaneDepth; ++i) std::memcpy(&rows[i], from.at(k + i, 0), sizeof(Bytes));
      const auto [low_01, high_01] = zipped(rows[0], rows[1], std::make_index_sequence<16>());
      const auto [low_23, high_23] = zipped(rows[2], rows[3], std::make_index_sequence<16>());
      const auto write = [&](Bytes a, Bytes b, int64_t column) RUSHLIGHT_INLINE_LAMBDA {
        const auto [low, high] = zipped(reinterpret_cast<Pairs>(a), reinterpret_cast<Pairs>(b),
                                        std::make_index_sequence<8>());
        std::memcpy(lane(k, column), &low, sizeof low);
        std::memcpy(lane(k, column) + sizeof low, &high, sizeof high);
      };
      write(low_01, low_23, 0);
      write(high_01, high_23, kPanelWidth / 2);
    }
  }
  for (; from.row_stride == 1 && k + kLaneDepth <= depth; k += kLaneDepth) {
    for (int64_t i = 0; i < columns; ++i) std::memcpy(lane(k, i), from.at(k, i), kLaneDepth);
  }
  for (; k < depth; ++k) {
    for (int64_t i = 0; i < columns; ++i) *lane(k, i) = *from.at(k, i);
  }
}

// Each block ends in an extra row of zeros. Its sums are what the micro-kernel's input bias adds to
// those of every row.
class ByteMatmul final : public GemmDriver {
 public:
  [[gnu::cold]] ByteMatmul(const Op::Matmul& op, Planner& planner)
      : op_(op),
        depth_(op.a.shape().back()),
        batches_({&op.out, &op.a, &op.b}),
        kernel_(cheapest_for_bytes(op.out.sizes[op.out.rank - 2], planner)) {
    const int last = op.out.rank - 1;
    batches_.add_leading(last - 1);
    plan({batches_.count(), op.out.sizes[last - 1], 1, op.out.sizes[last]},
         {kernel_.traits.mr, kMinBlock, kMaxBlock, kIntegerStrip, kIntegerStrip}, planner);
    gemm_.lines = gemm_.run_lines = gemm_.span_lines = ceil_div(depth_, kLaneDepth);
    gemm_.spans = 1;
    gemm_.panel_stride = row_bytes() * kPanelWidth;
    const int64_t rows = max_block_rows() + 1 + kMaxIntegerTileRows;
    lhs_ = PackedLhs(kernel_, rows, gemm_.lines, rows * row_bytes(), planner.scratch);
    rhs_ = planner.scratch.add<uint8_t>(kIntegerStrip * row_bytes());
    repacked_rhs_ = planner.scratch.add<int8_t>(2 * kIntegerStrip * row_bytes());
    offsets_ = planner.scratch.add<int32_t>(rows);
    column_offsets_ = planner.scratch.add<int32_t>(kIntegerStrip);
    sums_ = planner.scratch.add<int32_t>(rows * kIntegerStrip);
  }

 private:
  // Each block packs all of the RHS, so it should not be short.
  static constexpr int64_t kMinBlock = 96;
  static constexpr int64_t kMaxBlock = 384;

  int64_t row_bytes() const { return gemm_.lines * kLaneDepth; }

  IntegerGemm gemm_in(const Scratch& scratch) const {
    IntegerGemm gemm = gemm_;
    lhs_.attach(gemm, scratch);
    gemm.offsets = offsets_.in(scratch);
    gemm.rhs = reinterpret_cast<const int8_t*>(rhs_.in(scratch));
    gemm.column_offsets = column_offsets_.in(scratch);
    gemm.sums = sums_.in(scratch);
    return gemm;
  }

  void pack_lhs(const RowBlock& block, int64_t /*group*/, Scratch& scratch) const override {
    const Matrix<int8_t> a =
        matrix_of<int8_t>(op_.a, batches_.offsets(block.batch)[1]).from(block.first, 0);
    int8_t* const lhs = lhs_.bytes(scratch);
    const int64_t rows = block.rows + 1;
    const int64_t bytes = rows * row_bytes();
    std::memset(lhs, 0, bytes);
    copy_plane({a.data, a.row_stride, a.column_stride}, {lhs, row_bytes(), 1}, DType::kI8,
               block.rows, depth_);
    copy_biased(lhs, bytes, kernel_.input_bias, lhs);
    fill_evenly(lhs_.rows(scratch), rows, lhs, row_bytes());
    fill_evenly(lhs_.line_starts(scratch), gemm_.lines, 0, kLaneDepth);
    lhs_.end_rows(rows, scratch);
    lhs_.widen(bytes, scratch);
    if (kernel_.sum_rows != nullptr) kernel_.sum_rows(gemm_in(scratch), rows);
  }

  void multiply_strip(const RowBlock& block, const Strip& strip, Scratch& scratch) const override {
    const Offsets at = batches_.offsets(block.batch);
    const int64_t width = strip.width();
    for (int64_t first = 0; first < width; first += kPanelWidth) {
      pack_dot_panel(matrix_of<const uint8_t>(op_.b, at[2]).from(0, strip.begin + first), depth_,
                     std::min(kPanelWidth, width - first), rhs_.in(scratch) + first * row_bytes());
    }
    IntegerGemm gemm = gemm_in(scratch);
    // There is nothing to prefetch, but an unmapped address would cost a page walk each time.
    PrefetchCursor idle = {reinterpret_cast<uintptr_t>(gemm.rhs)};
    gemm.cursor = &idle;
    const int64_t vectors = ceil_div<int64_t>(width, kLanes);
    if (kernel_.pack_rhs != nullptr) kernel_.pack_rhs(gemm, vectors, repacked_rhs_.in(scratch));
    kernel_.multiply(gemm, block.rows + 1, vectors);

    int32_t* const excess = gemm.sums + block.rows * kIntegerStrip;
    for (int32_t* row = gemm.sums; row < excess; row += kIntegerStrip) {
      for (int64_t i = 0; i < width; i += kLanes)
        store_ints(load_ints(row + i) - load_ints(excess + i), row + i);
    }
    copy_elements(Matrix<int32_t>{gemm.sums, kIntegerStrip, 1},
                  matrix_of<int32_t>(op_.out, at[0]).from(block.first, strip.begin), block.rows,
                  width);
  }

  const Op::Matmul& op_;
  int64_t depth_;
  LoopNest batches_;
  const IntegerMicroKernel& kernel_;
  IntegerGemm gemm_ = {};
  ScratchLayout::Part<uint8_t> rhs_;
  PackedLhs lhs_;
  ScratchLayout::Part<int8_t> repacked_rhs_;
  ScratchLayout::Part<int32_t> offsets_, column_offsets_, sums_;
};

}  // namespace

Step& plan_byte_matmul(const Op::Matmul& op, Planner& planner) {
  return planner.make<ByteMatmul>(op, planner);
}

RUSHLIGHT_END_ISA
