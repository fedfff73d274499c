#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "base/half.h"
#include "compiler/interchange/network/weights.h"
#include "compiler/interchange/pte/write/xnnpack.h"
#include "compiler/interchange/schemas/executorch.h"
#include "compiler/interchange/schemas/xnnpack.h"
#include "compiler/ir/rows.h"
#include "compiler/ops/views.h"
#include "compiler/quantize/weights.h"

namespace rushlight::pte {
namespace {

namespace xs = xnnpack_schema;
using flatbuffers::Offset;
using network::Kind;
using network::Op;
using Numbers = std::vector<uint32_t>;

Numbers bounds_of(const Shape& sizes) {
  Numbers bounds;
  for (const SymInt& size : sizes) bounds.push_back(static_cast<uint32_t>(size.range().max));
  return bounds;
}

ConstantPtr packed_nibbles(const ConstantPtr& values) {
  const int64_t width = values->shape()[1] / 2;
  return map_rows(
      values, DType::kU8, {values->shape()[0], width}, [=](int64_t, const void* from, void* to) {
        const auto* pairs = static_cast<const int8_t*>(from);
        for (int64_t i = 0; i < width; ++i) {
          static_cast<uint8_t*>(to)[i] = static_cast<uint8_t>(
              (pairs[2 * i] + xs::kNibbleZero) | (pairs[2 * i + 1] + xs::kNibbleZero) << 4);
        }
      });
}

// Each tensor has its position as its id. What XNNPACK needs besides gets the ids after those.
class BlobWriter {
 public:
  explicit BlobWriter(const network::Network& network)
      : network_(network), is_declared_(network.tensors.size()), next_id_(network.tensors.size()) {
    data_.push_back(xs::CreateDataPlace(out_));
  }

  XnnpackBlob run() && {
    const Numbers inputs(network_.inputs.begin(), network_.inputs.end());
    const Numbers outputs(network_.outputs.begin(), network_.outputs.end());
    uint32_t position = 0;
    for (const int input : network_.inputs) activation(input, position++, xs::kIsInput);
    for (const int output : network_.outputs) activation(output, position++, xs::kIsOutput);
    for (const Op& op : network_.ops) add(op);
    out_.Finish(xs::CreateNetworkDirect(out_, "0", &nodes_, &values_, position, &inputs, &outputs,
                                        nullptr, &data_),
                "XN01");

    constexpr uint32_t kPartAlignment = 16;
    executorch::BlobHeader header = {.magic = {'X', 'H', '0', '0'}};
    header.table_start = round_up<uint32_t>(sizeof(header), kPartAlignment);
    header.table_size = out_.GetSize();
    header.data_start = round_up<uint32_t>(header.table_start + header.table_size, kPartAlignment);
    blob_.bytes.resize(header.data_start);
    std::memcpy(blob_.bytes.data(), &header, sizeof(header));
    std::copy_n(out_.GetBufferPointer(), out_.GetSize(), &blob_.bytes[header.table_start]);
    const auto& places = *xs::GetNetwork(&blob_.bytes[header.table_start])->data();
    for (uint32_t i = 1; i < places.size(); ++i)
      blob_.name_places.push_back(places[i]->name()->Data() - blob_.bytes.data());
    return std::move(blob_);
  }

 private:
  uint32_t store(const ConstantPtr& value) {
    blob_.weights.push_back(value);
    data_.push_back(xs::CreateDataPlaceDirect(out_, UINT64_MAX, value->byte_count(),
                                              std::string(kNameLength, '0').c_str()));
    return data_.size() - 1;
  }

  struct Declaration {
    xs::Element element = xs::Element::Float32;
    Numbers sizes;
    uint32_t data = 0;
    xs::QuantParams kind = xs::QuantParams::NONE;
    Offset<void> qparams;
    uint32_t argument = xs::kNone;
    uint32_t role = 0;
  };

  uint32_t declare(uint32_t id, const Declaration& d) {
    const auto tensor = xs::CreateTensorDirect(out_, d.element, d.sizes.size(), &d.sizes, d.data,
                                               d.argument, d.role, id);
    values_.push_back(
        d.kind == xs::QuantParams::NONE
            ? xs::CreateValue(out_, xs::AnyTensor::Tensor, tensor.Union())
            : xs::CreateValue(out_, xs::AnyTensor::QuantizedTensor,
                              xs::CreateQuantizedTensor(out_, tensor, d.kind, d.qparams).Union()));
    return id;
  }

  bool is_new(int index) {
    const bool was_declared = is_declared_[index];
    is_declared_[index] = true;
    return !was_declared;
  }

