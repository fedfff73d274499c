#include "compiler/quantize/layers.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/choice.h"
#include "compiler/quantize/rounding.h"
#include "compiler/quantize/weights.h"
#include "format/cpu_kernels.h"
#include "format/panels.h"

namespace rushlight {
namespace {

using enum Scheme;

// How a value depends on other methods' calls.
enum class Sharing : uint8_t { kAlone, kWrittenByAll, kWrittenByOthers };

// `sharing` is by id.
void add_layers(const Graph& graph, size_t method, std::vector<Sharing> sharing,
                std::string_view why_unobserved, Layers& layers) {
  const std::vector<int> uses = count_uses(graph);
  sharing.resize(graph.value_count());
  for (const Node& node : graph.nodes()) {
    if (!is_live(node, uses)) continue;
    Sharing read = Sharing::kAlone;
    for (const Value x : node.inputs) read = std::max(read, sharing[x.id()]);
    for (const Value result : node.outputs) sharing[result.id()] = read;
    if (is_layer(node)) {
      const std::string_view why =
          node.is(kGroupedLinear) ? "a mixture of experts" : why_unobserved;
      layers.push_back(
          {.node = &node,
           .method = method,
           .why_unobserved = why.empty() && read != Sharing::kAlone ? "reads shared state" : why,
           .shows_inputs = why.empty() && read != Sharing::kWrittenByOthers});
    }
    for (const GraphPtr& region : node.regions) {
      add_layers(*region, method, {}, "in a branch or loop", layers);
    }
  }
}

// Each method is calibrated alone, so it would see such a state without the others' writes.
std::vector<Sharing> shared_states(const Module& module, const Method& method) {
  const Graph& graph = *method.graph;
  std::vector<Sharing> sharing(graph.value_count());
  const auto states = std::span(graph.inputs()).last(method.states.size());
  const auto updates = std::span(graph.outputs()).last(states.size());
  for (size_t i = 0; i < states.size(); ++i) {
    const auto has_it = [&](const Method& other) {
      return std::ranges::count(other.states, method.states[i]) > 0;
    };
    if (std::ranges::count_if(module.methods, has_it) > 1)
      sharing[states[i].id()] =
          updates[i] == states[i] ? Sharing::kWrittenByOthers : Sharing::kWrittenByAll;
  }
  return sharing;
}

// The layers whose results choose among experts. They are small, and noise in them changes which
// experts run.
std::unordered_set<const Node*> routers_among(const Layers& layers) {
  std::unordered_set<const Node*> seen;
  Values pending;
  for (const Layer& layer : layers) {
    if (layer.node->is(kGroupedLinear))
      pending.push_back(NodeOp::GroupedLinear{*layer.node}.experts);
  }
  std::unordered_set<const Node*> routers;
  while (!pending.empty()) {
    const Node* node = pending.back().node();
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second) continue;
    if (!is_layer(*node)) {
      pending.insert(pending.end(), node->inputs.begin(), node->inputs.end());
    } else if (node->is(kLinear)) {
      routers.insert(node);
    }
  }
  return routers;
}

void identify_weights(Layers& layers) {
  std::unordered_map<uint64_t, std::vector<size_t>> by_hash;
  for (size_t i = 0; i < layers.size(); ++i) {
    const ConstantPtr weight = in_float32(weight_of(*layers[i].node));
    std::vector<size_t>& alike = by_hash[hash_of(*weight)];
    alike.push_back(i);
    layers[i].weight_id = *std::ranges::find_if(alike, [&](size_t other) {
      return same_constant(*in_float32(weight_of(*layers[other].node)), *weight);
    });
  }
}

// Stems and thin convolutions have too few weights to gain from 16-bit floats, and too few products
// for each input to repay rounding it.
bool repays_halving(const Node& conv) {
  constexpr int64_t kMinWeights = 512;
  const auto size = [&](int dim) { return conv.inputs[kWeight].size(dim).value(); };
  return size(1) > cpu_kernel::kMaxStemChannels &&
         size(0) >= conv.integer("groups") * kPanelWidth &&
         size(0) * size(1) * size(2) * size(3) >= kMinWeights;
}

// kNone if there is nothing near.
Scheme nearest_scheme(const Layer& layer, Scheme wanted) {
  const Node& node = *layer.node;
  if (node.is(kTake)) return wanted;
  if (wanted == kInt8 && !layer.why_unobserved.empty()) wanted = kInt8Dynamic;
  if (!node.is(kConv)) {
    if (has_integer_form(node) || wanted < kInt8) return wanted;
    return is_4_bit(wanted) ? kInt4Weights : kInt8Weights;
  }
  if (is_half(wanted)) return repays_halving(node) ? wanted : kNone;
  // Dynamically quantizing a depthwise convolution's input would take as long as the convolution.
  const bool is_depthwise = node.inputs[kWeight].size(1) == 1 && node.integer("groups") > 1;
  const bool exists = wanted == kInt8 || (wanted == kInt8Dynamic && !is_depthwise);
  return exists && has_integer_form(node) ? wanted : kNone;
}

// A convolution with one tap, over a sequence, as Conformers have.
bool is_linear_on_a_sequence(const Node& node) {
  if (!node.is(kConv) || !is_layer(node) || node.integer("groups") != 1) return false;
  const Value weight = node.inputs[kWeight];
  const WindowParams params = window_params(node);
  return node.inputs[0].size(2) == 1 && node.inputs[0].size(3) != 1 && weight.size(2) == 1 &&
         weight.size(3) == 1 && params.strides == Shape{1, 1} &&
         params.pads_before == Shape{0, 0} && params.pads_after == Shape{0, 0};
}

// Each of several constant matrices has rows of its own, as where all of a mixture's experts run.
bool multiplies_by_a_stack(const Node& node) {
  constexpr int64_t kMinSide = 32;
  const ConstantPtr stack = node.is(kMatmul) ? constant_of(node.inputs[1]) : nullptr;
  return stack != nullptr && stack->dtype() == DType::kF32 && stack->shape().size() == 3 &&
         stack->shape()[0] > 1 && std::min(stack->shape()[1], stack->shape()[2]) >= kMinSide;
}

bool fits(const Constant& weight, Scheme scheme) {
  constexpr float kLargestFloat16 = 65504;
  constexpr float kLargestBFloat16 = 0x1.FEp127F;
  const float limit = scheme == kFloat16 ? kLargestFloat16 : kLargestBFloat16;
  bool is_within = true;
  for_each_row(weight, [&](int64_t, const void* row) {
    is_within &= largest_magnitude({static_cast<const float*>(row),
                                    static_cast<size_t>(row_width(weight))}) <= limit;
  });
  return is_within;
}

}  // namespace

