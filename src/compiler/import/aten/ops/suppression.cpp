// torchvision's non-maximum suppression.
#include "compiler/import/aten/ops/common.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/ordering.h"
#include "support/error.h"

namespace rushlight::aten {
namespace {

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
    const Value boxes = take(transpose(corners, 0, 1), 1, kept);
    const Value stays = nms_survivors(boxes, call.real("iou_threshold"));
    kept = take(kept, 0, nonzero_positions(call, stays));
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
