// A plug-in that hands float32 partitions to OpenVINO. A payload is OpenVINO's IR: the length of
// its XML, the XML, and then the weights.
#include <cmath>
#include <cstdlib>
#include <map>
#include <span>
#include <sstream>
#include <string>

#include <openvino/opsets/opset13.hpp>
#include <openvino/pass/serialize.hpp>
#include <openvino/runtime/core.hpp>
#include <rushlight/plugin.h>

namespace {

namespace ops = ov::opset13;
using Layer = rushlight_layer;
using Value = ov::Output<ov::Node>;
using Values = ov::OutputVector;
using Integers = std::vector<int64_t>;

template <class Op, class... Arguments>
Value make(const Arguments&... arguments) {
  return std::make_shared<Op>(arguments...);
}

Value integers(const Integers& all) {
  return ops::Constant::create(ov::element::i64, {all.size()}, all);
}
Value number(double x) { return ops::Constant::create(ov::element::f32, {}, {x}); }
Integers sizes_of(const rushlight_value& x) { return {x.sizes, x.sizes + x.rank}; }
ov::Shape shape_of(const auto& x) { return {x.sizes, x.sizes + x.rank}; }

template <class Vector>
Vector pair(const int64_t (&both)[2]) {
  return Vector(both, both + 2);
}

// Rushlight shows images with their channels last, and OpenVINO's operators have them first. It
// cancels the transpositions between two layers.
Value channels_first(const Value& x) { return make<ops::Transpose>(x, integers({0, 3, 1, 2})); }
Value channels_last(const Value& x) { return make<ops::Transpose>(x, integers({0, 2, 3, 1})); }

Value conv(const Layer& layer, const Values& in) {
  const auto with = [&]<class Op>(const Value& weight) {
    return make<Op>(channels_first(in[0]), weight, pair<ov::Strides>(layer.strides),
                    pair<ov::CoordinateDiff>(layer.pads_before),
                    pair<ov::CoordinateDiff>(layer.pads_after), pair<ov::Strides>(layer.dilations));
  };
  Integers grouped = sizes_of(*layer.inputs[1]);
  grouped[0] /= layer.groups;
  grouped.insert(grouped.begin(), layer.groups);
  const Value sums = layer.groups == 1 ? with.operator()<ops::Convolution>(in[1])
                                       : with.operator()<ops::GroupConvolution>(
                                             make<ops::Reshape>(in[1], integers(grouped), false));
  return channels_last(
      make<ops::Add>(sums, make<ops::Reshape>(in[2], integers({1, -1, 1, 1}), false)));
}

Value linear(const Layer& /*layer*/, const Values& in) {
  return make<ops::Add>(make<ops::MatMul>(in[0], in[1], false, true), in[2]);
}

Value matmul(const Layer& layer, const Values& in) {
  return make<ops::MatMul>(in[0], in[1], false, layer.transposes_second != 0);
}

Value max_pool(const Layer& layer, const Values& in) {
  const auto pool = std::make_shared<ops::MaxPool>(
      channels_first(in[0]), pair<ov::Strides>(layer.strides), pair<ov::Strides>(layer.dilations),
      pair<ov::Shape>(layer.pads_before), pair<ov::Shape>(layer.pads_after),
      pair<ov::Shape>(layer.window));
  return channels_last(pool->output(0));
}

Value average_pool(const Layer& layer, const Values& in) {
  return channels_last(make<ops::AvgPool>(
      channels_first(in[0]), pair<ov::Strides>(layer.strides), pair<ov::Shape>(layer.pads_before),
      pair<ov::Shape>(layer.pads_after), pair<ov::Shape>(layer.window), layer.counts_padding == 0));
}

Value softmax(const Layer& /*layer*/, const Values& in) { return make<ops::Softmax>(in[0], -1); }

Value transpose(const Layer& layer, const Values& in) {
  return make<ops::Transpose>(in[0], integers({layer.dims, layer.dims + layer.dim_count}));
}

Value reshape(const Layer& layer, const Values& in) {
  return make<ops::Reshape>(in[0], integers(sizes_of(*layer.output)), false);
}

Value slice(const Layer& layer, const Values& in) {
  const Integers starts(layer.starts, layer.starts + layer.output->rank);
  Integers ends = sizes_of(*layer.output);
  for (size_t i = 0; i < ends.size(); ++i) ends[i] += starts[i];
  return make<ops::Slice>(in[0], integers(starts), integers(ends),
                          integers(Integers(ends.size(), 1)));
}

Value pad(const Layer& layer, const Values& in) {
  const Integers before(layer.starts, layer.starts + layer.output->rank);
  Integers after = sizes_of(*layer.output);
  for (size_t i = 0; i < after.size(); ++i) after[i] -= before[i] + layer.inputs[0]->sizes[i];
  return make<ops::Pad>(in[0], integers(before), integers(after), number(layer.fill),
                        ov::op::PadMode::CONSTANT);
}

Value concat(const Layer& layer, const Values& in) { return make<ops::Concat>(in, layer.dims[0]); }
Value same(const Layer& /*layer*/, const Values& in) { return in[0]; }

template <class Op>
Value unary(const Layer& /*layer*/, const Values& in) {
  return make<Op>(in[0]);
}

template <class Op>
Value binary(const Layer& /*layer*/, const Values& in) {
  return make<Op>(in[0], in[1]);
}

// "mean" is left out, to show a part on the CPU between two partitions of a classifier.
const std::map<std::string_view, Value (*)(const Layer&, const Values&)> kTranslations = {
    {"conv", conv},
    {"linear", linear},
    {"matmul", matmul},
    {"max pool", max_pool},
    {"average pool", average_pool},
    {"softmax", softmax},
    {"transpose", transpose},
    {"reshape", reshape},
    {"slice", slice},
    {"pad", pad},
    {"concat", concat},
    {"clamp", same},
    {"add", binary<ops::Add>},
    {"sub", binary<ops::Subtract>},
    {"mul", binary<ops::Multiply>},
    {"sigmoid", unary<ops::Sigmoid>},
    {"tanh", unary<ops::Tanh>},
    {"hardswish", unary<ops::HSwish>}};

Value clamped(const Layer& layer, const Value& x) {
  if (std::isinf(layer.low) && std::isinf(layer.high)) return x;
  if (layer.low == 0 && std::isinf(layer.high)) return make<ops::Relu>(x);
  if (std::isinf(layer.high)) return make<ops::Maximum>(x, number(layer.low));
  if (std::isinf(layer.low)) return make<ops::Minimum>(x, number(layer.high));
  return make<ops::Clamp>(x, layer.low, layer.high);
}

std::shared_ptr<ov::Model> translate(const rushlight_partition& partition) {
  Values values(partition.value_count);
  ov::ParameterVector inputs;
  for (const rushlight_value* x : std::span(partition.inputs, partition.input_count)) {
    values[x->id] =
        inputs.emplace_back(std::make_shared<ops::Parameter>(ov::element::f32, shape_of(*x)));
  }
  for (const Layer* layer : std::span(partition.layers, partition.layer_count)) {
    Values in;
    for (const rushlight_value* x : std::span(layer->inputs, layer->input_count)) {
      in.push_back(x->is_constant ? make<ops::Constant>(ov::element::f32, shape_of(*x), x->data)
                                  : values[x->id]);
    }
    values[layer->output->id] = clamped(*layer, kTranslations.at(layer->op)(*layer, in));
  }
  Values outputs;
  for (const rushlight_value* x : std::span(partition.outputs, partition.output_count))
    outputs.push_back(values[x->id]);
  return std::make_shared<ov::Model>(outputs, inputs);
}

// An exception must not cross the C interface.
const char* guarded(const auto& work) {
  thread_local std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

const char* claim(const rushlight_layer* layer) {
  if (!kTranslations.contains(layer->op)) return "the example does not translate it";
  for (const rushlight_value* input : std::span(layer->inputs, layer->input_count)) {
    if (input->dtype != RUSHLIGHT_FLOAT32) return "it does not read float32";
  }
  return layer->output->dtype == RUSHLIGHT_FLOAT32 ? nullptr : "it does not write float32";
}

const char* compile(const rushlight_partition* partition, const rushlight_writer* writer) {
  return guarded([&] {
    std::ostringstream xml;
    std::ostringstream weights;
    ov::pass::Serialize(xml, weights).run_on_model(translate(*partition));
    const uint64_t length = xml.view().size();
    writer->write(writer->context, &length, sizeof(length));
    for (const std::string_view part : {xml.view(), weights.view()})
      writer->write(writer->context, part.data(), part.size());
  });
}

// OpenVINO's TBB loads its helpers with RTLD_DEEPBIND, which crashes a program that replaces
// malloc. This variable is TBB's one way to turn that off.
ov::Core start_openvino() {
  setenv("TBB_ENABLE_SANITIZERS", "1", 0);
  return ov::Core();
}

const char* init(const rushlight_payload* payload, void** state) {
  return guarded([&] {
    std::string_view rest(static_cast<const char*>(payload->bytes), payload->count);
    uint64_t length = 0;
    rest.copy(reinterpret_cast<char*>(&length), sizeof(length));
    const std::string xml(rest.substr(sizeof(length), length));
    rest = rest.substr(sizeof(length) + xml.size());
    ov::Tensor weights(ov::element::u8, {rest.size()});
    rest.copy(static_cast<char*>(weights.data()), rest.size());

    static ov::Core core = start_openvino();
    // On some CPUs its default is bfloat16, which would not give the model's results.
    ov::CompiledModel compiled = core.compile_model(core.read_model(xml, weights), "CPU",
                                                    ov::hint::inference_precision(ov::element::f32),
                                                    ov::inference_num_threads(payload->threads));
    *state = new ov::InferRequest(compiled.create_infer_request());
  });
}

const char* execute(void* state, const rushlight_call* call) {
  return guarded([&] {
    auto& request = *static_cast<ov::InferRequest*>(state);
    const auto in_place = [](const rushlight_tensor& x) {
      return ov::Tensor(ov::element::f32, shape_of(x), x.data);
    };
    for (size_t i = 0; i < call->input_count; ++i)
      request.set_input_tensor(i, in_place(call->inputs[i]));
    for (size_t i = 0; i < call->output_count; ++i)
      request.set_output_tensor(i, in_place(call->outputs[i]));
    request.infer();
  });
}

void destroy(void* state) { delete static_cast<ov::InferRequest*>(state); }

}  // namespace

const rushlight_plugin* rushlight_get_plugin() {
  static const rushlight_plugin kPlugin = {.size = sizeof(rushlight_plugin),
                                           .version = RUSHLIGHT_PLUGIN_VERSION,
                                           .name = "openvino",
                                           .format = "openvino-ir",
                                           .claim = claim,
                                           .compile = compile,
                                           .init = init,
                                           .execute = execute,
                                           .destroy = destroy};
  return &kPlugin;
}
