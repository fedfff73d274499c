#include "compiler/import/pt2/signature.h"

#include <unordered_map>

#include "compiler/import/aten/call_structure.h"
#include "compiler/import/pt2/schema.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

using InputKind = aten::UserInput::Kind;

/// An argument or a result that is not a container.
struct Leaf {
  std::optional<aten::UserInput> value;  ///< None for a literal.
  std::string node;                      ///< Its JSON in the call structure.
};

Leaf literal_leaf(std::string_view json) { return {std::nullopt, aten::literal_json(json)}; }

/// `index` is the place that it takes among the method's inputs or outputs, unless it is a literal.
Leaf read_leaf(JsonValue argument, size_t index) {
  const JsonValue value = argument.alternative();
  const std::string_view tag = value.key();
  const auto variable = [&](JsonValue name, InputKind kind) {
    return Leaf{aten::UserInput{std::string(name.string()), kind},
                aten::variable_json(kind == InputKind::kTensor, index)};
  };
  if (tag == "as_tensor") return variable(value["name"], InputKind::kTensor);
  if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool") {
    const std::optional<JsonValue> name = value.find("as_name");
    if (!name) return read_leaf(value, index);
    if (tag == "as_sym_int") return variable(*name, InputKind::kInteger);
    return variable(*name, tag == "as_sym_float" ? InputKind::kReal : InputKind::kBoolean);
  }
  if (tag == "as_none") return literal_leaf("null");
  if (tag == "as_int") return literal_leaf(std::to_string(value.integer()));
  if (tag == "as_float") return literal_leaf(json_real(value.real()));
  if (tag == "as_bool") return literal_leaf(value.boolean() ? "true" : "false");
  if (tag == "as_string") return literal_leaf(json_string(value.string()));
  value.reject(
      "the model takes or returns something other than tensors, numbers, strings, None and "
      "containers of them; export a wrapper that does not");
}

AttributeSpec read_attribute_spec(JsonValue spec) {
  using Role = AttributeSpec::Kind;
  const auto named = [&](Role kind, JsonValue name) {
    return AttributeSpec{kind, std::string(spec["arg"]["name"].string()),
                         std::string(name.string())};
  };
  const std::string_view tag = spec.key();
  if (tag == "parameter") return named(Role::kWeight, spec["parameter_name"]);
  if (tag == "buffer") {
    return named(spec["persistent"].boolean() ? Role::kWeight : Role::kConstant,
                 spec["buffer_name"]);
  }
  if (tag == "tensor_constant") return named(Role::kConstant, spec["tensor_constant_name"]);
  if (tag == "custom_obj") return named(Role::kCustomObject, spec["custom_obj_name"]);
  if (tag == "token") return named(Role::kToken, spec["arg"]["name"]);
  spec.reject("this kind of input is unknown");
}

/// Returns the call structure's node for each leaf.
std::vector<std::string> read_inputs(JsonValue specs, Signature& signature,
                                     aten::Program& program) {
  std::vector<std::string> nodes;
  for (const JsonValue item : specs) {
    const JsonValue spec = item.alternative();
    const bool is_constant = spec.key() == "constant_input";
    if (!is_constant && spec.key() != "user_input") {
      signature.attributes.push_back(read_attribute_spec(spec));
      continue;
    }
    Leaf leaf = read_leaf(spec[is_constant ? "value" : "arg"], program.inputs.size());
    if (leaf.value) program.inputs.push_back(*leaf.value);
    signature.parameters.leaves.push_back(std::move(leaf.value));
    nodes.push_back(std::move(leaf.node));
  }
  return nodes;
}

/// Returns the call structure's node for each leaf.
std::vector<std::string> read_outputs(JsonValue specs, JsonValue graph_outputs,
                                      const Signature& signature, aten::Program& program) {
  if (specs.size() != graph_outputs.size()) {
    specs.reject(fmt::format("expected {} items, found {}", graph_outputs.size(), specs.size()));
  }
  std::unordered_map<std::string_view, std::string_view> value_names;
  for (const AttributeSpec& attribute : signature.attributes) {
    value_names.emplace(attribute.qualified_name, attribute.value_name);
  }

  std::vector<std::string> nodes;
  JsonValue::Iterator output = graph_outputs.begin();
  for (const JsonValue item : specs) {
    const JsonValue spec = item.alternative();
    const std::string_view tag = spec.key();
    Leaf leaf = read_leaf(*output, program.outputs.size());
    ++output;
    const auto add_mutation = [&](std::string_view input_name) {
      if (!leaf.value) spec.reject("expected the new value to be a tensor");
      program.mutations.push_back({std::string(input_name), leaf.value->value_name});
    };
    if (tag == "user_output") {
      if (leaf.value) program.outputs.push_back(leaf.value->value_name);
      nodes.push_back(std::move(leaf.node));
    } else if (tag == "user_input_mutation") {
      add_mutation(spec["user_input_name"].string());
    } else if (tag == "buffer_mutation" || tag == "parameter_mutation") {
      const JsonValue name = spec[tag == "buffer_mutation" ? "buffer_name" : "parameter_name"];
      const auto found = value_names.find(name.string());
      if (found == value_names.end()) name.reject("no input has this name");
      add_mutation(found->second);
    } else if (tag != "token") {
      spec.reject("expected a program for inference; export the forward pass alone");
    }
  }
  return nodes;
}

}  // namespace

Signature read_signature(JsonValue graph_module, aten::Program& program) {
  Signature signature;
  const JsonValue specs = graph_module["signature"];
  const std::vector<std::string> inputs = read_inputs(specs["input_specs"], signature, program);
  const std::vector<std::string> outputs =
      read_outputs(specs["output_specs"], graph_module["graph"]["outputs"], signature, program);

  const JsonValue call = graph_module["module_call_graph"].at(0)["signature"];
  const std::optional<JsonValue> namedtuple_fields =
      graph_module.find("treespec_namedtuple_fields");
  const auto read_tree_spec = [&](JsonValue spec, size_t leaf_count) {
    return parse_at(spec, [&, text = spec.string()] {
      size_t found = 0;
      TreeSpec tree = aten::parse_tree_spec(text, found, namedtuple_fields);
      if (found != leaf_count) fail("expected {} leaves, found {}", leaf_count, found);
      return tree;
    });
  };
  const TreeSpec arguments = read_tree_spec(call["in_spec"], inputs.size());
  if (!aten::is_args_and_kwargs(arguments)) {
    call["in_spec"].reject("expected a tuple of arguments and a dict of keyword arguments");
  }
  Parameters& parameters = signature.parameters;
  parameters.args = arguments.children[0];
  parameters.kwargs = arguments.children[1];
  if (const std::optional<JsonValue> names = call.find("forward_arg_names")) {
    for (const JsonValue name : *names) parameters.arg_names.emplace_back(name.string());
  }
  parameters.arg_names.resize(parameters.args.children.size());  // The keywords come last.

  const TreeSpec result = read_tree_spec(call["out_spec"], outputs.size());
  program.call_structure =
      aten::call_structure(arguments, parameters.arg_names, inputs, result, outputs);
  return signature;
}

}  // namespace rushlight::pt2
