#include "compiler/quantize/rewriter.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/ir/rewrite.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/frames.h"
#include "compiler/quantize/rotation.h"
#include "compiler/quantize/storage.h"

namespace rushlight {
namespace {

// The attention nodes whose queries and values were last in a bfloat16 layer, or in a quantized
// layer of a 4-bit model. They may round to 16 bits, and so stay in float32 with a layer that is
// kept there.
std::unordered_set<const Node*> rounding_attentions(const Graph& graph, const Layers& layers,
                                                    Scheme asked) {
  std::unordered_map<const Node*, bool> is_noisy;
  for (const Layer& layer : layers) {
    is_noisy[layer.node] = layer.scheme == Scheme::kBFloat16 || layer.scheme == Scheme::kInt4 ||
                           (is_dynamic(layer.scheme) && asked == Scheme::kInt4);
  }
  std::unordered_set<const Type*> rounded;  // Each value has a Type of its own.
  const auto is_rounded = [&](Value x) { return rounded.contains(&x.type()); };
  std::unordered_set<const Node*> found;
  for (const Node& node : all_nodes(graph)) {
    if (node.is(kAttention) && is_rounded(node.inputs[0]) && is_rounded(node.inputs[2]))
      found.insert(&node);
    const auto layer = is_noisy.find(&node);
    if (layer != is_noisy.end() ? layer->second : std::ranges::any_of(node.inputs, is_rounded)) {
      for (const Value result : node.outputs) rounded.insert(&result.type());
    }
  }
  return found;
}

const Rotation* rotation_of(const Layer& layer) {
  return is_dynamic(layer.scheme) && layer.rotation ? &*layer.rotation : nullptr;
}

}  // namespace

const QuantizedWeight& LayerRewriter::integers_of(const Layer& layer) {
  const Rotation* rotation = rotation_of(layer);
  return weights_.quantized(rotation != nullptr ? rotation->weight : weight_of(*layer.node),
                            layer.scheme);
}

Value LayerRewriter::add_quantized(const Layer& layer, Node copy, std::optional<Affine> qparams,
                                   const Ranges& stored) {
  const ConstantPtr weight = weight_of(copy);
  const Value x = copy.inputs[0];
  if (is_half(layer.scheme))
    return halved_layer(std::move(copy), weights_.halved(weight, layer.scheme));
  const Rotation* rotation = rotation_of(layer);
  const QuantizedWeight& integers = integers_of(layer);
  const bool is_static = needs_calibration(layer);
  if (is_static || layer.note == kVariesNote) {
    if (ConstantPtr bias = biases_.bias_for(*layer.node, is_static ? &integers : nullptr, stored))
      copy.inputs[kBias] = constant(x.graph(), std::move(bias));
  }
  if (is_static) {
    if (!qparams) qparams = ranges_.of(layer.node->inputs[0]);
    return integer_layer(copy, quantize(x, qparams.value()), integers);
  }
  if (copy.is(kTake) || !is_dynamic(layer.scheme)) {
    const Value result = dequantizing_layer(copy, integers);
    return cast(rotation != nullptr ? unrotated(result, rotation->factors) : result, x.dtype());
  }
  const ConstantPtr factors = rotation != nullptr ? rotation->factors : nullptr;
  if (!copy.is(kConv)) return integer_layer(copy, quantize_rows(x, factors), integers);
  // Another runtime has kernels of its own for dynamic convolutions, and would copy the windows.
  if (has_frames(copy) && !settings_.storage)
    return dynamic_conv_by_frames(copy, integers, factors);
  return integer_layer(copy, quantize_images(x), integers);
}

GraphPtr LayerRewriter::apply(const Graph& graph, const Layers& layers) {
  std::unordered_map<const Node*, const Layer*> changed;
  for (const Layer& layer : layers) {
    if (layer.scheme != Scheme::kNone) changed[layer.node] = &layer;
  }
  Ranges stored;
  const Int8Activations storage = int8_activations_of(graph, layers, settings_, &ranges_);
  for (const Value x : storage.results) stored.set(x, *ranges_.of(x));
  // Quantizing again with the same qparams costs nothing, because advance_quantize cancels it.
  Ranges exact = stored;
  const std::unordered_set<const Node*> rounding =
      rounding_attentions(graph, layers, settings_.scheme);
  return rewrite(graph, [&](Site& site) -> Value {
    const Node& original = site.original;
    if (rounding.contains(&original)) site.node.set("may_round", SymInt(1));
    if (original.outputs.size() != 1 || original.inputs.empty()) return {};
    const std::optional<Affine> input_qparams = exact.of(original.inputs[0]);
    if (input_qparams && is_selection(original)) exact.set(original.outputs[0], *input_qparams);

    for (size_t i = 0; i < original.inputs.size() && storage.readers.contains(&original); ++i) {
      const Value x = activation_behind(original.inputs[i]);
      const std::optional<Affine> qparams = x ? ranges_.of(x) : std::nullopt;
      Value& operand = site.node.inputs[i];
      if (qparams)
        operand = expand(dequantize(quantize(unexpanded(operand), *qparams)), operand.shape());
    }

    const auto layer = changed.find(&original);
    Value result = layer == changed.end()
                       ? Value()
                       : add_quantized(*layer->second, site.node, input_qparams, stored);
    const std::optional<Affine> qparams = stored.of(original.outputs[0]);
    if (!qparams) return result;
    if (!result) result = site.graph.add(std::move(site.node)).front();
    return dequantize(quantize(result, *qparams));
  });
}

void LayerRewriter::round_4_bit_weights(const Layers& layers, const QuantizationOptions& options) {
  Progress progress(options, "Rounding weights",
                    std::ranges::count_if(layers, is_4_bit, &Layer::scheme));
  for (const Layer& layer : with_tables_tied(layers)) {
    if (!is_4_bit(layer.scheme)) continue;
    integers_of(layer);
    progress.step();
  }
  progress.finish();
}

Module LayerRewriter::apply(const Layers& layers) {
  Module result = module_;
  const Layers tied = with_tables_tied(layers);
  for (Method& method : result.methods) method.graph = apply(*method.graph, tied);
  return result;
}

}  // namespace rushlight
