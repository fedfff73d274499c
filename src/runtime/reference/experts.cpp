#include "runtime/reference/experts.h"

#include "format/panels.h"
#include "runtime/reference/kernels.h"

namespace rushlight::reference {
namespace {

Status row_by_row(const Op::Layer& op, Status (*run)(const Op::Layer& plain)) {
  for (int64_t row = 0; row < op.out.sizes[0]; ++row) {
    const int64_t expert = op.experts.as<int64_t>()[row * op.experts.strides[0]];
    if (expert < 0 || expert >= op.bias.sizes[0]) return index_error(expert, 0, op.bias.sizes[0]);
    RUSHLIGHT_TRY(run(ExpertLayer(op, {expert, row, 1, 0, op.out.sizes[1]}).operands()));
  }
  return {};
}

}  // namespace

ExpertLayer::ExpertLayer(const Op::Layer& grouped, const ExpertBlock& block)
    : layer_(cut(grouped, block)) {}

const TensorView& ExpertLayer::keep(const TensorView& whole, int64_t offset, int64_t rows) {
  TensorView& view = views_[count_++] = whole;
  view.data = whole.as<std::byte>() + offset * size_of(whole.dtype);
  view.sizes[0] = rows;
  return view;
}

Op::Layer ExpertLayer::cut(const Op::Layer& grouped, const ExpertBlock& block) {
  const auto rows_of = [&](const TensorView& x) -> const TensorView& {
    return x.rank == 0 ? x : keep(x, block.row * x.strides[0], block.rows);
  };
  const auto results_of = [&](const TensorView& x) {
    keep(x, block.row * x.strides[0] + block.column * x.strides[1], block.rows);
    views_[count_ - 1].sizes[1] = block.columns;
  };
  const int64_t channel = block.expert * grouped.out.sizes[1] + block.column;
  const auto channels_of = [&](const TensorView& x) -> const TensorView& {
    return x.rank == 0 ? x : keep(x, channel_offset(x, channel), block.columns);
  };
  results_of(grouped.out);
  for (const TensorView& input : grouped.epilogue.inputs) results_of(input);
  const Record rest = {.inputs = std::span(views_).subspan(1, count_ - 1),
                       .outputs = std::span(views_).first(1),
                       .integers = grouped.epilogue.sizes,
                       .expression = grouped.epilogue.terms};
  TensorView biases = grouped.bias;
  biases.rank = 1;
  biases.strides[0] = biases.strides[1];
  return {.read = rest,
          .is_conv = false,
          .arithmetic = grouped.arithmetic,
          .x = rows_of(grouped.x),
          .weight = channels_of(grouped.weight),
          .bias = keep(biases,
                       block.expert * grouped.bias.strides[0] + block.column * biases.strides[0],
                       block.columns),
          .scales = channels_of(grouped.scales),
          .weight_sums = channels_of(grouped.weight_sums),
          .x_scale = rows_of(grouped.x_scale),
          .x_zero = rows_of(grouped.x_zero),
          .group_size = grouped.group_size};
}

Status grouped_linear(const Op::GroupedLinear& op) {
  return row_by_row(op, [](const Op::Layer& plain) { return linear(Op::Linear(plain)); });
}

Status grouped_dequantizing_linear(const Op::GroupedDequantizingLinear& op) {
  return row_by_row(op, [](const Op::Layer& plain) {
    return dequantizing_linear(Op::DequantizingLinear(plain));
  });
}

Status grouped_integer_linear(const Op::GroupedIntegerLinear& op) {
  return row_by_row(
      op, [](const Op::Layer& plain) { return integer_linear(Op::IntegerLinear(plain)); });
}

}  // namespace rushlight::reference
