// A network is the form in which XNNPACK, TFLite and NPUs take a model: a list of NHWC operators
// with fused activations, on tensors that carry their quantization parameters (qparams).
//
// builder.h extracts networks from a graph, and `lift` converts one back into graph nodes.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "compiler/ops/spatial.h"
#include "format/quantization.h"

namespace rushlight::network {

struct Tensor {
  /// Only constants need a shape.
  Type type;
  /// For an activation in int8.
  std::optional<Affine> qparams;
  ConstantPtr value;
  /// For an int8 weight, as in QuantizedWeight.
  ConstantPtr scales;
  int64_t group_size = 0;
};

enum class Kind : uint8_t {
  // These three take x, a weight in PyTorch's dimension order, and an optional bias. The scale of
  // an int32 bias is x's scale times the weight's.
  kConv,
  kTransposedConv,
  kLinear,
  kMatmul,
  kMaxPool,
  kAveragePool,
  kMean,
  kArgMax,
  kSoftmax,  ///< Along the last dimension.
  kResize,   ///< Bilinear.
  kElementwise,
  kConvert,  ///< Converts to the result's dtype and qparams.
  kPRelu,
  kElu,
  // The rest only move elements.
  kTranspose,
  kReshape,
  kSlice,
  kPad,
  kConcat,
};

constexpr bool has_weight(Kind kind) { return kind <= Kind::kLinear; }
constexpr bool is_data_movement(Kind kind) { return kind >= Kind::kTranspose; }

struct Op {
  Kind kind = Kind::kConvert;
  ScalarOp function = ScalarOp::kInput;  ///< For kElementwise.
  std::vector<int> inputs;
  int output = -1;
  /// The result is clamped to these.
  float low = -INFINITY;
  float high = INFINITY;

  WindowParams params;
  Shape window;
  int64_t groups = 1;
  /// A transposition's order, or the dimensions that are reduced or joined.
  Dims dims;
  /// A slice's start, or the padding before, for each dimension.
  Shape starts;
  /// The result's sizes for a slice, a resize or a reshape (-1 is inferred), or the padding after.
  Shape sizes;
  double number = 0;  ///< The padding's value, or ELU's alpha.

  bool quantizes_input = false;  ///< Dynamically, for each row or image.
  bool transposes_second = false;
  bool counts_padding = false;
  bool keeps_dims = true;
  bool aligns_corners = false;
  SourcePtr source;

  bool is_clamped() const { return low != -INFINITY || high != INFINITY; }
};

struct Network {
  std::vector<Tensor> tensors;
  std::vector<Op> ops;  ///< In order of execution.
  std::vector<int> inputs;
  std::vector<int> outputs;

  int add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<int>(tensors.size()) - 1;
  }
};

inline Dims channels_last() { return {0, 2, 3, 1}; }

/// Adds the network's work to `graph`, and gives its outputs. Throws Error if its tensors do not
/// fit its operators.
Values lift(const Network& network, Graph& graph, const Values& inputs);

}  // namespace rushlight::network
