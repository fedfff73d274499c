// A list of operators with their channels last, int8 steps on their tensors, and clamps fused in:
// the form in which XNNPACK, TFLite and the NPUs behind it take a model.
//
// builder.h cuts such networks out of a graph, and lift.h puts one back into a graph.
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
  std::optional<Affine> steps;
  ConstantPtr value;
  /// For an int8 weight, as in QuantizedWeight.
  ConstantPtr scales;
  int64_t group_size = 0;
};

enum class Kind : uint8_t {
  // These three take x, a weight in the graph's own order of dimensions, and perhaps a bias. An
  // int32 bias counts steps of x's scale times the weight's.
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
  kConvert,  ///< The same numbers, on the result's dtype and steps.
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
constexpr bool only_moves(Kind kind) { return kind >= Kind::kTranspose; }

struct Op {
  Kind kind = Kind::kConvert;
  ScalarOp function = ScalarOp::kInput;  ///< For kElementwise.
  std::vector<int> inputs;
  int output = -1;
  /// The result is clamped to these.
  float low = -INFINITY;
  float high = INFINITY;

  WindowSteps steps;
  Shape window;
  int64_t groups = 1;
  /// A transposition's order, or the dimensions that are reduced or joined.
  Dims dims;
  /// Where a slice starts, and the padding before.
  Shape starts;
  /// Of a slice, a resized image or a reshape, in which -1 is inferred. Also the padding after.
  Shape sizes;
  double number = 0;  ///< The padding's value, or ELU's alpha.

  bool quantizes_input = false;  ///< On every call, for each row or image.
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

}  // namespace rushlight::network
