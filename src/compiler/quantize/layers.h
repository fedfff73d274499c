// The nodes that have weights, and the scheme that each one gets.
#pragma once

#include <unordered_map>

#include "compiler/ir/module.h"
#include "compiler/quantize/scheme.h"
#include "format/quantization.h"

namespace rushlight {

/// A `linear`, a `conv` or a `take` from an embedding table, whose weight is a float32 constant, or
/// for a table a half-width one.
struct Layer {
  const Node* node = nullptr;
  size_t method = 0;
  /// Why calibration cannot see its real inputs, or empty.
  std::string_view hidden_by;
  Scheme scheme = Scheme::kNone;
  /// For the report: why that is not the scheme that was asked for.
  std::string note;
};

using Layers = std::vector<Layer>;

/// The steps that calibration found for values of the methods' graphs. A value with no usable range
/// is missing.
class Ranges {
 public:
  void set(Value x, const Affine& steps) { steps_[&x.type()] = steps; }
  std::optional<Affine> of(Value x) const;

  /// For the report: why `x` has no usable range.
  void set_obstacle(Value x, std::string_view why) { obstacles_[&x.type()] = why; }
  std::string_view obstacle_of(Value x) const { return obstacles_.at(&x.type()); }

 private:
  std::unordered_map<const Type*, Affine> steps_;  // Each value has a Type of its own.
  std::unordered_map<const Type*, std::string_view> obstacles_;
};

/// Under a scheme that convolutions have no form of, makes `linear` of those that are one in
/// effect.
GraphPtr with_sequence_layers_linear(GraphPtr graph, const Settings& settings);

/// Each layer with the scheme that is asked for, or with the nearest one that it can have.
Layers find_layers(const Module& module, const Settings& settings);

ConstantPtr weight_of(const Node& layer);

/// Gives `layer` the nearest scheme to `wanted` that it has a form for, or else `precision`.
void assign(Layer& layer, Scheme wanted, Scheme precision);

/// Whether the layer needs to know the range of its input.
bool needs_calibration(const Layer& layer);

}  // namespace rushlight
