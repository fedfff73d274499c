#include "compiler/quantize/guard.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <limits>
#include <ranges>
#include <utility>

#include <fmt/core.h>

#include "compiler/ir/copier.h"
#include "compiler/ops/control.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/quantization.h"
#include "compiler/ops/reductions.h"
#include "compiler/quantize/dataflow.h"
#include "compiler/quantize/observer.h"

namespace rushlight {
namespace {

// Real data exceeds the range of a few dozen samples by far less than this factor, and an image
// that was not divided by 255 exceeds it by far more.
constexpr double kMaxOvershoot = 16;
// ExecuTorch's portable comparisons are slow, but for a small input they beat a matmul with ones.
constexpr int64_t kMaxCompared = 1024;
// `nan_to_num` turns infinity into the largest float, so a value above this multiple of the scale
// counts as infinite. It is 256 times the span of int8, well beyond any input's overshoot.
constexpr double kMaxSteps = 65536;
// No size depends on a guard's result, so all those symbols share a stage that the model never
// uses.
constexpr int kGuardStage = std::numeric_limits<int>::max();

// The largest magnitude of an input, before any clipping. None if it held a mask, or was not seen.
std::optional<double> calibrated_range(std::span<const Sample> samples, size_t input) {
  double largest = 0;
  double largest_unmasked = 0;
  double smallest_masked = INFINITY;
  for (const Sample& sample : samples) {
    const TensorView& view = sample[input].view;
    for (int64_t i = 0, count = view.element_count(); i < count; ++i) {
      const Scalar element = load(view, i);
      const double x =
          is_float(view.dtype) ? element.real() : static_cast<double>(element.integer());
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

std::string overshoot_message(std::string_view name, std::string_view others, double range) {
  return fmt::format(
      "input '{}' holds {}a value over {} times its calibrated range (magnitudes up to {:.4g}), "
      "which int8 cannot represent. Scale it as the calibration data was scaled, calibrate on "
      "inputs like this one, or quantize with int8-dynamic",
      name, others, kMaxOvershoot, range);
}

InputGuard float_guard(size_t input, std::string_view name, std::optional<double> range,
                       bool allows_non_finite) {
  if (!range) {
    return {input, std::nullopt,
            fmt::format("input '{}' holds NaN or +infinity, which int8 would turn into ordinary "
                        "numbers",
                        name),
            allows_non_finite};
  }
  return {input, std::min(kMaxOvershoot * *range, DBL_MAX),
          overshoot_message(name, allows_non_finite ? "" : "NaN, infinity, or ", *range),
          allows_non_finite};
}

// None for a mask, or if the dtype holds nothing over the limit.
std::optional<InputGuard> integer_guard(size_t input, std::string_view name, DType dtype,
                                        std::optional<double> range) {
  if (!range) return std::nullopt;
  // A flag that calibration never saw set may still be.
  const double limit = kMaxOvershoot * std::max(*range, 1.0);
  const int bits = 8 * static_cast<int>(size_of(dtype));
  if (limit >= (dtype == DType::kU8 ? UINT8_MAX : std::ldexp(1, bits - 1))) return std::nullopt;
  return InputGuard{input, limit, overshoot_message(name, "", *range)};
}

// A bool scalar. `bound` is as InputGuard::limit.
Value is_within(Value input, std::optional<double> bound, GuardTarget runner) {
  using enum Combiner;
  const auto total = [&](Combiner combiner, Value terms) {
    // Rows can be reduced in parallel on a GPU, and summed as a matrix product by XNNPACK.
    if (runner != GuardTarget::kCpu && terms.rank() > 1)
      terms = reduce(combiner, terms, {terms.rank() - 1});
    return reshape(reduce(combiner, terms, row_major(terms.rank())), {});
  };
  const Value x = widened(input);
  const double largest = x.dtype() == DType::kF64 ? DBL_MAX : FLT_MAX;
  if (!bound) return total(kProduct, le(x, largest));
  const double limit = std::isinf(*bound) ? *bound : std::min(*bound, largest);

  const bool is_float32 = input.dtype() == DType::kF32;
  const Range count = product(x.shape()).range();
  const bool is_small = count.min > 0 && count.max <= kMaxCompared;
  if (is_float32 && runner == GuardTarget::kXnnpack && !is_small) {
    // XNNPACK has no comparisons, so only a sum is compared.
    if (std::isinf(limit)) return le(total(kSum, abs(x)), limit);
    const Value excess = abs(x) - limit;
    return eq(total(kSum, excess + abs(excess)), 0);
  }
  if (std::isinf(limit)) return total(kProduct, le(x, limit));
  // Extremes are the quickest, but an empty tensor has none.
  if (is_float32 && runner == GuardTarget::kCpu && count.min > 0)
    return le(total(kMax, x), limit) & le(-limit, total(kMin, x));
  return total(kProduct, le(abs(x), limit));
}

// A bool scalar that is true if the input passes the guard. Null if every input would.
Value passes(Value input, const InputGuard& guard, GuardTarget runner) {
  if (!is_float(input.dtype())) input = cast(input, DType::kF32);
  if (guard.allows_non_finite) {
    if (!guard.limit) return {};
    input = where(lt(abs(input), HUGE_VAL), input, 0);
  }
  return is_within(input, guard.limit, runner);
}

std::string message_for(const Cause& cause, const Node& reader) {
  const std::string origin =
      cause.input != nullptr
          ? fmt::format(
                "input '{}' holds NaN or infinity that the model does not replace with an "
                "ordinary number",
                *cause.input)
          : fmt::format("NaN or infinity arose in the model, at or before the {} ({})",
                        cause.function, describe(*cause.node->source));
  return fmt::format(
      "{}, and int8 ({}) would hide it. Avoid that value, or quantize with "
      "int8-dynamic",
      origin, describe(*reader.source));
}

// The largest magnitude of an activation that `node` quantizes.
double limit_for(const Cause& cause, const Node& node) {
  const std::optional<Affine> qparams =
      cause.input != nullptr ? uniform_affine(node) : std::nullopt;
  return qparams ? kMaxSteps * qparams->scale : FLT_MAX;
}

// By id, whether a NaN in the value would get to an output with no chance of being replaced.
std::vector<bool> exposed_values(const Graph& graph) {
  std::vector<bool> is_exposed(graph.value_count());
  for (const Value x : graph.outputs()) is_exposed[x.id()] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool passes_on =
        !may_replace_nans(node) && std::ranges::any_of(node.outputs, [&](Value x) {
          return is_exposed[x.id()] && x.dtype() != DType::kBool;
        });
    for (const Value x : node.inputs) is_exposed[x.id()] = is_exposed[x.id()] || passes_on;
  }
  return is_exposed;
}

// Whether the checks can wait until the end: the method has no state and no data-dependent control.
bool can_fail_last(const Method& method) {
  return method.result_count() == method.graph->outputs().size() &&
         std::ranges::none_of(method.graph->nodes(), [](const Node& node) {
           return node.is(kItem) || !node.regions.empty();
         });
}

std::span<const InputGuard> guards_of(const Method& method, const Guards& guards) {
  const auto found = guards.by_method.find(method.name);
  return found != guards.by_method.end() ? found->second : std::span<const InputGuard>();
}

GraphPtr with_guards(const Method& method, const Guards& guards, std::span<const Cause> causes,
                     GuardTarget runner) {
  const Graph& old = *method.graph;
  GraphCopier copier(old);
  const std::shared_ptr<Graph>& graph = copier.graph;

  std::vector<std::pair<Value, std::string>> unread;
  int count = 0;
  const auto add_checks = [&] {
    graph->set_source(guards.source);
    for (const auto& [is_valid, message] : std::exchange(unread, {})) {
      const SymInt holds(Symbol{fmt::format("guard{}", count++), {0, 1}, 1, kGuardStage});
      graph->add(Node{&kItem, {is_valid}, {holds}});
      graph->require({holds, message, {}, true});
    }
  };

  graph->set_source(guards.source);
  for (const InputGuard& guard : guards_of(method, guards)) {
    if (const Value is_valid = passes(graph->inputs()[guard.input], guard, runner))
      unread.emplace_back(is_valid, guard.message);
  }
  // Reading a guard's result ends a partition, so it is deferred to the end where possible. Input
  // guards are read first, before any partition, except on a GPU.
  const bool checks_last = can_fail_last(method);
  if (!checks_last || runner != GuardTarget::kGpu) add_checks();

  const std::vector<bool> is_exposed = exposed_values(old);
  std::vector<bool> is_checked(old.value_count());
  const auto check = [&](Value x, const Node& reader, bool allows_infinity) {
    const Cause& cause = causes[x.id()];
    if (!cause || is_checked[x.id()]) return;
    is_checked[x.id()] = !allows_infinity;
    graph->set_source(guards.source);
    const double limit = allows_infinity ? HUGE_VAL : limit_for(cause, reader);
    unread.emplace_back(is_within(copier.copies[x.id()], limit, runner),
                        message_for(cause, reader));
    if (!checks_last) add_checks();
  };
  for (const Node& node : old.nodes()) {
    if (guards.checks_quantization && node.is(kQuantize)) {
      check(node.inputs[0], node, false);
    } else if (guards.loses_nans && guards.loses_nans(node)) {
      for (const Value x : node.inputs) {
        if (is_exposed[node.outputs[0].id()]) check(x, node, true);
      }
    }
    copier.add(node);
  }
  add_checks();
  if (count == 0) return method.graph;
  graph->set_outputs(copier.copies_of(old.outputs()));
  return graph;
}

}  // namespace

Guards calibrated_guards(const Module& module, const Values& rounded, const Samples& samples) {
  Guards guards = {.checks_quantization = !rounded.empty()};
  const auto floats = reach_of_inputs(module, {rounded});
  const auto nans = reach_of_inputs(module, {rounded, may_replace_nans});
  const auto integers = reach_of_inputs(module, {.targets = rounded, .follows_integers = true});
  for (size_t index = 0; index < module.methods.size(); ++index) {
    const Method& method = module.methods[index];
    for (size_t input = 0; input < method.input_names.size(); ++input) {
      const DType dtype = method.graph->inputs()[input].dtype();
      const Reach reach = (is_float(dtype) ? floats : integers)[index][input];
      if (reach == Reach::kNone) continue;
      const std::string& name = method.input_names[input];
      const std::optional<double> range =
          reach == Reach::kDirect ? calibrated_range(samples[index], input) : std::nullopt;
      const std::optional<InputGuard> guard =
          is_float(dtype) ? float_guard(input, name, range, nans[index][input] == Reach::kNone)
                          : integer_guard(input, name, dtype, range);
      if (guard) guards.by_method[method.name].push_back(*guard);
    }
  }
  return guards;
}

void add_guards(Module& module, const Guards& guards, GuardTarget runner) {
  if (!guards.checks_quantization && !guards.loses_nans) return;
  const Module unguarded = module;
  const auto causes = causes_of_non_finite(unguarded, [&](const Method& method, size_t input) {
    return std::ranges::any_of(guards_of(method, guards), [&](const InputGuard& guard) {
      return guard.input == input && guard.allows_non_finite;
    });
  });
  for (size_t i = 0; i < module.methods.size(); ++i)
    module.methods[i].graph = with_guards(unguarded.methods[i], guards, causes[i], runner);
}

}  // namespace rushlight
