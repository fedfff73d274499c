#include "compiler/quantize/speed.h"

#include <unordered_set>

#include "compiler/ops/indexing.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/storage.h"

namespace rushlight {
namespace {

bool is_from_a_float_op(Value x) {
  while (x.node() != nullptr && x.node()->op->view != nullptr) x = x.node()->inputs[0];
  return x.node() != nullptr && !is_layer(*x.node()) && !works_on_int8(*x.node());
}

// Calibrated layers hand each other int8, so one in another scheme pays for a conversion. After a
// norm or an attention, which give floats, it is the calibrated one that has a step more.
double conversion_cycles(const Layer& layer, const LayerRewriter& rewriter) {
  constexpr double kElementsInACycle = 4;
  const Value x = layer.node->inputs[0];
  if (!rewriter.ranges().of(x) || needs_calibration(layer) != is_from_a_float_op(x)) return 0;
  return static_cast<double>(product(x.shape()).example()) / kElementsInACycle;
}

// Moves a method's linear layers out of a noisy scheme if all of them together gain next to no time
// by it.
void spend_slack(size_t method, const Layers& asked, Layers& forms, LayerRewriter& rewriter) {
  constexpr double kNegligible = 0.05;
  const QuantizerConfig& settings = rewriter.settings();
  std::unordered_set<const Node*> layers;
  double total = 0;
  for (const Layer& form : forms) {
    if (form.method != method) continue;
    layers.insert(form.node);
    total += cycles_of(form, rewriter);
  }
  for (const Node& node : rewriter.module().methods[method].graph->nodes()) {
    if (!layers.contains(&node)) total += settings.cycles_of(node);
  }
  double slack = kNegligible * total;
  // 4 bits are by far the noisiest, so they go first.
  for (const Scheme noisy : {Scheme::kInt4, Scheme::kInt8}) {
    Layers offers = forms;
    double added = 0;
    for (size_t i = 0; i < forms.size(); ++i) {
      if (forms[i].method != method || forms[i].scheme != noisy || !forms[i].node->is(kLinear))
        continue;
      offers[i] = automatic_form(asked[i], Scheme::kInt8Dynamic, settings).value_or(forms[i]);
      added += cycles_of(offers[i], rewriter) - cycles_of(forms[i], rewriter);
    }
    if (added > slack) continue;
    slack -= added;
    forms = std::move(offers);
  }
}

// A table is no faster in 4 bits than in 8, so it has them only to share a layer's weight.
void settle_tables(const Layers& asked, Layers& forms, const QuantizerConfig& settings) {
  std::vector<bool> has_4_bits(forms.size());
  for (const Layer& form : forms) {
    if (!form.node->is(kTake) && is_4_bit(form.scheme)) has_4_bits[form.weight_id] = true;
  }
  for (size_t i = 0; i < forms.size(); ++i) {
    if (!forms[i].node->is(kTake) || !is_4_bit(forms[i].scheme) || has_4_bits[forms[i].weight_id])
      continue;
    forms[i] = automatic_form(asked[i], Scheme::kInt8Weights, settings).value_or(forms[i]);
  }
}

}  // namespace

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
  return cycles + conversion_cycles(layer, rewriter);
}

Layers fastest_forms(const Layers& asked, LayerRewriter& rewriter) {
  Layers forms = asked;
  for (size_t i = 0; i < forms.size(); ++i) {
    Layer& layer = forms[i];
    const bool is_free = !override_for(rewriter.settings(), *layer.node);
    if (is_free) layer.scheme = Scheme::kNone;
    for (const Scheme scheme : automatic_schemes(rewriter.settings())) {
      const std::optional<Layer> form = automatic_form(asked[i], scheme, rewriter.settings());
      if (form && cycles_of(*form, rewriter) < cycles_of(layer, rewriter)) layer = *form;
    }
  }
  for (size_t method = 0; method < rewriter.module().methods.size(); ++method)
    spend_slack(method, asked, forms, rewriter);
  settle_tables(asked, forms, rewriter.settings());
  return forms;
}

}  // namespace rushlight