  uint32_t activation(int index, uint32_t argument = xs::kNone, uint32_t role = 0) {
    if (!is_new(index)) return index;
    const network::Tensor& tensor = network_.tensors[index];
    Declaration d = {.sizes = bounds_of(tensor.type.shape), .argument = argument, .role = role};
    if (tensor.qparams) {
      d.element = xs::Element::Int8;
      d.kind = xs::QuantParams::PerTensor;
      d.qparams = xs::CreatePerTensor(out_, tensor.qparams->scale,
                                      static_cast<int>(tensor.qparams->zero_point))
                      .Union();
    }
    return declare(index, d);
  }

  void scale_by_channel(Declaration& d, const ConstantPtr& scales, int dim) {
    const std::vector<float> inline_scales;  // Its runtime expects the field.
    d.kind = xs::QuantParams::PerChannel;
    d.qparams =
        xs::CreatePerChannelDirect(out_, &inline_scales, dim, store(scales), scales->shape()[0])
            .Union();
  }

  uint32_t weight(const Op& layer) {
    const int index = layer.inputs[1];
    if (!is_new(index)) return index;
    const network::Tensor& tensor = network_.tensors[index];
    ConstantPtr value = network::stored_filter(layer, tensor.value);
    Declaration d = {.sizes = {value->shape().begin(), value->shape().end()}};
    if (tensor.scales == nullptr) {
      value = in_float32(value);
    } else if (tensor.scales->shape()[1] == 1) {
      d.element = xs::Element::ChannelInt8;
      scale_by_channel(d, tensor.scales, network::is_depthwise(layer, *tensor.value) ? 3 : 0);
    } else {
      const std::vector<float> scales = elements_of<float>(*tensor.scales);
      std::vector<uint16_t> halves(scales.size());
      std::ranges::transform(scales, halves.begin(), float_to_bf16);
      const std::vector<float> inline_scales;
      d.element = xs::Element::GroupInt4;
      d.kind = xs::QuantParams::PerGroup;
      d.qparams = xs::CreatePerGroupDirect(
                      out_, &inline_scales, 0, static_cast<int>(tensor.group_size),
                      store(vector_constant<uint16_t>(DType::kBF16, halves)), halves.size())
                      .Union();
      value = packed_nibbles(value);
    }
    d.data = store(value);
    return declare(index, d);
  }

  uint32_t bias(const Op& layer) {
    const ConstantPtr& value = network_.tensors[layer.inputs[2]].value;
    Declaration d = {.sizes = {static_cast<uint32_t>(value->shape()[0])}, .data = store(value)};
    if (value->dtype() == DType::kI32) {
      std::vector<float> scales = elements_of<float>(*network_.tensors[layer.inputs[1]].scales);
      for (float& scale : scales) scale *= network_.tensors[layer.inputs[0]].qparams->scale;
      d.element = xs::Element::ChannelInt32;
      scale_by_channel(d, vector_constant<float>(DType::kF32, scales), 0);
    }
    return declare(layer.inputs[2], d);
  }

  uint32_t layer_input(const Op& layer) {
    const uint32_t x = activation(layer.inputs[0]);
    if (!layer.quantizes_input) return x;
    const int shared_dims = layer.kind == Kind::kLinear ? 1 : 3;
    const auto [entry, is_first] = quantized_.try_emplace({x, shared_dims}, next_id_);
    if (!is_first) return entry->second;
    declare(next_id_++, {.element = xs::Element::DynamicInt8,
                         .sizes = bounds_of(network_.tensors[x].type.shape),
                         .kind = xs::QuantParams::PerCall,
                         .qparams = xs::CreatePerCall(out_, shared_dims).Union()});
    add_node({}, xs::Kind::Convert, xs::CreateUnary(out_, x, entry->second));
    return entry->second;
  }

  template <class T>
  void add_node(const Op& op, xs::Kind kind, Offset<T> table) {
    const auto bounds =
        op.is_clamped() ? xs::CreateBounds(out_, op.low, op.high) : Offset<xs::Bounds>();
    nodes_.push_back(xs::CreateNode(out_, kind, table.Union(), 0, bounds));
  }

  void add_layer(const Op& op, uint32_t result) {
    const uint32_t x = layer_input(op);
    const uint32_t w = weight(op);
    const uint32_t b = bias(op);
    if (op.kind == Kind::kLinear)
      return add_node(op, xs::Kind::Linear, xs::CreateLinear(out_, x, w, b, result));
    const Constant& filter = *network_.tensors[w].value;
    const auto& [strides, dilations, before, after] = op.params;
    const auto at = [](const SymInt& amount) {
      return static_cast<uint32_t>(max(amount, 0).value());
    };
    const xs::Kind kind = op.kind == Kind::kTransposedConv    ? xs::Kind::TransposedConv
                          : network::is_depthwise(op, filter) ? xs::Kind::DepthwiseConv
                                                              : xs::Kind::Conv;
    add_node(op, kind,
             xs::CreateConv(out_, at(before[0]), at(after[1]), at(after[0]), at(before[1]),
                            at(op.window[0]), at(op.window[1]), at(strides[0]), at(strides[1]),
                            at(dilations[0]), at(dilations[1]), filter.shape()[1],
                            filter.shape()[0] / op.groups, op.groups, at(-after[0]), at(-after[1]),
                            x, w, b, result));
  }

