#include "compiler/quantize/equal_weights.h"

#include <algorithm>
#include <unordered_map>

#include "base/checksum.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/quantize/layers.h"

namespace rushlight {
namespace {

SharedTensor rows_from(const Constant& weight, int64_t first, int64_t count) {
  return to_row_major(weight.read_rows(first, std::min(first + count, weight.shape()[0])));
}

bool are_equal(const Constant& a, const Constant& b) {
  if (same_constant(a, b)) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  const int64_t step = a.streams() && b.streams() ? kLazyBytes / row_width(a) + 1 : a.shape()[0];
  for (int64_t first = 0; first < a.shape()[0]; first += step) {
    const SharedTensor left = rows_from(a, first, step), right = rows_from(b, first, step);
    if (!std::ranges::equal(bytes_of(left.view), bytes_of(right.view))) return false;
  }
  return true;
}

}  // namespace

void share_equal_weights(Module& module) {
  if (module.methods.size() == 1) return;
  std::unordered_map<uint64_t, std::vector<ConstantPtr>> by_first_row;
  for (Method& method : module.methods) {
    method.graph = rewrite(*method.graph, [&](Site& site) -> Value {
      if (!is_layer(site.node)) return {};
      const ConstantPtr weight = weight_of(site.node);
      std::vector<ConstantPtr>& alike =
          by_first_row[checksum(bytes_of(rows_from(*weight, 0, 1).view))];
      const auto equal = std::ranges::find_if(
          alike, [&](const ConstantPtr& other) { return are_equal(*other, *weight); });
      if (equal == alike.end()) {
        alike.push_back(weight);
      } else if (!same_constant(**equal, *weight)) {
        site.node.inputs[site.node.is(kTake) ? 0 : kWeight] = constant(site.graph, *equal);
      }
      return {};
    });
  }
}

}  // namespace rushlight
