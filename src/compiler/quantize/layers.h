// The nodes that have weights, and the scheme that each one gets.
#pragma once

#include <optional>
#include <unordered_map>
#include <variant>

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"
#include "format/quantization.h"

namespace rushlight {

/// How a layer's input channels are mixed before they are rounded. See rotation.h.
struct Rotation {
  /// For `quantize_rows`, one for each channel.
  ConstantPtr factors;
  /// In float32. It gives the layer's result from the rotated input.
  ConstantPtr weight;
};

/// A `linear`, grouped or not, a `conv` or a `take` from an embedding table, whose weight is a
/// float32 constant, or for a table a half-width one.
struct Layer {
  const Node* node = nullptr;
  size_t method = 0;
  /// Why calibration cannot see its real inputs, or empty.
  std::string_view why_unobserved;
  /// The position of the first layer that has the same weight.
  size_t weight_id = 0;
  Scheme scheme = Scheme::kNone;
  /// It applies only while the scheme is dynamic.
  std::optional<Rotation> rotation;
  /// For the report: why that is not the scheme that was asked for.
  std::string note;
  /// Whether its method's samples give inputs that are like the real ones, if not fit to take
  /// ranges from. Unlike `why_unobserved`, this allows for a shared state that the method writes
  /// too.
  bool shows_inputs = false;
};

using Layers = std::vector<Layer>;

/// Quantization parameters, or for the report the reason why there can be none.
using Calibrated = std::variant<Affine, std::string_view>;

/// What calibration found for the values of the methods' graphs.
class Ranges {
 public:
  void set(Value x, const Calibrated& result) { results_[&x.type()] = result; }
  /// None if `x` was not observed, or has no usable range.
  std::optional<Affine> of(Value x) const;
  std::string_view why_missing(Value x) const { return std::get<1>(results_.at(&x.type())); }

 private:
  std::unordered_map<const Type*, Calibrated> results_;  // Each value has a Type of its own.
};

/// Whether the node is one that a Layer may stand for.
bool is_layer(const Node& node);

/// If the scheme does not support convolutions, rewrites 1x1 convolutions on sequences as `linear`.
GraphPtr with_sequence_layers_linear(GraphPtr graph, const QuantizerConfig& settings);

/// If the scheme has integers, rewrites products with a constant stack of matrices as grouped
/// layers.
GraphPtr with_stacks_grouped(GraphPtr graph, const QuantizerConfig& settings);

/// Returns each layer with the requested scheme, or with the nearest one that it supports.
Layers find_layers(const Module& module, const QuantizerConfig& settings);

ConstantPtr weight_of(const Node& layer);
/// Adds the layer to the graph of its inputs, with a half-width weight in place of its own.
Value halved_layer(Node layer, ConstantPtr weight);

/// Gives `layer` the nearest scheme to `wanted` that it supports, or else `precision`.
void assign(Layer& layer, Scheme wanted, Scheme precision);

/// Gives each integer table the scheme of a layer with the same weight and as many bits, if there
/// is one, so that the weight is stored once.
Layers with_tables_tied(Layers layers);

/// Whether the layer needs to know the range of its input.
bool needs_calibration(const Layer& layer);

}  // namespace rushlight
