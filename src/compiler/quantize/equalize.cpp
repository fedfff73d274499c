#include "compiler/quantize/equalize.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/channel_divisors.h"
#include "compiler/quantize/weight_columns.h"

namespace rushlight {
namespace {

using Vector = std::vector<double>;

ConstantPtr with_columns_scaled(const Node& layer, const Vector& factors) {
  const WeightColumns columns(layer);
  return map_rows(columns.weight, DType::kF32, columns.weight->shape(),
                  [columns, factors](int64_t row, const void* from, void* to) {
                    const auto* source = static_cast<const float*>(from);
                    auto* target = static_cast<float*>(to);
                    const double* factor = &factors[columns.first_channel(row)];
                    for (int64_t c = 0; c < columns.in_group; ++c, ++factor) {
                      for (int64_t tap = 0; tap < columns.taps; ++tap)
                        *target++ = static_cast<float>(*source++ * *factor);
                    }
                  });
}

struct ScaledGroup {
  const ChannelGroup* group;
  Vector divisors;
};

// A concatenation's parts are divided one by one, so that each is quantized by the step that makes
// it.
Value with_divisors(Value x, int dim, std::span<const double> divisors) {
  const Node* joined = x.made_by(kConcat);
  const auto has_known_channels = [&](Value part) { return part.size(dim).is_constant(); };
  if (joined != nullptr && std::ranges::all_of(joined->inputs, has_known_channels)) {
    Values parts;
    for (const Value part : joined->inputs) {
      const auto count = static_cast<size_t>(part.size(dim).value());
      parts.push_back(with_divisors(part, dim, divisors.first(count)));
      if (joined->dim() == dim) divisors = divisors.subspan(count);
    }
    return concat(parts, joined->dim());
  }
  std::vector<float> factors;
  for (const double divisor : divisors) factors.push_back(static_cast<float>(1 / divisor));
  return x *
         along(constant(x.graph(), vector_constant<float>(DType::kF32, factors)), dim, x.rank());
}

class Rescaler {
 public:
  explicit Rescaler(std::span<const ScaledGroup> groups) {
    for (const auto& [group, divisors] : groups) {
      for (const auto& [x, dim] : group->sources) sources_[x.id()] = {&divisors, dim};
      for (const Node* carrier : group->carriers) readers_[carrier] = nullptr;
      for (const Node* layer : group->layers) readers_[layer] = &divisors;
      for (const Channels& product : group->gated) {
        readers_[product.x.node()] = nullptr;
        add_to_gate(product, divisors, -1);
      }
      for (const Channels& product : group->gated_sources) add_to_gate(product, divisors, 1);
    }
  }

  void apply(Site& site) {
    const Node& original = site.original;
    Values& operands = site.node.inputs;
    if (const auto gate = gates_.find(&original); gate != gates_.end()) {
      const auto& [divisors, dim] = gate->second;
      Value& operand = operands[channel_gate(original, dim).value()];
      operand = expand(with_divisors(unexpanded(operand), dim, divisors), operand.shape());
    }
    const auto reader = readers_.find(&original);
    if (reader == readers_.end()) return;
    for (const Value x : scaled_operands(original)) {
      const auto source = sources_.find(x.id());
      if (source == sources_.end()) continue;
      auto& [divisors, dim, divided] = source->second;
      Value& operand = operands[std::ranges::find(original.inputs, x) - original.inputs.begin()];
      if (!divided) divided = with_divisors(operand, dim, *divisors);
      operand = divided;
    }
    if (const Vector* divisors = reader->second)
      operands[kWeight] = constant(site.graph, with_columns_scaled(original, *divisors));
  }

 private:
  struct Source {
    const Vector* divisors;
    int dim;
    Value divided;
  };
  struct Gate {
    Vector divisors;
    int dim;
  };

  void add_to_gate(const Channels& product, const Vector& divisors, int power) {
    Gate& gate = gates_.try_emplace(product.x.node(), Gate{Vector(divisors.size(), 1), product.dim})
                     .first->second;
    for (size_t c = 0; c < divisors.size(); ++c) gate.divisors[c] *= std::pow(divisors[c], power);
  }

  std::unordered_map<int, Source> sources_;
  std::unordered_map<const Node*, const Vector*> readers_;  // With a layer's divisors.
  std::unordered_map<const Node*, Gate> gates_;             // By their products.
};

GraphPtr with_channels_divided(const Graph& graph, std::span<const ScaledGroup> groups) {
  Rescaler rescaler(groups);
  return fold_channel_affine(*rewrite(graph, [&](Site& site) {
    rescaler.apply(site);
    return Value();
  }));
}

}  // namespace

std::optional<Module> equalize(const Module& module, const Layers& layers, const Samples& samples,
                               const QuantizerConfig& settings,
                               const QuantizationOptions& options) {
  if (!settings.per_channel || !settings.per_channel_linears) return std::nullopt;
  std::optional<Module> result;
  for (size_t method = 0; method < module.methods.size(); ++method) {
    if (samples[method].empty()) continue;
    const Graph& graph = *module.methods[method].graph;
    std::vector<ChannelGroup> groups = find_channel_groups(graph, layers, settings);
    // Another runtime would run that multiplication as an op of its own, with its own rounding.
    std::erase_if(groups, [&](const ChannelGroup& group) {
      return settings.storage && group.cost != FactorCost::kNothing;
    });
    if (groups.empty()) continue;
    std::vector<Channels> wanted;
    for (const ChannelGroup& group : groups)
      std::ranges::copy(channels_to_measure(group), std::back_inserter(wanted));
    Progress progress(options, "Equalizing channels", std::ssize(samples[method]));
    const auto all = measure_channels(module, method, wanted, samples[method], settings, progress);
    std::vector<ScaledGroup> chosen;
    std::span rest = all;
    for (const ChannelGroup& group : groups) {
      const std::span seen = rest.first(channels_to_measure(group).size());
      rest = rest.subspan(seen.size());
      if (auto divisors = choose_divisors(group, seen))
        chosen.push_back({&group, std::move(*divisors)});
    }
    progress.finish();
    if (chosen.empty()) continue;
    if (!result) result = module;
    result->methods[method].graph = with_channels_divided(graph, chosen);
  }
  return result;
}

}  // namespace rushlight