std::optional<Affine> Ranges::of(Value x) const {
  const auto found = results_.find(&x.type());
  if (found == results_.end() || found->second.index() != 0) return std::nullopt;
  return std::get<Affine>(found->second);
}

bool is_layer(const Node& node) {
  // Indexing with brackets wraps, and is how models read tables of sines and cosines.
  const bool is_table =
      node.is(kTake) && node.dim() == 0 && node.inputs[0].rank() == 2 && node.integer("wraps") == 0;
  if (!is_table && !node.is(kLinear) && !node.is(kGroupedLinear) &&
      !(node.is(kConv) && node.inputs[0].rank() == 4))
    return false;
  const ConstantPtr weight = weight_of(node);
  return weight != nullptr && compute_dtype(weight->dtype()) == DType::kF32 &&
         weight->byte_count() > 0;
}

GraphPtr with_sequence_layers_linear(GraphPtr graph, const QuantizerConfig& settings) {
  const bool is_for_linears = is_4_bit(settings.scheme) || settings.scheme == kInt8Weights;
  if (!is_for_linears || std::ranges::none_of(graph->nodes(), is_linear_on_a_sequence))
    return graph;
  return fold_constants(*rewrite(*graph, [&](Site& site) -> Value {
    const Node& node = site.original;
    if (!is_linear_on_a_sequence(node) || override_for(settings, node)) return {};
    const Values& inputs = site.node.inputs;
    const Value weight = reshape(inputs[kWeight], part_of(inputs[kWeight].shape(), 0, 2));
    return move_dim(linear(move_dim(inputs[0], 1, 3), weight, inputs[kBias]), 3, 1);
  }));
}

