#include "compiler/quantize/guard.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include <fmt/core.h>

#include "base/index.h"
#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/reductions.h"
#include "compiler/quantize/observer.h"
#include "compiler/quantize/reach.h"

namespace rushlight {
namespace {

// Real data overshoots a few dozen samples by far less, and an image that was not divided by 255
// by far more.
constexpr double kMostOvershoot = 16;
// ExecuTorch's own comparisons are slow, but spare a small input the weights of a product.
constexpr int64_t kMostCompared = 1024;

// The largest magnitude of an input, before any clipping. None if it held a mask, or was not seen.
std::optional<double> calibrated_range(std::span<const Sample> samples, size_t input) {
  double largest = 0;
  double largest_unmasked = 0;
  double smallest_masked = INFINITY;
  for (const Sample& sample : samples) {
    const TensorView& view = sample[input].view;
    for (int64_t i = 0, count = view.element_count(); i < count; ++i) {
      const double x = load(view, i).real();
      largest = std::max(largest, std::abs(x));
      if (x <= -kSmallestMask) {
        smallest_masked = std::min(smallest_masked, -x);
      } else {
        largest_unmasked = std::max(largest_unmasked, std::abs(x));
      }
    }
  }
  const bool holds_a_mask =
      std::isfinite(smallest_masked) && smallest_masked > kGapBelowMask * largest_unmasked;
  return samples.empty() || holds_a_mask ? std::nullopt : std::optional(largest);
}

InputGuard guard_for(size_t input, std::string_view name, std::optional<double> range) {
  if (!range) {
    return {input, std::nullopt,
            fmt::format("input '{}' holds NaN or +infinity, which int8 would turn into ordinary "
                        "numbers",
                        name)};
  }
  return {input, std::min(kMostOvershoot * *range, DBL_MAX),
          fmt::format("input '{}' holds NaN, infinity, or a value over {} times its calibrated "
                      "range (magnitudes up to {:.4g}), which int8 cannot represent. Scale it as "
                      "the calibration data was scaled, calibrate on inputs like this one, or "
                      "quantize with int8-dynamic",
                      name, kMostOvershoot, *range)};
}

// A bool scalar.
Value passes(Value input, const InputGuard& guard, GuardRunner runner) {
  using enum Combiner;
  const auto total = [&](Combiner combiner, Value terms) {
    // Rows can be reduced in parallel on a GPU, and summed as a matrix product by XNNPACK.
    if (runner != GuardRunner::kCpu && terms.rank() > 1)
      terms = reduce(combiner, terms, {terms.rank() - 1});
    return reshape(reduce(combiner, terms, row_major(terms.rank())), {});
  };
  const Value x = widened(input);
  const double largest = x.dtype() == DType::kF64 ? DBL_MAX : FLT_MAX;
  if (!guard.limit) return total(kProduct, le(x, largest));
  const double limit = std::isinf(*guard.limit) ? *guard.limit : std::min(*guard.limit, largest);

  const bool is_float32 = input.dtype() == DType::kF32;
  const Range count = product(x.shape()).range();
  const bool is_small = count.min > 0 && count.max <= kMostCompared;
  if (is_float32 && runner == GuardRunner::kXnnpack && !is_small) {
    // XNNPACK has no comparisons, so only a sum is compared.
    if (std::isinf(limit)) return le(total(kSum, abs(x)), limit);
    const Value excess = abs(x) - limit;
    return eq(total(kSum, excess + abs(excess)), 0);
  }
  if (std::isinf(limit)) return total(kProduct, le(x, limit));
  // Extremes are the quickest, but an empty tensor has none.
  if (is_float32 && runner == GuardRunner::kCpu && count.min > 0)
    return le(total(kMax, x), limit) & le(-limit, total(kMin, x));
  return total(kProduct, le(abs(x), limit));
}

// Whether a call can run to its end on bad inputs: it keeps nothing, and no data steers it.
bool can_fail_last(const Method& method) {
  return method.result_count() == method.graph->outputs().size() &&
         std::ranges::none_of(method.graph->nodes(), [](const Node& node) {
           return node.is(kItem) || !node.regions.empty();
         });
}

GraphPtr with_guards(const Method& method, std::span<const InputGuard> guards,
                     const SourcePtr& source, GuardRunner runner) {
  const Graph& old = *method.graph;
  const auto graph = std::make_shared<Graph>();
  Values copies(old.value_count());
  const auto copies_of = [&](Values values) {
    for (Value& x : values) x = copies[x.id()];
    return values;
  };
  for (const Value input : old.inputs()) copies[input.id()] = graph->add_input(input.type());

  graph->set_source(source);
  Values verdicts;
  for (const InputGuard& guard : guards)
    verdicts.push_back(passes(graph->inputs()[guard.input], guard, runner));
  const auto add_checks = [&] {
    graph->set_source(source);
    for (size_t i = 0; i < guards.size(); ++i) {
      // No size depends on it, and it is read before any that does, so it can share their stage.
      const SymInt holds(Symbol{fmt::format("guard{}", i), {0, 1}, 1, 1});
      graph->add(Node{&kItem, {verdicts[i]}, {holds}});
      graph->require({holds, guards[i].message, {}, true});
    }
  };

  // Reading a verdict from a GPU ends a partition, so it waits for the results where it can.
  const bool checks_last = runner == GuardRunner::kGpu && can_fail_last(method);
  if (!checks_last) add_checks();
  for (const Node& node : old.nodes()) {
    Node copy = node;
    copy.inputs = copies_of(node.inputs);
    graph->set_source(node.source);
    const Values& results = graph->add(std::move(copy));
    for (size_t i = 0; i < results.size(); ++i) copies[node.outputs[i].id()] = results[i];
  }
  if (checks_last) add_checks();
  graph->set_outputs(copies_of(old.outputs()));
  return graph;
}

}  // namespace

Guards calibrated_guards(const Module& module, const Values& rounded, const Samples& samples) {
  Guards guards;
  const std::vector<std::vector<Reach>> reaches = reach_of_inputs(module, {rounded});
  for (size_t index = 0; index < module.methods.size(); ++index) {
    const Method& method = module.methods[index];
    for (size_t input = 0; input < method.input_names.size(); ++input) {
      const Reach reach = reaches[index][input];
      if (reach == Reach::kNone) continue;
      guards.by_method[method.name].push_back(guard_for(
          input, method.input_names[input],
          reach == Reach::kDirect ? calibrated_range(samples[index], input) : std::nullopt));
    }
  }
  return guards;
}

void add_guards(Module& module, const Guards& guards, GuardRunner runner) {
  for (Method& method : module.methods) {
    if (const auto found = guards.by_method.find(method.name); found != guards.by_method.end())
      method.graph = with_guards(method, found->second, guards.source, runner);
  }
}

}  // namespace rushlight
