#include "compiler/quantize/speed.h"

#include "compiler/ops/indexing.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/choice.h"

namespace rushlight {

std::vector<Scheme> automatic_schemes(const QuantizerConfig& settings) {
  using enum Scheme;
  // An override may name any scheme, so each has its round.
  std::vector schemes = {kFloat16, kBFloat16,    kInt8Weights, kInt8Dynamic,
                         kInt8,    kInt4Weights, kInt4};
  if (settings.overrides.empty()) std::erase(schemes, kInt4Weights);
  return schemes;
}

std::optional<Layer> automatic_form(const Layer& asked, Scheme scheme,
                                    const QuantizerConfig& settings) {
  if (scheme == asked.scheme) return asked;
  // Only a layer that was calibrated has a range.
  const bool is_offered = is_half(scheme) ? scheme == settings.precision : scheme != Scheme::kInt8;
  if (!is_offered || override_for(settings, *asked.node) || !asked.note.empty())
    return std::nullopt;
  Layer form = asked;
  assign(form, scheme, Scheme::kNone);
  return form.scheme == scheme ? std::optional(form) : std::nullopt;
}

double cycles_of(const Layer& layer, LayerRewriter& rewriter) {
  Graph graph;
  Node copy = *layer.node;
  copy.outputs.clear();
  for (Value& input : copy.inputs) {
    const ConstantPtr known = constant_of(input);
    input = known != nullptr ? constant(graph, known) : graph.add_input(input.type());
  }
  // Looking up a row takes next to no time in any form, so a table is judged by its size.
  if (copy.is(kTake))
    return is_4_bit(layer.scheme)     ? 1
           : is_integer(layer.scheme) ? 2
           : is_half(layer.scheme)    ? 4
                                      : 8;
  layer.scheme == Scheme::kNone ? graph.add(copy).front() : rewriter.add_quantized(layer, copy);
  double cycles = 0;
  for (const Node& node : graph.nodes()) cycles += rewriter.settings().cycles_of(node);
  // Calibrated layers hand each other int8, so one in another scheme pays for a conversion.
  constexpr double kElementsInACycle = 4;
  const Value x = layer.node->inputs[0];
  if (!needs_calibration(layer) && rewriter.ranges().of(x))
    cycles += static_cast<double>(product(x.shape()).example()) / kElementsInACycle;
  return cycles;
}

Layers fastest_forms(Layers asked, LayerRewriter& rewriter) {
  for (Layer& layer : asked) {
    const Layer given = layer;
    const bool is_free = !override_for(rewriter.settings(), *layer.node);
    if (is_free) layer.scheme = Scheme::kNone;
    for (const Scheme scheme : automatic_schemes(rewriter.settings())) {
      const std::optional<Layer> form = automatic_form(given, scheme, rewriter.settings());
      if (form && cycles_of(*form, rewriter) < cycles_of(layer, rewriter)) layer = *form;
    }
  }
  return asked;
}

}  // namespace rushlight
