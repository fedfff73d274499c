// Every operator is written in floats between `dequantize` and `quantize`. The passes then turn
// that into integer work, as they do for any quantized program.
#include <algorithm>

#include "compiler/interchange/network/network.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/interpolation.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reductions.h"
#include "support/error.h"

namespace rushlight::network {
namespace {

// The network's tensor is `permute(value, order)`. Deferring that permute keeps the graph in
// PyTorch's dimension order, with no views between a layer and the ops that fuse with it.
struct Permuted {
  Permuted() = default;
  Permuted(Value whole) : value(whole), order(row_major(whole.rank())) {}
  Permuted(Value before, Dims permutation) : value(before), order(std::move(permutation)) {}

  /// The value, permuted to line up with another whose deferred order is `other`.
  Value like(const Dims& other) const {
    if (order.size() == other.size()) return permute(value, permuted(order, inverse(other)));
    const Value whole = permute(value, order);
    const Shape ones(std::max(other.size(), order.size()) - order.size(), 1);
    return permute(reshape(whole, joined(ones, whole.shape())), inverse(other));
  }
  Value whole() const { return permute(value, order); }
  int dim(int of_network) const {
    if (of_network < 0 || of_network >= value.rank())
      fail("expected a dimension below {}, found {}", value.rank(), of_network);
    return order[of_network];
  }

  Value value;
  Dims order;
};

class Lifter {
 public:
  Lifter(const Network& network, Graph& graph)
      : network_(network), graph_(graph), stored_(network.tensors.size()) {}

  Values run(const Values& inputs) {
    const SourcePtr outer = graph_.source();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& tensor = network_.tensors[network_.inputs[i]];
      if (inputs[i].dtype() != tensor.type.dtype) {
        fail("input {}: expected {}, found {}", i, name_of(tensor.type.dtype),
             name_of(inputs[i].dtype()));
      }
      stored_[network_.inputs[i]] = inputs[i];
    }
    for (const Op& op : network_.ops) {
      graph_.set_source(op.source != nullptr ? op.source : outer);
      finish(op, compute(op));
    }
    graph_.set_source(outer);
    Values outputs;
    for (const int output : network_.outputs) outputs.push_back(stored(output).whole());
    return outputs;
  }

 private:
  Permuted stored(int index) const {
    const Tensor& tensor = network_.tensors[index];
    if (tensor.value != nullptr) return constant(graph_, tensor.value);
    if (!stored_[index].value) fail("a tensor is read before anything writes it");
    return stored_[index];
  }

  Permuted real(int index) const {
    const Tensor& tensor = network_.tensors[index];
    if (tensor.scales != nullptr) return constant(graph_, in_floats(weight_of(tensor)));
    Permuted x = stored(index);
    if (tensor.qparams) x.value = dequantize(x.value, *tensor.qparams);
    return x;
  }

  Permuted operand(const Op& op, size_t position) const {
    if (position >= op.inputs.size()) fail("an operator has too few inputs");
    return real(op.inputs[position]);
  }

  Value image(const Op& op) const {
    const Permuted x = operand(op, 0);
    if (x.value.rank() != 4) fail("expected an image of rank 4, found rank {}", x.value.rank());
    return x.like(channels_last());
  }

  void finish(const Op& op, Permuted result) {
    Value& x = result.value;
    if (op.low == 0 && op.high == INFINITY) {
      x = apply(ScalarOp::kRelu, {x});
    } else if (op.is_clamped()) {
      x = apply(ScalarOp::kClamp, {x, op.low, op.high});
    }
    const Tensor& tensor = network_.tensors[op.output];
    x = tensor.qparams ? quantize(cast(x, DType::kF32), *tensor.qparams).values
                       : cast(x, tensor.type.dtype);
    stored_[op.output] = std::move(result);
  }

  static QuantizedWeight weight_of(const Tensor& tensor) {
    return {tensor.value, narrowest_scales(tensor.scales), tensor.group_size};
  }

  Value bias_of(const Op& op) const {
    if (op.inputs.size() < 3) return {};
    const Tensor& bias = network_.tensors[op.inputs[2]];
    if (bias.type.dtype != DType::kI32) return real(op.inputs[2]).whole();
    const Tensor& x = network_.tensors[op.inputs[0]];
    const Tensor& weight = network_.tensors[op.inputs[1]];
    if (!x.qparams || weight.scales == nullptr) fail("an int32 bias needs int8 operands");
    const Value scales = flatten(cast(constant(graph_, weight.scales), DType::kF32));
    return cast(stored(op.inputs[2]).value, DType::kF32) * (scales * x.qparams->scale);
  }

  // The view comes first, so that the layer reads a `dequantize`.
  Value layer_input(const Op& op) const {
    const Permuted held = stored(op.inputs.at(0));
    const bool is_image = op.kind != Kind::kLinear;
    if (held.value.rank() == 0 || (is_image && held.value.rank() != 4))
      fail("a layer cannot read a tensor of rank {}", held.value.rank());
    const Value x = is_image ? held.like(channels_last()) : held.whole();
    const std::optional<Affine>& qparams = network_.tensors[op.inputs[0]].qparams;
    return qparams ? dequantize(x, *qparams) : x;
  }

