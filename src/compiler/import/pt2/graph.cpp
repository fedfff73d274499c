#include <utility>

#include "compiler/import/pt2/dtypes.h"
#include "compiler/import/pt2/formula.h"
#include "compiler/import/pt2/schema.h"
#include "compiler/import/pt2/source.h"
#include "compiler/import/pt2/vmap.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using aten::Argument;

/// The tag of each kind of list, and the tag that its items would have on their own.
constexpr std::pair<std::string_view, std::string_view> kListTags[] = {
    {"as_ints", "as_int"},       {"as_sym_ints", "as_sym_int"},
    {"as_tensors", "as_tensor"}, {"as_optional_tensors", "as_optional_tensor"},
    {"as_floats", "as_float"},   {"as_sym_floats", "as_sym_float"},
    {"as_bools", "as_bool"},     {"as_sym_bools", "as_sym_bool"},
    {"as_strings", "as_string"}, {"as_nested_tensors", "as_tensors"},
    {"as_int_lists", "as_ints"}, {"as_float_lists", "as_floats"}};

std::string operator_name(JsonValue target) {
  constexpr std::string_view kPrefix = "torch.ops.";
  const std::string_view name = target.string();
  return std::string(name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name);
}

Argument scalar_type(int64_t number) {
  const TorchDType dtype = dtype_from_schema(number);
  if (dtype.type) return {*dtype.type};
  return {aten::Unsupported{"dtype " + dtype.name}};
}

Argument memory_format(int64_t number) {
  switch (number) {
    case 1: return {aten::MemoryFormat::kContiguous};
    case 2:
    case 3: return {aten::MemoryFormat::kChannelsLast};  // For rank 4 and for rank 5.
    case 4: return {aten::MemoryFormat::kPreserve};
    default: return {aten::Unsupported{fmt::format("memory format number {}", number)}};
  }
}

class GraphReader {
 public:
  aten::Graph graph(JsonValue json) {
    aten::Graph result;
    result.inputs = arguments(json["inputs"]);
    result.outputs = arguments(json["outputs"]);

    const JsonValue nodes = json["nodes"];
    result.nodes.reserve(nodes.size());
    for (const JsonValue item : nodes) result.nodes.push_back(node(item));

    const JsonValue tensors = json["tensor_values"];
    result.tensors.reserve(tensors.size());
    for (const JsonValue item : tensors) result.tensors.emplace(item.key(), tensor_meta(item));
    for (const JsonValue item : json["sym_int_values"])
      result.integers.emplace(item.key(), size(item));
    return with_vmaps_outlined(std::move(result));
  }

 private:
  aten::Node node(JsonValue json) {
    aten::Node result{.target = operator_name(json["target"])};
    const JsonValue inputs = json["inputs"];
    result.inputs.reserve(inputs.size());
    for (const JsonValue input : inputs) {
      result.inputs.push_back({std::string(input["name"].string()), argument(input["arg"])});
    }
    result.outputs = arguments(json["outputs"]);

    const auto metadata = [all = json["metadata"]](std::string_view name) {
      const std::optional<JsonValue> text = all.find(name);
      return text ? text->string() : std::string_view();
    };
    result.source = read_source(metadata("nn_module_stack"), metadata("stack_trace"));
    const std::string_view function = metadata("torch_fn");  // "relu_1;function.relu"
    result.function = function.substr(function.rfind('.') + 1);
    return result;
  }

  std::vector<Argument> arguments(JsonValue list) {
    std::vector<Argument> result;
    result.reserve(list.size());
    for (const JsonValue item : list) result.push_back(argument(item));
    return result;
  }

  Argument argument(JsonValue json) {
    const JsonValue value = json.alternative();
    return argument(value.key(), value);
  }

  Argument argument(std::string_view tag, JsonValue value) {
    if (tag == "as_tensor") return {aten::Reference{std::string(value["name"].string())}};
    if (tag == "as_name") return {aten::Reference{std::string(value.string())}};
    if (tag == "as_int") return {value.integer()};
    if (tag == "as_float") return {value.real()};
    if (tag == "as_bool") return {value.boolean()};
    if (tag == "as_none") return {};
    if (tag == "as_string") return {std::string(value.string())};
    if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" ||
        tag == "as_optional_tensor") {
      return argument(value);
    }
    for (const auto& [list_tag, item_tag] : kListTags) {
      if (tag != list_tag) continue;
      std::vector<Argument> items;
      items.reserve(value.size());
      for (const JsonValue item : value) items.push_back(argument(item_tag, item));
      return {std::move(items)};
    }
    if (tag == "as_scalar_type") return scalar_type(value.integer());
    if (tag == "as_memory_format") return memory_format(value.integer());
    if (tag == "as_device") return {aten::Ignored{}};
    if (tag == "as_layout") {
      if (value.integer() == kStridedLayout) return {aten::Ignored{}};
      return {aten::Unsupported{"a layout other than torch.strided"}};
    }
    if (tag == "as_complex") return {std::complex(value["real"].real(), value["imag"].real())};
    if (tag == "as_graph") return {std::make_shared<const aten::Graph>(graph(value["graph"]))};
    if (tag == "as_operator") return {operator_name(value)};
    if (tag == "as_custom_obj") {
      return {aten::Unsupported{fmt::format("an object of class {}", value["class_fqn"].string())}};
    }
    return {aten::Unsupported{fmt::format("an argument of kind {}", tag)}};
  }

  aten::TensorMeta tensor_meta(JsonValue json) {
    TorchDType dtype = dtype_from_schema(json["dtype"].integer());
    if (json["layout"].integer() != kStridedLayout) dtype = {"sparse " + dtype.name};
    return {dtype.type, std::move(dtype.name), sizes(json["sizes"]), sizes(json["strides"]),
            size(json["storage_offset"])};
  }

  std::vector<aten::RecordedSize> sizes(JsonValue list) {
    std::vector<aten::RecordedSize> result;
    result.reserve(list.size());
    for (const JsonValue item : list) result.push_back(size(item));
    return result;
  }

  aten::RecordedSize size(JsonValue json) {
    const JsonValue value = json.alternative();
    if (value.key() == "as_int") return {{.integer = value.integer()}, value.integer()};
    aten::RecordedSize result{formula(value["expr_str"])};
    if (const std::optional<JsonValue> hint = value.find("hint")) {
      if (const std::optional<JsonValue> number = hint->find("as_int"))
        result.hint = number->integer();
    }
    return result;
  }

  const aten::Formula& formula(JsonValue json) {
    const std::string_view text = json.string();
    const auto [entry, is_new] = formulas_.try_emplace(text);
    if (is_new) entry->second = parse_at(json, [&] { return parse_sympy(text); });
    terms_.add(entry->second);
    return entry->second;
  }

  /// A graph repeats a few expressions a great many times.
  std::unordered_map<std::string_view, aten::Formula> formulas_;
  TermCount terms_;
};

}  // namespace

aten::Graph read_graph(JsonValue graph) { return GraphReader().graph(graph); }

}  // namespace rushlight::pt2
