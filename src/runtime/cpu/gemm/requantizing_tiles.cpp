// The register tiles that take accumulators to a layer's output.
#include "runtime/cpu/gemm/integer_dots.h"
#include "runtime/cpu/gemm/requantize.h"

RUSHLIGHT_BEGIN_ISA
namespace {

struct Job {
  const StripParams& strip;
  const AccBlock& block;
  const PostOpChain& chain;
  const Plane* planes;
};

template <int kRows, int kVectors>
using Tile = IntegerTile<RequantizingDots, kRows, kVectors>;

// The layer's results before its epilogue, rounded as format/operands.h has it.
template <int kRows, int kVectors>
RUSHLIGHT_INLINE void scale(Tile<kRows, kVectors>& tile, const StripParams& strip, int64_t row,
                            int64_t column, Vec (&values)[kRows][kVectors]) {
  if (!strip.x.varies_by_row) [[likely]] {
    RUSHLIGHT_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const Vec factor = load(opaque(strip.factors + column) + v * kLanes);
      const Vec bias = load(opaque(strip.bias + column) + v * kLanes);
      RUSHLIGHT_UNROLL
      for (int i = 0; i < kRows; ++i)
        values[i][v] = settled(to_floats(tile.acc[i][v]) * factor + bias);
    }
    return;
  }
  // `centred(sum, zero point, weight sums)` takes x's zero point out of a sum.
  const auto by_rows = [&](const auto& centred) RUSHLIGHT_INLINE_LAMBDA {
    RUSHLIGHT_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const StripParams* at = opaque(&strip);
      const Vec zero_point = splat(at->x.zero_points[row + i]),
                scale = splat(at->x.scales[row + i]);
      RUSHLIGHT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const int64_t n = column + v * kLanes;
        const Vec sum = centred(tile.acc[i][v], zero_point, load_ints(at->weight_sums + n));
        values[i][v] = settled(sum * (scale * load(at->factors + n)) + load(at->bias + n));
      }
    }
  };
  if (strip.sums_floats) {
    by_rows([](Ints sum, Vec zero_point, Ints weight_sums) RUSHLIGHT_INLINE_LAMBDA {
      return as_floats(sum) - zero_point * as_floats(weight_sums);
    });
  } else {
    by_rows([](Ints sum, Vec zero_point, Ints weight_sums) RUSHLIGHT_INLINE_LAMBDA {
      return to_floats(sum - to_ints(zero_point) * weight_sums);
    });
  }
}

template <class Lanes>
struct RequantizingTiles {
  static constexpr int kRowsForTwo = 1;  // Another shape is not worth its code.

  template <int kRows, int kVectors>
  [[gnu::noinline]] static void run(const Job& job, Range rows, int64_t vector) {
    const StripParams& strip = job.strip;
    const AccBlock& block = job.block;
    const int64_t column = vector * kLanes;
    const Lanes last(std::min<int64_t>(kLanes, strip.columns - column - (kVectors - 1) * kLanes));
    for (int64_t row = rows.begin; row < rows.end; row += kRows) {
      Tile<kRows, kVectors> tile;
      const int32_t* offsets = opaque(strip.offsets + column);
      tile.for_each_acc([&](Ints& sum, int /*i*/, int v) RUSHLIGHT_INLINE_LAMBDA {
        sum = settled(load_ints(offsets + v * kLanes));
      });
      if (block.gemm != nullptr) [[likely]] {
        const int64_t first = block.first + row;
        tile.template add_span<false, true>(
            *block.gemm, first, vector,
            block.gemm->zeros.others({first, first + kRows}, block.gemm->lines));
      } else if (block.sums == nullptr) {
        const int64_t stride = block.levels->row_stride;
        const int8_t* levels = static_cast<int8_t*>(block.levels->data) + row * stride + column;
        tile.for_each_acc([&](Ints& sum, int i, int v) RUSHLIGHT_INLINE_LAMBDA {
          if (i >= rows.end - row) return;
          const int8_t* from = levels + i * stride + v * kLanes;
          sum += v < kVectors - 1 ? widen_int8(AllLanes(), from) : widen_int8(last, from);
        });
      } else {
        const int64_t stride = block.stride;
        const int32_t* sums = block.sums + row * stride + column;
        tile.for_each_acc([&](Ints& sum, int i, int v) RUSHLIGHT_INLINE_LAMBDA {
          sum += load_ints(sums + i * stride + v * kLanes);
        });
      }
      Vec values[kRows][kVectors];
      scale(tile, strip, block.first + row, column, values);
      job.chain.store(values, rows.end - row, last, job.planes, row, column);
    }
  }
};

}  // namespace

void requantize_in_tiles(const StripParams& strip, const AccBlock& block, const PostOpChain& chain,
                         const Plane* planes) {
  const Job job = {strip, block, chain, planes};
  if constexpr (kHasLaneMasks || kHasFewTiles) {
    cover_with_tiles<RequantizingDots, RequantizingTiles<FirstLanes>>(
        job, block.rows, ceil_div<int64_t>(strip.columns, kLanes));
  } else {
    const int64_t whole = strip.columns / kLanes;
    cover_with_tiles<RequantizingDots, RequantizingTiles<AllLanes>>(job, block.rows, whole);
    if (strip.columns % kLanes != 0)
      RequantizingTiles<FirstLanes>::run<4, 1>(job, {0, block.rows}, whole);
  }
}

RUSHLIGHT_END_ISA