  Value layer(const Op& op) const {
    const Value x = layer_input(op);
    const Value bias = bias_of(op);
    const auto with = [&](Value input, Value weight) {
      const Value shift = bias ? cast(bias, input.dtype()) : bias;
      weight = cast(weight, input.dtype());
      return op.kind == Kind::kLinear ? linear(input, weight, shift)
             : op.kind == Kind::kConv ? conv(input, weight, shift, op.params, op.groups)
                                      : transposed_conv(input, weight, shift, op.params, op.groups);
    };
    if (op.inputs.size() < 2) fail("a layer has no weight");
    const Tensor& weight = network_.tensors[op.inputs[1]];
    if (weight.scales == nullptr) return with(x, operand(op, 1).whole());
    Value input = widened(x);
    if (op.quantizes_input)
      input = dequantize(op.kind == Kind::kLinear ? quantize_rows(input) : quantize_images(input));
    return with_quantized_weight(graph_, weight_of(weight),
                                 [&](Value w) { return with(input, w); });
  }

  // Applies `function` to the operands, lined up with the first one of the highest rank.
  Permuted with_common_order(const Op& op, const auto& function) const {
    std::vector<Permuted> operands = {operand(op, 0)};
    for (size_t i = 1; i < op.inputs.size(); ++i) operands.push_back(operand(op, i));
    const auto preference = [](const Permuted& x) {
      return std::pair(x.order.size(), !std::ranges::is_sorted(x.order));
    };
    const Permuted leader = *std::ranges::max_element(operands, {}, preference);
    Values values;
    for (const Permuted& x : operands) values.push_back(x.like(leader.order));
    return {function(values, leader), leader.order};
  }

  static Value elementwise(const Op& op, const Values& in) {
    if (op.kind == Kind::kPRelu) return where(lt(in[0], 0), in[0] * in.back(), in[0]);
    if (op.kind == Kind::kElu)
      return where(lt(0, in[0]), in[0], apply(ScalarOp::kExpm1, {in[0]}) * op.number);
    if (std::ssize(in) != info_of(op.function).arity) fail("an operator has too few inputs");
    return apply(op.function, {in.begin(), in.end()});
  }

  static Permuted reduced(const Op& op, Permuted x) {
    Dims dims;
    for (const int dim : op.dims) dims.push_back(x.dim(dim < 0 ? dim + x.value.rank() : dim));
    x.value = op.kind == Kind::kMean ? reduce(Combiner::kMean, x.value, dims)
                                     : arg_reduce(Combiner::kMax, x.value, dims.at(0));
    if (op.keeps_dims) return x;
    Shape kept;
    for (const int dim : x.order) {
      if (std::ranges::count(dims, dim) == 0) kept.push_back(x.value.size(dim));
    }
    return reshape(x.whole(), kept);
  }

  static Value resized(const Op& op, Value x) {
    std::vector<AxisTaps> axes;
    for (const int dim : {3, 2}) {
      const SymInt& from = x.size(dim);
      const SymInt& to = op.sizes.at(dim - 2);
      const Value place = cast(iota(x.graph(), to), x.dtype());
      const Value at = op.aligns_corners ? place * (from - 1) / max(to - 1, 1)
                                         : maximum((place + 0.5) * from / to - 0.5, 0);
      axes.push_back(taps_around(x, dim, at, linear_weights));
    }
    return resample(x, axes);
  }

  static Permuted cut_or_padded(const Op& op, Permuted x) {
    if (std::ssize(op.starts) != x.value.rank() || op.sizes.size() != op.starts.size())
      fail("expected an amount for each of {} dimensions", x.value.rank());
    for (int i = 0; i < x.value.rank(); ++i) {
      x.value = op.kind == Kind::kSlice
                    ? slice(x.value, x.dim(i), op.starts[i], op.sizes[i])
                    : pad(x.value, x.dim(i), op.starts[i], op.sizes[i], op.number);
    }
    return x;
  }

  Permuted compute(const Op& op) const {
    using enum Kind;
    switch (op.kind) {
      case kConv:
      case kTransposedConv: return {layer(op), channels_last()};
      case kLinear: return layer(op);
      case kMatmul: {
        const Value b = operand(op, 1).whole();
        const bool swaps = op.transposes_second && b.rank() >= 2;
        return matmul(operand(op, 0).whole(), swaps ? transpose(b, b.rank() - 2, b.rank() - 1) : b);
      }
      case kMaxPool:
      case kAveragePool: {
        const Combiner combiner = op.kind == kMaxPool ? Combiner::kMax : Combiner::kMean;
        return {pool(image(op), op.window, op.params, {combiner, false, op.counts_padding}),
                channels_last()};
      }
      case kMean:
      case kArgMax: return reduced(op, operand(op, 0));
      case kSoftmax: return softmax(operand(op, 0).whole());
      case kResize: return {resized(op, widened(image(op))), channels_last()};
      case kElementwise:
      case kPRelu:
      case kElu:
        return with_common_order(
            op, [&](const Values& in, const Permuted&) { return elementwise(op, in); });
      case kConvert: return operand(op, 0);
      case kTranspose: {
        const Permuted x = operand(op, 0);
        if (!std::ranges::is_permutation(op.dims, x.order))
          fail("expected an order of {} dimensions", x.order.size());
        return {x.value, permuted(x.order, op.dims)};
      }
      case kReshape: {
        const Value x = operand(op, 0).whole();
        return reshape(x, resolve_shape(op.sizes, x.shape()));
      }
      case kSlice:
      case kPad: return cut_or_padded(op, operand(op, 0));
      case kConcat: break;
    }
    return with_common_order(op, [&](const Values& parts, const Permuted& leader) {
      return concat(parts, leader.dim(op.dims.at(0)));
    });
  }

  const Network& network_;
  Graph& graph_;
  std::vector<Permuted> stored_;
};

}  // namespace

Values lift(const Network& network, Graph& graph, const Values& inputs) {
  return Lifter(network, graph).run(inputs);
}

}  // namespace rushlight::network
