#include <algorithm>
#include <map>

#include "compiler/interchange/network/weights.h"
#include "compiler/interchange/tflite/tflite.h"
#include "compiler/ops/views.h"
#include "support/error.h"

namespace rushlight::tflite {
namespace {

namespace ts = tflite_schema;
using flatbuffers::Offset;
using network::Kind;
using network::Op;
using Numbers = std::vector<int>;

Numbers numbers_of(const Shape& sizes) {
  const std::vector<int64_t> values = values_of(sizes);
  return {values.begin(), values.end()};
}

class ModelWriter {
 public:
  ModelWriter(const network::Network& network, const std::vector<std::string>& names)
      : network_(network), names_(names), buffers_{ts::CreateBuffer(out_)} {}

  std::vector<uint8_t> run() && {
    Numbers inputs;
    for (const int input : network_.inputs) inputs.push_back(activation(input));
    for (const Op& op : network_.ops) {
      module_ = op.source != nullptr ? op.source->module : "";
      add(op);
    }
    Numbers outputs;
    for (const int output : network_.outputs) outputs.push_back(activation(output));
    const std::vector graphs = {
        ts::CreateGraphDirect(out_, &tensors_, &inputs, &outputs, &operators_, "main")};
    ts::FinishModelBuffer(out_,
                          ts::CreateModelDirect(out_, 3, &codes_, &graphs, "Rushlight", &buffers_));
    return {out_.GetBufferPointer(), out_.GetBufferPointer() + out_.GetSize()};
  }

 private:
  struct Declaration {
    DType dtype;
    Numbers sizes;
    std::string name;
    ConstantPtr value;
    std::vector<float> scales;
    int64_t zero_point = 0;
    int scaled_dim = 0;
  };

  uint32_t store(const Constant& value) {
    if (value.byte_count() > INT32_MAX / 2 - int64_t{out_.GetSize()} / 2)
      fail("a TFLite model must be under 2 GiB");
    const SharedTensor dense = to_row_major(value.read());
    out_.ForceVectorAlignment(value.byte_count(), 1, 16);
    buffers_.push_back(
        ts::CreateBuffer(out_, out_.CreateVector(dense.view.as<uint8_t>(), value.byte_count())));
    return buffers_.size() - 1;
  }

  int declare(const Declaration& d) {
    const uint32_t buffer = d.value != nullptr ? store(*d.value) : 0;
    const std::vector<int64_t> zero_points(d.scales.size(), d.zero_point);
    const auto qparams = d.scales.empty()
                             ? Offset<ts::QuantParams>()
                             : ts::CreateQuantParamsDirect(out_, nullptr, nullptr, &d.scales,
                                                           &zero_points, d.scaled_dim);
    const std::string name =
        d.name.empty() ? fmt::format("{}/{}", module_, tensors_.size()) : d.name;
    tensors_.push_back(ts::CreateTensorDirect(
        out_, &d.sizes, d.dtype == DType::kI8 ? ts::Element::Int8 : ts::Element::Int32, buffer,
        name.c_str(), qparams));
    return static_cast<int>(tensors_.size()) - 1;
  }

  int with_qparams(const Shape& shape, const Affine& qparams, std::string name = "",
                   ConstantPtr value = nullptr) {
    return declare({DType::kI8,
                    numbers_of(shape),
                    std::move(name),
                    std::move(value),
                    {qparams.scale},
                    static_cast<int64_t>(qparams.zero_point)});
  }

  int activation(int index) {
    if (const auto found = declared_.find(index); found != declared_.end()) return found->second;
    const network::Tensor& tensor = network_.tensors[index];
    return declared_[index] =
               with_qparams(tensor.type.shape, tensor.qparams.value(), names_[index], tensor.value);
  }

  int integers(const Numbers& values, Numbers sizes = {}) {
    if (sizes.empty()) sizes = {static_cast<int>(values.size())};
    return declare({DType::kI32, std::move(sizes), "", vector_constant<int>(DType::kI32, values)});
  }

