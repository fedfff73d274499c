#include "compiler/interchange/pte/write/nan_guards.h"

#include <algorithm>
#include <cmath>

#include "compiler/ops/elementwise.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/dataflow.h"

namespace rushlight::pte {
namespace {

bool applies_any(const Node& node, std::initializer_list<ScalarOp> functions) {
  return node.is(kMap) &&
         std::ranges::any_of(node.get<Expression>("expression"), [&](const Term& term) {
           return term.dtype == DType::kF32 && std::ranges::count(functions, term.op) > 0;
         });
}

bool may_lose_nans(const Node& node, bool uses_xnnpack) {
  using enum ScalarOp;
  if (!uses_xnnpack) return node.is(kPool) && node.get<Combiner>("combiner") == Combiner::kMax;
  return node.is(kPool) || node.is(kQuantizeRows) ||
         applies_any(node, {kExp, kMaximum, kMinimum, kClamp, kRelu, kHardsigmoid});
}

}  // namespace

void guard_against_lost_nans(const Module& module, bool uses_xnnpack, Guards& guards) {
  guards.loses_nans = [=](const Node& node) { return may_lose_nans(node, uses_xnnpack); };
  Flow flow = {.is_barrier = may_replace_nans};
  for (const Method& method : module.methods) {
    for (const Node& node : all_nodes(*method.graph)) {
      if (may_lose_nans(node, uses_xnnpack) && !may_replace_nans(node))
        flow.targets.insert(flow.targets.end(), node.inputs.begin(), node.inputs.end());
    }
  }
  const std::vector<std::vector<Reach>> reaches = reach_of_inputs(module, flow);
  for (size_t index = 0; index < module.methods.size(); ++index) {
    const Method& method = module.methods[index];
    for (size_t input = 0; input < method.input_names.size(); ++input) {
      if (reaches[index][input] == Reach::kNone) continue;
      std::vector<InputGuard>& own = guards.by_method[method.name];
      const bool refuses_nans = std::ranges::any_of(own, [&](const InputGuard& guard) {
        return guard.input == input && !guard.allows_non_finite;
      });
      // A .pte has no place for a message.
      if (!refuses_nans) own.push_back({input, HUGE_VAL});
    }
  }
}

}  // namespace rushlight::pte
