#include "compiler/import/aten/call_structure.h"

#include <fmt/core.h>

namespace rushlight::aten {
namespace {

/// Joins `text(0)` to `text(count - 1)` with commas.
template <class Text>
std::string join(size_t count, const Text& text) {
  std::string result;
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) result += ", ";
    result += text(i);
  }
  return result;
}

std::string node_json(const TreeSpec& tree, std::span<const std::string> leaves);

std::string items_json(const TreeSpec& tree, std::span<const std::string> leaves) {
  return join(tree.children.size(), [&](size_t i) { return node_json(tree.children[i], leaves); });
}

std::string node_json(const TreeSpec& tree, std::span<const std::string> leaves) {
  using Kind = TreeSpec::Kind;
  if (tree.kind == Kind::kLeaf) return leaves[tree.leaf];
  if (tree.kind == Kind::kNone) return literal_json("null");
  if (tree.kind == Kind::kTuple || tree.kind == Kind::kList) {
    return fmt::format(R"({{"kind": "{}", "items": [{}]}})",
                       tree.kind == Kind::kTuple ? "tuple" : "list", items_json(tree, leaves));
  }
  const std::string keys = join(tree.keys.size(), [&](size_t i) {
    return tree.keys[i].is_string ? json_string(tree.keys[i].text) : tree.keys[i].text;
  });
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

bool is_args_and_kwargs(const TreeSpec& arguments) {
  return arguments.children.size() == 2 && arguments.children[0].kind == TreeSpec::Kind::kTuple &&
         arguments.children[1].kind == TreeSpec::Kind::kDict;
}

std::string call_structure(const TreeSpec& arguments, std::span<const std::string> arg_names,
                           std::span<const std::string> inputs, const TreeSpec& result,
                           std::span<const std::string> outputs) {
  // Only the conventional name tells `*args` from parameters that are called x_0 and x_1.
  size_t variadic_count = 0;
  const std::string names = join(arg_names.size(), [&](size_t i) {
    const bool is_variadic = arg_names[i] == fmt::format("args_{}", variadic_count);
    if (is_variadic) ++variadic_count;
    return json_string(is_variadic ? "" : arg_names[i]);
  });
  const TreeSpec& kwargs = arguments.children[1];
  const std::string keywords = join(kwargs.keys.size(), [&](size_t i) {
    return json_string(kwargs.keys[i].text) + ": " + node_json(kwargs.children[i], inputs);
  });
  return fmt::format(R"({{"args": [{}], "arg_names": [{}], "kwargs": {{{}}}, "result": {}}})",
                     items_json(arguments.children[0], inputs), names, keywords,
                     node_json(result, outputs));
}

}  // namespace rushlight::aten
