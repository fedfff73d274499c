#include "compiler/interchange/pte/read/xnnpack_tensors.h"

#include "compiler/ir/rows.h"

namespace rushlight::pte {
namespace {

using xnnpack_schema::Element;

DType stored_dtype(Element element) {
  switch (element) {
    case Element::Float32:
    case Element::DynamicInt8: return DType::kF32;
    case Element::Float16: return DType::kF16;
    case Element::BFloat16: return DType::kBF16;
    case Element::Int8:
    case Element::ChannelInt8:
    case Element::ChannelInt4:
    case Element::GroupInt4: return DType::kI8;
    case Element::Int32:
    case Element::QuantizedInt32:
    case Element::ChannelInt32: return DType::kI32;
    default:
      fail("XNNPACK's type {} ({}) is not supported", static_cast<int>(element),
           xnnpack_schema::EnumNameElement(element));
  }
}

bool has_nibbles(Element element) {
  return element == Element::ChannelInt4 || element == Element::GroupInt4;
}

}  // namespace

XnnpackTensors::XnnpackTensors(const Container& container, const Blob& blob,
                               const xnnpack_schema::Network& root, network::Network& network)
    : container_(container), blob_(blob), root_(root), network_(network) {
  for (const xnnpack_schema::Value* value : tables_in(root.values())) {
    const auto* quantized = value->tensor_as_QuantizedTensor();
    const auto& tensor =
        need(quantized != nullptr ? quantized->tensor() : value->tensor_as_Tensor(), "a tensor");
    entries_.emplace(tensor.id(), Entry{&tensor, quantized});
  }
}

const XnnpackTensors::Entry& XnnpackTensors::entry(uint32_t id) const {
  const auto found = entries_.find(id);
  if (found == entries_.end()) fail_damaged(fmt::format("there is no tensor {}", id));
  return found->second;
}

bool XnnpackTensors::is_dynamic(uint32_t id) const {
  return record(id).element() == Element::DynamicInt8 || record(id).read_as() == Element::Int8;
}

SharedBytes XnnpackTensors::data_at(uint32_t index) const {
  if (length_of(root_.data()) > 0)
    return container_.data_at(blob_, *item_at(root_.data(), index, "a weight"));
  return Container::inside(blob_.table, item_at(root_.inline_data(), index, "a weight")->data());
}

int XnnpackTensors::activation(uint32_t id) {
  if (const auto found = made_.find(id); found != made_.end()) return found->second;
  const auto [record, quantized] = entry(id);
  network::Tensor tensor = {{stored_dtype(record->element())}};
  if (tensor.type.dtype == DType::kI8) {
    const auto* qparams = quantized != nullptr ? quantized->qparams_as_PerTensor() : nullptr;
    if (qparams == nullptr || !(qparams->scale() > 0) || qparams->zero_point() < INT8_MIN ||
        qparams->zero_point() > INT8_MAX) {
      fail_damaged("an int8 activation does not have one valid scale and zero point");
    }
    tensor.qparams = {qparams->scale(), static_cast<float>(qparams->zero_point())};
  }
  if (record->data() != 0) {
    tensor.value = constant_in(data_at(record->data()), tensor.type.dtype,
                               numbers_in<int64_t>(record->sizes()));
  }
  return made_[id] = network_.add(std::move(tensor));
}

ConstantPtr XnnpackTensors::stored_scales(const auto& qparams, DType dtype,
                                          std::vector<int64_t> shape) const {
  if (qparams.data() != 0) return constant_in(data_at(qparams.data()), dtype, shape);
  const std::vector<float> scales = numbers_in<float>(qparams.scales());
  if (std::ssize(scales) != shape[0] * shape[1]) fail_damaged("a weight has too few scales");
  return reshaped(vector_constant<float>(DType::kF32, scales), shape);
}

void XnnpackTensors::add_scales(const Entry& source, network::Tensor& weight) const {
  const auto& quantized = need(source.quantized, "an int8 weight's scale");
  const int64_t rows = weight.value->shape()[0];
  const int64_t width = weight.group_size = row_width(*weight.value);
  if (const auto* groups = quantized.qparams_as_PerGroup()) {
    weight.group_size = groups->group_size();
    if (weight.group_size < 1 || width % weight.group_size != 0)
      fail_damaged("a weight's groups do not divide its rows");
    weight.scales = stored_scales(*groups, DType::kBF16, {rows, width / weight.group_size});
  } else if (const auto* channels = quantized.qparams_as_PerChannel()) {
    weight.scales = stored_scales(*channels, DType::kF32, {rows, 1});
  } else {
    const auto& qparams = need(quantized.qparams_as_PerTensor(), "an int8 weight's scale");
    if (qparams.zero_point() != 0) fail_damaged("a weight has a zero point");
    const std::vector<float> scales(rows, qparams.scale());
    weight.scales =
        reshaped(vector_constant<float>(DType::kF32, scales), std::array{rows, int64_t{1}});
  }
}

int XnnpackTensors::weight(uint32_t id, const Dims& order) {
  const Entry& source = entry(id);
  const xnnpack_schema::Tensor& record = *source.tensor;
  const auto sizes = numbers_in<int64_t>(record.sizes());
  if (sizes.size() != order.size()) fail_damaged("a weight has the wrong rank");
  if (record.data() == 0) {
    const int given = activation(id);
    const int result = network_.add(network_.tensors[given]);
    network_.ops.push_back(
        {.kind = network::Kind::kTranspose, .inputs = {given}, .output = result, .dims = order});
    return result;
  }
  network::Tensor tensor = {{stored_dtype(record.element())}};
  const SharedBytes bytes = data_at(record.data());
  if (checked_byte_count(tensor.type.dtype, sizes) == 0) fail_damaged("a weight is empty");
  if (has_nibbles(record.element())) {
    if (order != Dims{0, 1}) fail("4-bit weights are supported only as [outputs, inputs]");
    const std::array packed = {sizes[0], (sizes[1] + 1) / 2};
    tensor.value = unpacked_nibbles(constant_in(bytes, DType::kU8, packed), sizes[1], false);
  } else {
    tensor.value = permuted_constant(constant_in(bytes, tensor.type.dtype, sizes), order);
  }
  if (tensor.type.dtype == DType::kI8) add_scales(source, tensor);
  return network_.add(std::move(tensor));
}

void XnnpackTensors::finish(XnnpackNetwork& result) {
  for (const auto& [id, source] : entries_) {
    const uint32_t role = source.tensor->role();
    if ((role & xnnpack_schema::kIsInput) != 0) {
      network_.inputs.push_back(activation(id));
      result.input_positions.push_back(source.tensor->argument());
    } else if ((role & xnnpack_schema::kIsOutput) != 0) {
      network_.outputs.push_back(activation(id));
      result.output_positions.push_back(source.tensor->argument());
    }
  }
}

}  // namespace rushlight::pte
