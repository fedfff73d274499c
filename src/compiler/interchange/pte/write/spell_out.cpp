#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "compiler/interchange/pte/write/legalize.h"
#include "compiler/ir/nibbles.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/assembly.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/control.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/fft.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/normalization.h"
#include "compiler/ops/reductions.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/match.h"
#include "compiler/passes/passes.h"
#include "compiler/quantize/weights.h"

namespace rushlight::pte {
namespace {

// The additive bias for the scores, in the smallest shape that mask and causality allow. May be
// null.
Value attention_bias(const Node& node, const SymInt& keys) {
  const Value q = node.inputs[0];
  Value bias;
  if (node.inputs.size() == 4) {
    bias = unbroadcast(node.inputs[3]);
    if (bias.size(3) != 1) bias = slice(bias, 3, 0, keys);
    if (bias.dtype() == DType::kBool)
      bias = where(bias, full(q.graph(), q.dtype(), {}, 0), -HUGE_VAL);
  }
  if (node.integer("causal") == 0) return bias;
  const Value last = along(iota(q.graph(), q.size(2)), 2, 4) + node.get<SymInt>("causal_offset");
  const Value is_seen = le(iota(q.graph(), keys), last);
  return where(is_seen, bias ? bias : full(q.graph(), q.dtype(), {}, 0), -HUGE_VAL);
}

// Unlike the op's own definition, this does nothing to the scores that XNNPACK could not, and does
// not repeat the key heads.
Value attention_in_products(const Node& node) {
  const Value q = node.inputs[0];
  const SymInt keys = max(min(node.inputs[1].size(2), node.get<SymInt>("valid_length")), 0);
  const Value k = widened(slice(node.inputs[1], 2, 0, keys));
  const Value v = widened(slice(node.inputs[2], 2, 0, keys));
  const auto by_key_head = [&](Value x) {
    return reshape(x,
                   {x.size(0), k.size(1), floor_div(x.size(1), k.size(1)) * x.size(2), x.size(3)});
  };
  Value bias = attention_bias(node, keys);
  Value sees_a_key;
  const bool may_see_none =
      node.inputs.size() == 4 || node.get<SymInt>("causal_offset").range().min < 0;
  if (bias && may_see_none && node.get<double>("masked_row") == 0) {
    sees_a_key = ne(reduce(Combiner::kMax, bias, {3}), -HUGE_VAL);
    bias = where(sees_a_key, bias, 0);
  }
  const Value queries = by_key_head(q * node.get<double>("scale"));
  Value scores = matmul(queries, transpose(k, 2, 3));
  if (bias) scores = reshape(scores, with_size(q.shape(), 3, keys)) + bias;
  const Value weights = softmax(scores);
  const Value result =
      reshape(matmul(bias ? by_key_head(weights) : weights, v), with_size(q.shape(), 3, v.size(3)));
  return sees_a_key ? result * cast(sees_a_key, result.dtype()) : result;
}

Value fourier_by_products(const Node& node) {
  constexpr int64_t kLongest = 4096;
  const Value x = node.inputs[0];
  const auto& bins = node.get<SymInt>("bins");
  if (!is_static({x.size(-1), bins}) || x.size(-1).value() > kLongest) return {};
  const int64_t length = x.size(-1).value();
  const int64_t count = bins.value();
  // The imaginary part uses the same basis, shifted by a quarter of a period.
  const auto transformed = [&](Value part, double turn) {
    SharedTensor waves = allocate_tensor(x.dtype(), std::array{2 * count, length});
    for (int64_t i = 0; i < count * length; ++i) {
      const double angle = 2 * std::numbers::pi *
                           (turn - static_cast<double>(i / length * (i % length) % length) /
                                       static_cast<double>(length));
      store(waves.view, i, Scalar::of_real(std::cos(angle)));
      store(waves.view, count * length + i, Scalar::of_real(std::sin(angle)));
    }
    return linear(part, constant(x.graph(), stored_constant(std::move(waves))), {});
  };
  Value both = transformed(x, 0);
  if (node.inputs.size() == 2) both = both + transformed(node.inputs[1], 0.25);
  return move_dim(reshape(both, joined(part_of(x.shape(), 0, x.rank() - 1), {2, bins})),
                  x.rank() - 1, 0);
}

// A 4-bit table stays packed, and the rows that are read of it are unpacked.
Value rows_of_table(const Node& node) {
  const ConstantPtr table = constant_of(node.inputs[0]);
  const int64_t width = table->shape()[1];
  const auto rows = [&](Value x) { return take(x, 0, node.inputs[2], node.integer("wraps") != 0); };
  Graph& graph = node.inputs[0].graph();
  Value integers;
  if (holds_nibbles(*table) && width % 2 == 0) {
    const auto pack_halves = [half = width / 2](int64_t, const void* from, void* to) {
      const auto* values = static_cast<const int8_t*>(from);
      for (int64_t i = 0; i < half; ++i)
        static_cast<uint8_t*>(to)[i] =
            static_cast<uint8_t>((values[i] + 8) * 16 + values[half + i] + 8);
    };
    const Value bytes =
        cast(rows(constant(
                 graph, map_rows(table, DType::kU8, {table->shape()[0], width / 2}, pack_halves))),
             DType::kF32);
    const Value high = apply(ScalarOp::kFloor, {bytes * 0.0625});
    integers = concat({high, bytes - high * 16}, 1) - 8;
  } else {
    integers = cast(rows(node.inputs[0]), DType::kF32);
  }
  const Value scales = unsqueeze(cast(rows(node.inputs[1]), DType::kF32), 2);
  const Shape grouped = with_size(scales.shape(), 2, std::min(node.integer("group_size"), width));
  const SymInt padded = grouped[1] * grouped[2];
  const Value whole = reshape(pad(integers, 1, 0, padded - width, 0), grouped) * scales;
  return slice(reshape(whole, {integers.size(0), padded}), 1, 0, width);
}

// The floats from which `values` were dynamically quantized, or null.
Value dynamic_input_of(Value values) {
  const Node* node = values.node();
  if (node == nullptr) return {};
  if (node->is(kQuantizeRows) || (node->is(kQuantize) && !uniform_affine(*node)))
    return node->inputs[0];
  const Value inner =
      node->is(kReshape) || node->is(kPermute) ? dynamic_input_of(node->inputs[0]) : Value();
  if (!inner) return {};
  return node->is(kReshape) ? reshape(inner, values.shape()) : permute(inner, node->dims("order"));
}

// With the scale and the zero point of an integer layer's input, ready to broadcast.
Quantized with_input_qparams(const Node& layer, Value x) {
  const auto spread = [&](Value qparams) {
    return layer.is(kIntegerConv) ? along(qparams, 0, 4) : qparams;
  };
  return {x, spread(layer.inputs[kInputScale]), spread(layer.inputs[kInputScale + 1])};
}

// XNNPACK's groups must be whole, so a short last one is filled with zeros.
Value layer_on_floats(Node layer) {
  Values& in = layer.inputs;
  const bool is_dynamic = !layer.is(kDequantizingLinear);
  Value x = is_dynamic ? dynamic_input_of(in[0]) : in[0];
  if (!x) return {};
  const ConstantPtr weight = constant_of(in[kWeight]);
  const int64_t width = row_width(*weight);
  if (const int64_t whole = layer.is(kIntegerConv) || in[kScales].size(1) == 1
                                ? width
                                : round_up(width, layer.integer("group_size"));
      whole != width && holds_nibbles(*weight)) {
    x = pad(x, x.rank() - 1, 0, whole - width, 0);
    const auto fill_row = [=](int64_t, const void* from, void* to) {
      std::memset(to, 0, whole);
      std::memcpy(to, from, width);
    };
    in[kWeight] = constant(
        x.graph(), as_nibbles(map_rows(weight, DType::kI8, {weight->shape()[0], whole}, fill_row)));
  }
  if (is_dynamic) {
    const Quantized qparams = with_input_qparams(layer, x);
    x = quantize(x, qparams.scale, qparams.zero_point).values;
  }
  in[0] = x;
  if (is_dynamic) return x.graph().add(std::move(layer)).front();
  // With float inputs, XNNPACK would multiply the bias by the weight's scale.
  const Value bias =
      std::exchange(in[kBias], full(x.graph(), DType::kF32, {weight->shape()[0]}, 0));
  return x.graph().add(std::move(layer)).front() + bias;
}

Value spell_out_composite(const Site& site) {
  const Node& node = site.node;
  if (node.is(kAttention)) return attention_in_products(node);
  if (node.is(kFft)) return fourier_by_products(node);
  if (node.is(kDequantizingTake)) return rows_of_table(node);
  if (node.op->inputs_before_epilogue > kScales) return layer_on_floats(node);
  return node.is(kRmsNorm) || node.is(kPool) ? node.op->decompose(node) : Value();
}

Value sum_by_product(const Site& site) {
  const Node& node = site.node;
  if (!node.is(kReduce)) return {};
  const Value x = node.inputs[0];
  const Combiner combiner = node.get<Combiner>("combiner");
  if (combiner > Combiner::kMean || x.dtype() != DType::kF32 ||
      node.dims("dims") != Dims{x.rank() - 1} || !x.size(-1).is_constant() || x.size(-1) == 0) {
    return {};
  }
  const Value sums = linear(x, full(x.graph(), x.dtype(), {1, x.size(-1)}, 1), {});
  return combiner == Combiner::kMean ? sums / x.size(-1) : sums;
}

Replacement spell_out_for_kernel(Site& site) {
  Node& node = site.node;
  Values& in = node.inputs;
  if (node.is(kDequantize)) return (cast(in[0], DType::kF32) - in[2]) * in[1];
  if (node.is(kQuantize)) {
    const Value rounded = apply(ScalarOp::kRound, {in[0] * (1 / unbroadcast(in[1]))});
    return cast(apply(ScalarOp::kClamp, {rounded + in[2], INT8_MIN, INT8_MAX}), DType::kI8);
  }
  if (node.is(kIntegerPool)) {
    node.attributes.resize(kPool.attributes.size());
    return cast(site.graph.add(kPool, {cast(in[0], DType::kF32)}, node.attributes), DType::kI8);
  }
  if (node.is(kMap)) {
    const std::vector<Leaf> leaves = operands_of(&node, ScalarOp::kHardswish);
    return leaves.empty() ? Value() : in[0] * apply(ScalarOp::kHardsigmoid, {in[0]});
  }
  if (node.is(kConv) && node.attribute("pads_before") != node.attribute("pads_after")) {
    const WindowParams params = window_params(node);
    for (int axis = 0; axis < std::ssize(params.strides); ++axis)
      in[0] = pad(in[0], axis + 2, params.pads_before[axis], params.pads_after[axis], 0);
    for (const char* name : {"pads_before", "pads_after"})
      node.set(name, Shape(params.strides.size(), 0));
  }
  if (node.is(kItem)) in[0] = cast(in[0], DType::kI64);
  if ((node.is(kTake) || node.is(kScatter)) && node.integer("wraps") != 0) {
    const Value positions = unbroadcast(in[1]);
    const Value is_negative = lt(positions, 0);
    in[1] =
        expand(where(is_negative, positions + in[0].size(node.dim()), positions), in[1].shape());
    node.set("wraps", SymInt(0));
  }
  return {};
}

}  // namespace

GraphPtr spell_out_composites(const Graph& graph) { return rewrite(graph, spell_out_composite); }
GraphPtr sum_rows_by_products(const Graph& graph) { return rewrite(graph, sum_by_product); }
GraphPtr spell_out_for_kernels(const Graph& graph) { return rewrite(graph, spell_out_for_kernel); }

GraphPtr divide_by_roots(const Graph& graph) {
  return rewrite(graph, [](Site& site) {
    const std::vector<Leaf> leaves = operands_of(&site.node, ScalarOp::kRsqrt);
    return leaves.empty() ? Value() : 1 / sqrt(leaves[0].tensor);
  });
}

Value simpler_layer(const Node& layer) {
  Values in = layer.inputs;
  Graph& graph = in[0].graph();
  if (layer.op->inputs_before_epilogue <= kScales) {
    Node wide = layer;
    wide.inputs[kWeight] = widened(in[kWeight]);
    return layer.op->decompose(wide);
  }
  const bool is_conv = layer.is(kIntegerConv);
  const ConstantPtr values = constant_of(in[kWeight]);
  const QuantizedWeight weight(values, constant_of(in[kScales]),
                               is_conv ? row_width(*values) : layer.integer("group_size"));
  Value x = layer.is(kDequantizingLinear) ? in[0] : dynamic_input_of(in[0]);
  if (!x) x = dequantize(with_input_qparams(layer, in[0]));
  const Value floats = constant(graph, in_floats(weight));
  return is_conv ? conv(x, floats, in[kBias], window_params(layer), layer.integer("groups"))
                 : linear(x, floats, in[kBias]);
}

}  // namespace rushlight::pte
