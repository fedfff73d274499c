// Fractional max pooling, whose windows lie at uneven steps that differ for each channel.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/indexing.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Where each of `count` windows starts, if the last starts at `last`. `sample` is [planes, 1].
// As in PyTorch, each step is rounded to its dtype.
Value fractional_starts(Value sample, const SymInt& count, const SymInt& last) {
  const Value index = iota(sample.graph(), count);
  const Value step = full(sample.graph(), sample.dtype(), {}, last) / max(count - 1, 1);
  const Value starts = cast((cast(index, sample.dtype()) + sample) * step, DType::kI64) -
                       cast(sample * step, DType::kI64);
  return where(eq(index, count - 1), last, starts);
}

// It pools one dimension at a time from the last, so that each window gives its first maximum in
// row-major order, or else its last NaN.
std::function<Outputs(Call&)> fractional_max_pool(int axes) {
  return [axes](Call& call) {
    const Value x = widened(call.self());
    const Shape leading = part_of(x.shape(), 0, x.rank() - axes);
    const Shape sizes = part_of(x.shape(), x.rank() - axes, x.rank());
    const Shape window = call.sizes("kernel_size", axes);
    const Shape counts = call.sizes("output_size", axes);
    if (!is_static(window)) fail("expected a fixed kernel size, found {}", to_string(window));
    const SymInt planes = product(leading);
    const Value given = call.tensor("random_samples");
    const Value samples =
        slice(reshape(given, with_joined_dims(given.shape(), 0, 2)), 0, 0, planes);
    Value maxima = reshape(x, joined({planes}, sizes));
    Value positions = expand(reshape(iota(call.graph(), product(sizes)), sizes), maxima.shape());
    for (int axis = axes; axis-- > 0;) {
      // PyTorch lists the two samples of an image with that for its width first.
      const Value sample = slice(samples, 1, axes == 2 ? 1 - axis : axis, 1);
      const Shape lined_up = with_size(joined({planes}, Shape(axes, 1)), axis + 1, counts[axis]);
      const Value starts =
          reshape(fractional_starts(sample, counts[axis], sizes[axis] - window[axis]), lined_up);
      const Shape shape = with_size(maxima.shape(), axis + 1, counts[axis]);
      const auto tap = [&](Value source, int64_t offset) {
        return gather(source, axis + 1, expand(starts + offset, shape));
      };
      Value best = tap(maxima, 0);
      Value best_position = tap(positions, 0);
      for (int64_t offset = 1; offset < window[axis].value(); ++offset) {
        const Value next = tap(maxima, offset);
        const Value is_better = lt(best, next) | ne(next, next);
        best = where(is_better, next, best);
        best_position = where(is_better, tap(positions, offset), best_position);
      }
      maxima = best;
      positions = best_position;
    }
    const Shape shape = joined(leading, counts);
    return Values{cast(reshape(maxima, shape), call.result_dtype()), reshape(positions, shape)};
  };
}

}  // namespace

OpRows fractional_pooling_ops() {
  return {
      {"fractional_max_pool2d(self, kernel_size, output_size, random_samples)",
       fractional_max_pool(2)},
      {"fractional_max_pool3d(self, kernel_size, output_size, random_samples)",
       fractional_max_pool(3)},
  };
}

}  // namespace rushlight::aten
