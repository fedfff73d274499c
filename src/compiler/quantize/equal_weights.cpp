#include "compiler/quantize/equal_weights.h"

#include <algorithm>
#include <unordered_map>

#include "base/checksum.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ir/widened.h"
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
  if (a.shape() != b.shape()) return false;
  const int64_t step = a.streams() && b.streams() ? kLazyBytes / row_width(a) + 1 : a.shape()[0];
  for (int64_t first = 0; first < a.shape()[0]; first += step) {
    const SharedTensor left = rows_from(a, first, step), right = rows_from(b, first, step);
    if (!std::ranges::equal(bytes_of(left.view), bytes_of(right.view))) return false;
  }
  return true;
}

}  // namespace

void share_equal_weights(Module& module) {
  const auto is_half_table = [](const Node& node) {
    return is_layer(node) && weight_of(node)->dtype() != DType::kF32;
  };
  if (module.methods.size() == 1 &&
      std::ranges::none_of(module.methods[0].graph->nodes(), is_half_table))
    return;
  std::unordered_map<uint64_t, std::vector<ConstantPtr>> by_first_row;
  for (Method& method : module.methods) {
    method.graph = rewrite(*method.graph, [&](Site& site) -> Value {
      if (!is_layer(site.node)) return {};
      const ConstantPtr weight = in_float32(weight_of(site.node));
      std::vector<ConstantPtr>& alike =
          by_first_row[checksum(bytes_of(rows_from(*weight, 0, 1).view))];
      const auto equal = std::ranges::find_if(
          alike, [&](const ConstantPtr& other) { return are_equal(*other, *weight); });
      if (equal == alike.end()) {
        alike.push_back(weight);
      } else if (!same_constant(**equal, *weight)) {
        const ConstantPtr same = is_half_table(site.node) ? (*equal)->halves() : *equal;
        if (same == nullptr || same->dtype() != weight_of(site.node)->dtype()) return {};
        site.node.inputs[site.node.is(kTake) ? 0 : kWeight] = constant(site.graph, same);
      }
      return {};
    });
  }
}

}  // namespace rushlight
