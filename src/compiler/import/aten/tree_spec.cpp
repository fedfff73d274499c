#include "compiler/import/aten/tree_spec.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight::aten {
namespace {

using SpecKind = TreeSpec::Kind;

std::vector<TreeSpec::Key> keys_of(JsonValue list) {
  std::vector<TreeSpec::Key> keys;
  for (const JsonValue key : list) {
    const bool is_string = key.kind() == JsonValue::Kind::kString;
    keys.push_back({is_string ? std::string(key.string()) : key.dump(), is_string});
  }
  return keys;
}

/// The archive does not record the fields of the named tuples that torch's own functions return.
std::vector<TreeSpec::Key> fields_of_return_type(std::string_view function) {
  if (function == "aminmax") return {{"min"}, {"max"}};
  if (function == "frexp") return {{"mantissa"}, {"exponent"}};
  for (const std::string_view name : {"cummax", "cummin", "kthvalue", "max", "median", "min",
                                      "mode", "nanmedian", "sort", "topk"}) {
    if (function == name) return {{"values"}, {"indices"}};
  }
  return {};
}

/// A mapping's context lists its keys; a dataclass's lists its fields, then those that were None.
void read_keys(std::string_view context_text, TreeSpec& node) {
  std::optional<JsonDocument> document;
  try {
    document.emplace(context_text);
  } catch (const Error&) {
    return;  // A class may register any text as its context.
  }
  const JsonValue context = document->root();
  if (context.kind() != JsonValue::Kind::kArray) return;
  const bool is_dataclass = node.type != "builtins.dict" && context.size() == 2 &&
                            context.at(0).kind() == JsonValue::Kind::kArray &&
                            context.at(1).kind() == JsonValue::Kind::kArray;
  node.kind = SpecKind::kDict;
  node.keys = keys_of(is_dataclass ? context.at(0) : context);
  if (!is_dataclass || node.keys.size() != node.children.size()) return;
  for (TreeSpec::Key& key : keys_of(context.at(1))) {
    node.keys.push_back(std::move(key));
    node.children.push_back({SpecKind::kNone});
  }
}

TreeSpec read_node(JsonValue json, std::optional<JsonValue> namedtuple_fields, size_t& leaf_count) {
  constexpr std::string_view kReturnTypes = "torch.return_types.";
  const std::optional<JsonValue> type = json.find("type");
  if (!type) return {SpecKind::kLeaf, leaf_count++};

  TreeSpec node{.kind = SpecKind::kTuple, .type = std::string(type->string())};
  for (const JsonValue child : json["children_spec"]) {
    node.children.push_back(read_node(child, namedtuple_fields, leaf_count));
  }

  const std::optional<JsonValue> context = json.find("context");
  if (node.type == "builtins.list" || node.type == "collections.deque" ||
      node.type.ends_with(".immutable_list")) {
    node.kind = SpecKind::kList;
    return node;
  }
  if (node.type == "collections.namedtuple") {
    node.kind = SpecKind::kNamedTuple;
    node.type = json["context"].string();
    const auto fields = namedtuple_fields ? namedtuple_fields->find(node.type) : std::nullopt;
    if (fields) node.keys = keys_of((*fields)["field_names"]);
  } else if (node.type.starts_with(kReturnTypes)) {
    node.kind = SpecKind::kNamedTuple;
    node.keys = fields_of_return_type(std::string_view(node.type).substr(kReturnTypes.size()));
  } else if (node.type == "collections.defaultdict") {
    node.kind = SpecKind::kDict;
    node.keys = keys_of(json["context"]["dict_context"]);
  } else if (context && context->kind() == JsonValue::Kind::kString) {
    read_keys(context->string(), node);
  }
  // Without a name for each child, their order is all that is known.
  if (node.keys.size() != node.children.size()) {
    node.kind = SpecKind::kTuple;
    node.keys.clear();
  }
  return node;
}

}  // namespace

const TreeSpec* TreeSpec::find(const Key& key) const {
  const auto found = std::ranges::find(keys, key);
  return found == keys.end() ? nullptr : &children[found - keys.begin()];
}

TreeSpec parse_tree_spec(std::string_view text, size_t& leaf_count,
                         std::optional<JsonValue> namedtuple_fields) {
  const JsonDocument document(text);
  const int64_t version = document.root().at(0).integer();
  if (version != 1) fail("expected pytree version 1, found {}", version);
  return read_node(document.root().at(1), namedtuple_fields, leaf_count);
}

}  // namespace rushlight::aten