GraphPtr with_stacks_grouped(GraphPtr graph, const QuantizerConfig& settings) {
  if (!is_integer(settings.scheme) || settings.storage ||
      std::ranges::none_of(graph->nodes(), multiplies_by_a_stack)) {
    return graph;
  }
  return fold_constants(*rewrite(*graph, [](Site& site) -> Value {
    if (!multiplies_by_a_stack(site.node)) return {};
    const NodeOp::Matmul op{site.node};
    const Shape rows = part_of(op.a.shape(), 0, 2);
    const Value experts = flatten(expand(unsqueeze(iota(site.graph, rows[0]), 1), rows));
    const Value x = reshape(op.a, {product(rows), op.a.size(2)});
    return reshape(grouped_linear(x, transpose(op.b, 1, 2), experts), joined(rows, {op.b.size(2)}));
  }));
}

Layers find_layers(const Module& module, const QuantizerConfig& settings) {
  Layers layers;
  for (size_t i = 0; i < module.methods.size(); ++i) {
    const Method& method = module.methods[i];
    add_layers(*method.graph, i, shared_states(module, method), "", layers);
  }
  // Other runtimes have no grouped layer.
  if (settings.storage)
    std::erase_if(layers, [](const Layer& layer) { return layer.node->is(kGroupedLinear); });
  identify_weights(layers);
  const std::unordered_set<const Node*> routers = routers_among(layers);
  // A network's first convolutions have the fewest weights to save and the largest inputs to
  // quantize, and their noise passes through all the other layers.
  int64_t spare_bytes = 0;
  for (const Layer& layer : layers) spare_bytes += weight_of(*layer.node)->byte_count();
  spare_bytes /= 100;
  for (Layer& layer : layers) {
    const std::optional<Scheme> chosen = override_for(settings, *layer.node);
    spare_bytes -= weight_of(*layer.node)->byte_count();
    if (!chosen && settings.scheme == kInt8Dynamic && layer.node->is(kConv) && spare_bytes >= 0) {
      assign(layer, kNone, settings.precision);
      layer.note = "in the first 1% of weights";
    } else if (!chosen && settings.scheme != kNone && routers.contains(layer.node)) {
      assign(layer, kNone, settings.precision);
      layer.note = "chooses experts";
    } else {
      assign(layer, chosen.value_or(settings.scheme), chosen == kNone ? kNone : settings.precision);
    }
  }
  return layers;
}

ConstantPtr weight_of(const Node& layer) {
  return constant_of(layer.inputs[layer.is(kTake) ? 0 : kWeight]);
}

Value halved_layer(Node layer, ConstantPtr weight) {
  const Value x = layer.inputs[0];
  layer.inputs[layer.is(kTake) ? 0 : kWeight] = constant(x.graph(), std::move(weight));
  return cast(x.graph().add(std::move(layer)).front(), x.dtype());
}

void assign(Layer& layer, Scheme wanted, Scheme precision) {
  layer.scheme = nearest_scheme(layer, wanted);
  if (layer.scheme == kNone) layer.scheme = nearest_scheme(layer, precision);
  if (wanted != kNone && layer.scheme != wanted) {
    const bool is_unobserved = wanted == kInt8 && !layer.why_unobserved.empty();
    layer.note = is_unobserved ? std::string(layer.why_unobserved)
                               : "no " + std::string(name_of(wanted)) + " form";
  }
  if (layer.scheme != kNone && !fits(*in_float32(weight_of(*layer.node)), layer.scheme)) {
    layer.scheme = kNone;
    layer.note = "weights out of range";
  }
}

Layers with_tables_tied(Layers layers) {
  for (Layer& table : layers) {
    if (!table.node->is(kTake) || !is_integer(table.scheme)) continue;
    const auto tied = std::ranges::find_if(layers, [&](const Layer& layer) {
      return layer.weight_id == table.weight_id && !layer.node->is(kTake) &&
             is_integer(layer.scheme) && is_4_bit(layer.scheme) == is_4_bit(table.scheme);
    });
    if (tied != layers.end()) table.scheme = tied->scheme;
  }
  return layers;
}

bool needs_calibration(const Layer& layer) {
  return layer.scheme == kInt8 && !layer.node->is(kTake);
}

}  // namespace rushlight
