#include "compiler/import/aten/call_structure.h"

#include <fmt/core.h>

#include "support/lists.h"

namespace rushlight::aten {
namespace {

std::string node_json(const TreeSpec& tree, std::span<const std::string> leaves);

std::string items_json(const TreeSpec& tree, std::span<const std::string> leaves) {
  return comma_list(tree.children, [&](const TreeSpec& child) { return node_json(child, leaves); });
}

std::string node_json(const TreeSpec& tree, std::span<const std::string> leaves) {
  using Kind = TreeSpec::Kind;
  if (tree.kind == Kind::kLeaf) return leaves[tree.leaf];
  if (tree.kind == Kind::kNone) return literal_json("null");
  if (tree.kind == Kind::kTuple || tree.kind == Kind::kList) {
    return fmt::format(R"({{"kind": "{}", "items": [{}]}})",
                       tree.kind == Kind::kTuple ? "tuple" : "list", items_json(tree, leaves));
  }
  const std::string keys = comma_list(
      tree.keys, [](const auto& key) { return key.is_string ? json_string(key.text) : key.text; });
  return fmt::format(R"({{"kind": "{}", "type": {}, "keys": [{}], "items": [{}]}})",
                     tree.kind == Kind::kDict ? "dict" : "namedtuple", json_string(tree.type), keys,
                     items_json(tree, leaves));
}

}  // namespace

std::string literal_json(std::string_view value) {
  return fmt::format(R"({{"kind": "constant", "value": {}}})", value);
}

std::string variable_json(bool is_tensor, size_t index) {
  return fmt::format(R"({{"kind": "{}", "index": {}}})", is_tensor ? "tensor" : "number", index);
}

void fix_layout(std::string& structure, size_t index, std::span<const int> order, bool is_dense) {
  const std::string leaf = variable_json(true, index);
  const size_t at = structure.find(leaf);  // The arguments come before the result.
  if (at == std::string::npos) return;
  const std::string dims = comma_list(order, [](int dim) { return std::to_string(dim); });
  structure.insert(at + leaf.size() - 1,
                   fmt::format(R"(, "order": [{}], "is_dense": {})", dims, is_dense));
}

bool is_args_and_kwargs(const TreeSpec& arguments) {
  return arguments.children.size() == 2 && arguments.children[0].kind == TreeSpec::Kind::kTuple &&
         arguments.children[1].kind == TreeSpec::Kind::kDict;
}

std::string call_structure(const TreeSpec& arguments, std::span<const std::string> arg_names,
                           std::span<const std::string> inputs, const TreeSpec& result,
                           std::span<const std::string> outputs) {
  // Only the conventional name tells `*args` from parameters that are called x_0 and x_1.
  size_t variadic_count = 0;
  const std::string names = comma_list(arg_names, [&](const std::string& name) {
    const bool is_variadic = name == fmt::format("args_{}", variadic_count);
    if (is_variadic) ++variadic_count;
    return json_string(is_variadic ? "" : name);
  });
  const TreeSpec& kwargs = arguments.children[1];
  auto value = kwargs.children.begin();
  const std::string keywords = comma_list(kwargs.keys, [&](const auto& key) {
    return json_string(key.text) + ": " + node_json(*value++, inputs);
  });
  return fmt::format(R"({{"args": [{}], "arg_names": [{}], "kwargs": {{{}}}, "result": {}}})",
                     items_json(arguments.children[0], inputs), names, keywords,
                     node_json(result, outputs));
}

}  // namespace rushlight::aten
