#include "compiler/backends/plugin/partition_view.h"

#include <algorithm>

#include "compiler/backends/delegate/partition.h"
#include "compiler/quantize/weights.h"

namespace rushlight::plugin {
namespace {

using network::Kind;

std::string why_tensor_not_representable(const network::Tensor& tensor) {
  if (!is_static(tensor.type.shape)) return "its sizes vary, and a plug-in takes only fixed ones";
  if (product(tensor.type.shape) == 0) return "it has an empty tensor";
  if (tensor.scales != nullptr) {
    if (tensor.scales->shape()[1] > 1) return "its weight has more than one scale for each channel";
    if (std::ranges::min(elements_of<float>(*in_float32(tensor.scales))) < 0)
      return "its weight has a negative scale";
  }
  const DType dtype = tensor.type.dtype;
  const bool is_int8 = dtype == DType::kI8 && (tensor.qparams || tensor.scales != nullptr);
  return dtype == DType::kF32 || is_int8 ? "" : "it is in neither float32 nor int8";
}

}  // namespace

std::string why_not_representable(const network::FusedOp& fused) {
  const network::Op& op = fused.op;
  if (op.kind == Kind::kTransposedConv) return "a plug-in takes no transposed convolutions";
  if (op.quantizes_input) return "it quantizes its input on each call";
  if (fused.inputs.size() >= delegate::kMaxPartitionOperands)
    return "it has too many inputs for a partition";
  if (!is_static(op.starts)) return "where it starts varies";
  for (const network::Input& input : fused.inputs) {
    if (std::string reason = why_tensor_not_representable(input.tensor); !reason.empty())
      return reason;
  }
  return why_tensor_not_representable({fused.result.type(), fused.qparams});
}

PartitionView::PartitionView(const network::Network& network, bool with_weights) {
  std::vector<bool> is_weight(network.tensors.size());
  for (const network::Op& op : network.ops) {
    if (network::has_weight(op.kind)) is_weight[op.inputs[1]] = true;
  }
  for (const network::Tensor& tensor : network.tensors)
    values_.push_back(&keep(value_of(tensor, with_weights || !is_weight[values_.size()])));
  std::vector<const rushlight_layer*> layers;
  layers.reserve(network.ops.size());
  for (const network::Op& op : network.ops) layers.push_back(&keep(layer_of(op)));
  partition_ = {.size = sizeof(partition_),
                .layers = keep(std::move(layers)).data(),
                .layer_count = network.ops.size(),
                .inputs = values_at(network.inputs),
                .input_count = network.inputs.size(),
                .outputs = values_at(network.outputs),
                .output_count = network.outputs.size(),
                .value_count = values_.size()};
}

const rushlight_value* const* PartitionView::values_at(const std::vector<int>& indices) {
  std::vector<const rushlight_value*> values(indices.size());
  std::ranges::transform(indices, values.begin(), [&](int index) { return values_[index]; });
  return keep(std::move(values)).data();
}

rushlight_value PartitionView::value_of(const network::Tensor& tensor, bool with_data) {
  const bool is_constant = tensor.value != nullptr;
  std::vector<float> scales;
  if (tensor.qparams) scales = {tensor.qparams->scale};
  if (tensor.scales != nullptr) scales = elements_of<float>(*tensor.scales);
  return {.size = sizeof(rushlight_value),
          .id = static_cast<int32_t>(values_.size()),
          .dtype = static_cast<rushlight_dtype>(tensor.type.dtype),
          .rank = static_cast<int32_t>(tensor.type.shape.size()),
          .sizes = keep(values_of(tensor.type.shape)).data(),
          .is_constant = is_constant ? 1 : 0,
          .data = is_constant && with_data ? keep(to_row_major(tensor.value->read())).view.data
                                           : nullptr,
          .scales = keep(scales).data(),
          .scale_count = scales.size(),
          .zero_point = tensor.qparams ? static_cast<int32_t>(tensor.qparams->zero_point) : 0};
}

rushlight_layer PartitionView::layer_of(const network::Op& op) {
  rushlight_layer layer = {
      .size = sizeof(layer),
      .op = keep(name_of(op)).c_str(),
      .module = keep(op.source->module).c_str(),
      .inputs = values_at(op.inputs),
      .input_count = op.inputs.size(),
      .output = values_[op.output],
      .low = op.low,
      .high = op.high,
      .groups = op.groups,
      .counts_padding = op.counts_padding ? 1 : 0,
      .transposes_second = op.transposes_second ? 1 : 0,
      .dims = keep(std::vector<int64_t>(op.dims.begin(), op.dims.end())).data(),
      .dim_count = op.dims.size(),
      .starts = keep(values_of(op.starts)).data(),
      .fill = op.number};
  for (size_t axis = 0; axis < op.window.size(); ++axis) {
    layer.window[axis] = op.window[axis].value();
    layer.strides[axis] = op.params.strides[axis].value();
    layer.dilations[axis] = op.params.dilations[axis].value();
    layer.pads_before[axis] = op.params.pads_before[axis].value();
    layer.pads_after[axis] = op.params.pads_after[axis].value();
  }
  return layer;
}

}  // namespace rushlight::plugin