  template <class T = void>
  void emit(Builtin builtin, const Numbers& inputs, int output, Offset<T> options = {}) {
    const auto [entry, is_new] = code_places_.try_emplace(builtin.code, codes_.size());
    if (is_new) {
      codes_.push_back(ts::CreateOperatorCode(out_, static_cast<int8_t>(builtin.code), 0,
                                              builtin.version, builtin.code));
    }
    const Numbers outputs = {output};
    operators_.push_back(ts::CreateOperatorDirect(
        out_, entry->second, &inputs, &outputs, ts::OptionsTraits<T>::enum_value, options.Union()));
  }

  void emit_padding(int x, const Shape& before, const Shape& after, float fill,
                    const Affine& qparams, int result) {
    Shape amounts;
    for (size_t dim = 0; dim < before.size(); ++dim)
      amounts = joined(amounts, {before[dim], after[dim]});
    Numbers inputs = {x, integers(numbers_of(amounts), {static_cast<int>(before.size()), 2})};
    const int8_t filler = quantized(fill, 1 / qparams.scale, qparams.zero_point);
    if (filler == qparams.zero_point) return emit({ts::Code::Pad, 2}, inputs, result);
    inputs.push_back(
        with_qparams({}, qparams, "", scalar_constant(DType::kI8, Scalar::of_integer(filler))));
    emit({ts::Code::PadWithValue, 2}, inputs, result);
  }

  // Pads the image with an operator of its own, unless the window's own padding will do.
  std::pair<int, ts::Padding> padded_image(const Op& op) {
    constexpr int64_t kMaxStrideWithSame = 3;  // An Ethos-U's.
    const int x = activation(op.inputs[0]);
    const network::Tensor& image = network_.tensors[op.inputs[0]];
    if (!has_padding(op)) return {x, ts::Padding::Valid};
    const bool is_narrow = std::ranges::max(values_of(op.params.strides)) <= kMaxStrideWithSame;
    if (op.kind == Kind::kAveragePool
            ? !op.counts_padding
            : is_narrow && is_same_padding(op, part_of(image.type.shape, 1, 3)))
      return {x, ts::Padding::Same};
    const Shape before = joined(joined({0}, op.params.pads_before), {0});
    const Shape after = joined(joined({0}, op.params.pads_after), {0});
    Shape shape = image.type.shape;
    for (const int dim : {1, 2}) shape[dim] = shape[dim] + before[dim] + after[dim];
    const int padded = with_qparams(shape, *image.qparams);
    emit_padding(x, before, after, op.kind == Kind::kMaxPool ? -INFINITY : 0, *image.qparams,
                 padded);
    return {padded, ts::Padding::Valid};
  }

  Numbers weight_and_bias(const Op& op) {
    const network::Tensor& weight = network_.tensors[op.inputs[1]];
    std::vector<float> scales = elements_of<float>(*weight.scales);
    if (op.kind == Kind::kLinear && std::ranges::count(scales, scales[0]) == std::ssize(scales))
      scales.resize(1);
    if (!declared_.contains(op.inputs[1])) {
      const ConstantPtr filter = network::stored_filter(op, weight.value);
      declared_[op.inputs[1]] = declare({DType::kI8,
                                         {filter->shape().begin(), filter->shape().end()},
                                         "",
                                         filter,
                                         scales,
                                         0,
                                         network::is_depthwise(op, *weight.value) ? 3 : 0});
    }
    for (float& scale : scales) scale *= network_.tensors[op.inputs[0]].qparams->scale;
    const network::Tensor& bias = network_.tensors[op.inputs[2]];
    return {declared_[op.inputs[1]],
            declare({DType::kI32, numbers_of(bias.type.shape), "", bias.value, scales})};
  }