  void add_pool(const Op& op, uint32_t x, uint32_t result) {
    const Numbers n =
        bounds_of(joined(joined(op.params.pads_before, op.params.pads_after),
                         joined(joined(op.window, op.params.strides), op.params.dilations)));
    add_node(op, op.kind == Kind::kMaxPool ? xs::Kind::MaxPool : xs::Kind::AveragePool,
             xs::CreatePool(out_, n[0], n[3], n[2], n[1], n[4], n[5], n[6], n[7], n[8], n[9], x,
                            result));
  }

  void add_data_movement(const Op& op, Numbers in, uint32_t result) {
    const Numbers starts = bounds_of(op.starts);
    Numbers sizes = bounds_of(op.sizes);
    if (op.kind == Kind::kSlice)
      return add_node(op, xs::Kind::Slice,
                      xs::CreateSliceDirect(out_, sizes.size(), &starts, &sizes, in[0], result));
    if (op.kind == Kind::kPad)
      return add_node(
          op, xs::Kind::Pad,
          xs::CreatePadDirect(out_, &starts, &sizes, static_cast<float>(op.number), in[0], result));
    if (op.kind == Kind::kConcat) {
      constexpr std::array kKinds = {xs::Kind::Concat2, xs::Kind::Concat3, xs::Kind::Concat4,
                                     xs::Kind::Concat5};
      const xs::Kind kind = kKinds.at(in.size() - 2);
      in.resize(kKinds.size() + 1, xs::kNone);
      return add_node(
          op, kind,
          xs::CreateConcat(out_, op.dims[0], in[0], in[1], in[2], in[3], result, 0, in[4]));
    }
    for (size_t dim = 0; dim < sizes.size(); ++dim)
      sizes[dim] = op.sizes[dim].is_constant() ? sizes[dim] : 0;
    const Numbers list =
        op.kind == Kind::kReshape ? sizes : Numbers(op.dims.begin(), op.dims.end());
    add_node(op, op.kind == Kind::kReshape ? xs::Kind::Reshape : xs::Kind::Transpose,
             xs::CreateWithListDirect(out_, list.size(), &list, in[0], result));
  }

  void add(const Op& op) {
    const uint32_t result = activation(op.output);
    if (network::has_weight(op.kind)) return add_layer(op, result);
    Numbers in;
    for (const int input : op.inputs) in.push_back(activation(input));
    if (network::is_data_movement(op.kind)) return add_data_movement(op, in, result);
    if (op.kind == Kind::kMaxPool || op.kind == Kind::kAveragePool)
      return add_pool(op, in[0], result);
    xs::Kind kind = op.is_clamped() ? xs::Kind::Clamp : xs::Kind::Convert;
    if (op.kind == Kind::kMatmul) kind = xs::Kind::Matmul;
    if (op.kind == Kind::kSoftmax) kind = xs::Kind::Softmax;
    if (op.kind == Kind::kMean) kind = xs::Kind::GlobalAverage;
    if (op.kind == Kind::kElementwise)
      kind = std::ranges::find(xs::kFunctions, op.function, &std::pair<xs::Kind, ScalarOp>::second)
                 ->first;
    if (in.size() == 1)
      return add_node(
          op, kind,
          xs::CreateUnary(out_, in[0], result, op.kind == Kind::kMean ? xs::kKeepsDims : 0));
    add_node(op, kind,
             xs::CreateBinary(out_, in[0], in[1], result,
                              op.transposes_second ? xs::kTransposesSecond : 0));
  }

  const network::Network& network_;
  flatbuffers::FlatBufferBuilder out_;
  XnnpackBlob blob_;
  std::vector<bool> is_declared_;
  uint32_t next_id_;
  std::map<std::pair<uint32_t, int>, uint32_t> quantized_;
  std::vector<Offset<xs::Node>> nodes_;
  std::vector<Offset<xs::Value>> values_;
  std::vector<Offset<xs::DataPlace>> data_;
};

}  // namespace

XnnpackBlob xnnpack_blob(const network::Network& network) { return BlobWriter(network).run(); }

}  // namespace rushlight::pte
