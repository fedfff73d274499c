// torchvision's non-maximum suppression.
#include <cmath>

#include "compiler/import/aten/ops/common.h"
#include "compiler/import/aten/ops/loops.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ordering.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

// Intersection over union. The rows of each operand are left, top, right, bottom and area.
Value overlap_of(Value a, Value b) {
  const auto shared = [&](int axis) {
    return maximum(minimum(select(a, 0, axis + 2), select(b, 0, axis + 2)) -
                       maximum(select(a, 0, axis), select(b, 0, axis)),
                   0);
  };
  const Value intersection = shared(0) * shared(1);
  return intersection / (select(a, 0, 4) + select(b, 0, 4) - intersection);
}

// torchvision compares in float64, so a float32 overlap must exceed the threshold rounded down.
double overlap_threshold(const Call& call, DType dtype) {
  const double threshold = call.real("iou_threshold");
  if (dtype == DType::kF64) return threshold;
  const auto nearest = static_cast<float>(threshold);
  return nearest > threshold ? std::nextafter(nearest, -HUGE_VALF) : nearest;
}

// 1 for each box that stays, of boxes in order of falling score. Each step takes the best box that
// is left, and strikes out the later ones that overlap it.
Value survivors(const Call& call, Value boxes) {
  const SymInt& count = boxes.size(1);
  const double threshold = overlap_threshold(call, boxes.dtype());
  const auto step = [&](const Values& now, const Values& read) {
    const SymInt best = scope_in(call, now[1].graph()).read_integer(now[1], {0, count.range().max});
    const Chunk later = {best + 1, count - best - 1};
    const Value overlap = overlap_of(select(read[0], 1, best), later.of(read[0], 1));
    const Value stays =
        update_slice(now[0], where(lt(threshold, overlap), 0, later.of(now[0])), 0, later.start);
    const Value gap = arg_reduce(Combiner::kMax, slice(stays, 0, later.start, later.length + 1), 0);
    return Values{stays, now[1] + 1 + reshape(gap, {})};
  };
  // One more 1 after the last box ends the search for the next.
  const Values first = {full(call.graph(), DType::kF32, {count + 1}, 1),
                        full(call.graph(), DType::kI64, {}, 0)};
  const Values last = repeat_while(
      call, first, {boxes}, [&](const Values& now) { return lt(now[1], count); }, step);
  return slice(last[0], 0, 0, count);
}

Value nms(Call& call) {
  const Value corners = widened(call.tensor("dets"));
  const Value scores = widened(call.tensor("scores"));
  if (corners.rank() != 2 || corners.size(1) != 4 || scores.rank() != 1)
    fail("expected boxes [N, 4] and scores [N]");
  const SymInt& count = corners.size(0);
  call.require(equal(count, scores.size(0)), "expected a score for each of {} boxes, found {}",
               {count, scores.size(0)});
  Value kept = sorted_positions(reshape(scores, {count}), 0, true, count);
  if (count.range().max > 1) {
    const Value sorted = take(transpose(corners, 0, 1), 1, kept);
    const Value sides = slice(sorted, 0, 2, 2) - slice(sorted, 0, 0, 2);
    const Value boxes = concat({sorted, slice(sides, 0, 0, 1) * slice(sides, 0, 1, 1)}, 0);
    kept = take(kept, 0, nonzero_positions(call, survivors(call, boxes)));
  }
  // torchvision tells the tracer that two boxes stay at least, which eager does not demand.
  call.scope().translation().false_assumptions.insert(less_equal(2, kept.size(0)));
  return kept;
}

}  // namespace

OpRows suppression_ops() {
  return {{"torchvision::nms.default(dets, scores, iou_threshold)", nms}};
}

}  // namespace rushlight::aten