  void add_window(const Op& op, ts::Activation clamp) {
    const auto [x, padding] = padded_image(op);
    const Numbers stride = numbers_of(op.params.strides);
    const Numbers dilation = numbers_of(op.params.dilations);
    const int result = activation(op.output);
    if (op.kind != Kind::kConv) {
      const Numbers window = numbers_of(op.window);
      return emit(*builtin_for(op), {x}, result,
                  ts::CreatePoolOptions(out_, padding, stride[1], stride[0], window[1], window[0]));
    }
    const Numbers weights = weight_and_bias(op);
    const Numbers inputs = {x, weights[0], weights[1]};
    const Constant& filter = *network_.tensors[op.inputs[1]].value;
    if (!network::is_depthwise(op, filter)) {
      return emit(*builtin_for(op), inputs, result,
                  ts::CreateConvOptions(out_, padding, stride[1], stride[0], clamp, dilation[1],
                                        dilation[0]));
    }
    emit({ts::Code::DepthwiseConv, 3}, inputs, result,
         ts::CreateDepthwiseConvOptions(out_, padding, stride[1], stride[0],
                                        static_cast<int>(filter.shape()[0] / op.groups), clamp,
                                        dilation[1], dilation[0]));
  }

  void add(const Op& op) {
    using enum ts::Code;
    const Affine& qparams = *network_.tensors[op.output].qparams;
    const ts::Activation clamp = activation_for(op, qparams).value();
    if (!op.window.empty()) return add_window(op, clamp);
    Numbers in;
    for (const int input :
         std::span(op.inputs).first(op.kind == Kind::kLinear ? 1 : op.inputs.size()))
      in.push_back(activation(input));
    const int result = activation(op.output);
    const Builtin builtin = builtin_for(op).value();
    const Numbers sizes = numbers_of(op.sizes);
    switch (builtin.code) {
      case Linear:
        for (const int operand : weight_and_bias(op)) in.push_back(operand);
        return emit(builtin, in, result, ts::CreateLinearOptions(out_, clamp, 0, true));
      case Add: return emit(builtin, in, result, ts::CreateAddOptions(out_, clamp));
      case Sub: return emit(builtin, in, result, ts::CreateSubOptions(out_, clamp));
      case Mul: return emit(builtin, in, result, ts::CreateMulOptions(out_, clamp));
      case Softmax: return emit(builtin, in, result, ts::CreateSoftmaxOptions(out_, 1));
      case Concat: return emit(builtin, in, result, ts::CreateConcatOptions(out_, op.dims[0]));
      case Mean:
        in.push_back(integers(op.dims));
        return emit(builtin, in, result, ts::CreateMeanOptions(out_, true));
      case Reshape:
        in.push_back(integers(sizes));
        return emit(builtin, in, result, ts::CreateReshapeOptions(out_, out_.CreateVector(sizes)));
      case Transpose: return emit(builtin, {in[0], integers(op.dims)}, result);
      case Slice:
        return emit(builtin, {in[0], integers(numbers_of(op.starts)), integers(sizes)}, result);
      case Pad:
        return emit_padding(in[0], op.starts, op.sizes, static_cast<float>(op.number), qparams,
                            result);
      case Quantize: {
        constexpr std::array kClamps = {Quantize, Relu, ReluWithinOne, Relu6};
        const ts::Code code = kClamps[static_cast<size_t>(clamp)];
        return emit({code, code == ReluWithinOne ? 1 : 2}, in, result);
      }
      default: return emit(builtin, in, result);
    }
  }

  const network::Network& network_;
  const std::vector<std::string>& names_;
  flatbuffers::FlatBufferBuilder out_;
  std::string module_;
  std::map<int, int> declared_;
  std::map<ts::Code, uint32_t> code_places_;
  std::vector<Offset<ts::Buffer>> buffers_;
  std::vector<Offset<ts::Tensor>> tensors_;
  std::vector<Offset<ts::OperatorCode>> codes_;
  std::vector<Offset<ts::Operator>> operators_;
};

}  // namespace

std::vector<std::string> tensor_names(const network::Network& network) {
  std::vector<std::string> names(network.tensors.size());
  for (const Op& op : network.ops) names[op.output] = op.source != nullptr ? op.source->module : "";
  for (size_t i = 0; i < names.size(); ++i) names[i] += fmt::format("#{}", i);
  return names;
}

std::vector<uint8_t> serialize(const network::Network& network,
                               const std::vector<std::string>& names) {
  return ModelWriter(network, names).run();
}

}  // namespace rushlight::tflite
