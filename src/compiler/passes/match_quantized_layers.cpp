// Finds the layers of a program that arrived quantized. What does not fit a quantized op stays as
// it is, and is dequantized on every call.
#include <algorithm>
#include <utility>

#include "compiler/ir/nibbles.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/elementwise.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/spatial.h"
#include "compiler/passes/evaluate.h"
#include "compiler/passes/passes.h"
#include "format/cpu_kernels.h"

namespace rushlight {
namespace {

// One operand of the `dequantize` nodes behind `weight`, rearranged as their results are.
ConstantPtr rearranged(Value weight, size_t operand) {
  const Node& node = *weight.node();
  if (node.is(kConstant)) return constant_of(weight);
  if (node.is(kDequantize)) return rearranged(node.inputs[operand], operand);
  std::vector<ConstantPtr> parts;
  for (const Value part : node.inputs) parts.push_back(rearranged(part, operand));
  const DType dtype = node.is(kMap) ? weight.dtype() : parts[0]->dtype();
  const ConstantPtr result = evaluate(node, parts, {{dtype, weight.shape()}})[0];
  // Only a stored constant can be broadcast without being materialized.
  return stored_constant(result->read());
}

// A scale or zero point with each run of repeats that ends a row cut to one element.
struct Runs {
  explicit Runs(const Constant& source) : tensor(source.read()) {
    TensorView& view = tensor.view;
    for (int dim = view.rank - 1; dim > 0 && (view.strides[dim] == 0 || view.sizes[dim] == 1);
         --dim) {
      length *= std::exchange(view.sizes[dim], 1);
    }
    tensor = to_row_major(tensor);
    count = tensor.view.element_count() / tensor.view.sizes[0];
  }

  std::span<const float> row(int64_t index) const {
    return {tensor.view.as<float>() + index * count, static_cast<size_t>(count)};
  }
  std::span<const float> all() const {
    return {tensor.view.as<float>(), static_cast<size_t>(tensor.view.element_count())};
  }

  SharedTensor tensor;
  int64_t length = 1;
  int64_t count = 0;  // In a row.
};

// [N, groups].
ConstantPtr group_scales(const Runs& runs, int64_t groups) {
  const int64_t rows = runs.tensor.view.sizes[0];
  SharedTensor scales = allocate_tensor(DType::kF32, std::array{rows, groups});
  for (int64_t i = 0; i < rows * groups; ++i) {
    store(scales.view, i, Scalar::of_real(runs.row(i / groups)[i % groups]));
  }
  return narrowest_scales(stored_constant(std::move(scales)));
}

// The values less their zero points. Null if those do not fit int8.
ConstantPtr centered(const ConstantPtr& source, const Runs& zero_points) {
  const auto subtract = [zero_points](int64_t row, const void* from, const auto& take) {
    const auto* values = static_cast<const int8_t*>(from);
    for (const float zero_point : zero_points.row(row)) {
      const auto zero = static_cast<int>(zero_point);
      for (int64_t i = 0; i < zero_points.length; ++i) take(*values++ - zero);
    }
  };
  const auto is_whole = [](float zero) { return std::abs(zero) < 256 && zero == std::trunc(zero); };
  if (!std::ranges::all_of(zero_points.all(), is_whole)) return nullptr;
  int low = 0;
  int high = 0;
  for_each_row(*source, [&](int64_t row, const void* from) {
    subtract(row, from, [&](int value) {
      low = std::min(low, value);
      high = std::max(high, value);
    });
  });
  if (low < INT8_MIN || high > INT8_MAX) return nullptr;
  ConstantPtr values = source;
  if (std::ranges::any_of(zero_points.all(), [](float zero) { return zero != 0; })) {
    values =
        map_rows(source, DType::kI8, source->shape(), [=](int64_t row, const void* from, void* to) {
          auto* next = static_cast<int8_t*>(to);
          subtract(row, from, [&](int value) { *next++ = static_cast<int8_t>(value); });
        });
  }
  return low >= -8 && high <= 7 ? as_nibbles(values) : values;
}

std::optional<QuantizedWeight> match_weight(Value weight) {
  if (!is_dequantized_constant(weight) || !is_static(weight.shape()) ||
      product(weight.shape()) == 0) {
    return std::nullopt;
  }
  // Groups arrive as a dimension of their own. Merging it would materialize their broadcast scales.
  const Node* merge = weight.made_by(kReshape);
  const bool keeps_rows =
      merge != nullptr && merge->inputs[0].rank() > 0 && merge->inputs[0].size(0) == weight.size(0);
  const Value grouped = keeps_rows ? merge->inputs[0] : weight;
  const Runs scales(*rearranged(grouped, 1));
  bool is_one_group = true;
  for (int64_t row = 0; row < weight.size(0).value(); ++row) {
    is_one_group &= std::ranges::count(scales.row(row), scales.row(row)[0]) == scales.count;
  }
  if (!is_one_group && (weight.rank() != 2 || scales.length % cpu_kernel::kGroupMultiple != 0)) {
    return std::nullopt;
  }
  const ConstantPtr values = centered(rearranged(weight, 0), Runs(*rearranged(grouped, 2)));
  if (values == nullptr) return std::nullopt;
  return QuantizedWeight(values, group_scales(scales, is_one_group ? 1 : scales.count),
                         is_one_group ? row_width(*values) : scales.length);
}

Value match_layer(const Site& site) {
  const Node& node = site.node;
  const bool is_table = node.is(kTake) && node.dim() == 0 && node.inputs[0].rank() == 2;
  if (!is_table && !node.is(kLinear) && !node.is(kConv)) return {};
  const std::optional<QuantizedWeight> weight = match_weight(node.inputs[is_table ? 0 : kWeight]);
  return weight ? quantized_layer(node, *weight) : Value();
}

}  // namespace

GraphPtr match_quantized_layers(const Graph& graph) { return rewrite(graph, match_layer); }

}  // namespace rushlight
