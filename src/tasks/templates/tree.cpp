#include "tasks/templates/tree.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "tasks/templates/builtins.h"

namespace rushlight::tasks::jinja {
namespace {

struct Form {
  std::string_view tag;
  Node::Kind kind;
  bool is_named;
  size_t least_children;
  size_t most_children;
};

const Form& form_of(JsonValue tag) {
  using enum Node::Kind;
  constexpr size_t kAny = SIZE_MAX;
  static constexpr auto kForms = std::to_array<Form>({
      {"name", kName, true, 0, 0},
      {"list", kList, false, 0, kAny},
      {"tuple", kTuple, false, 0, kAny},
      {"dict", kDict, false, 0, kAny},
      {"attribute", kAttribute, true, 1, 1},
      {"item", kItem, false, 2, 2},
      {"slice", kSlice, false, 4, 4},
      {"operator", kOperator, true, 2, 2},
      {"not", kNot, false, 1, 1},
      {"and", kAnd, false, 2, 2},
      {"or", kOr, false, 2, 2},
      {"choose", kChoose, false, 2, 3},
      {"concat", kConcat, false, 0, kAny},
      {"call", kCall, false, 1, kAny},
      {"filter", kFilter, true, 1, kAny},
      {"test", kTest, true, 1, kAny},
      {"keyword", kKeyword, true, 0, 1},
      {"spread", kSpread, true, 1, 1},
      {"macro", kMacro, false, 1, kAny},
      {"capture", kCapture, false, 1, 1},
      {"unsupported", kUnsupported, true, 0, 0},
      {"block", kBlock, false, 0, kAny},
      {"scope", kScope, false, 1, 1},
      {"if", kIf, false, 2, kAny},
      {"for", kFor, false, 5, 5},
      {"set", kSet, false, 2, 2},
      {"break", kBreak, false, 0, 0},
      {"continue", kContinue, false, 0, 0},
  });
  const auto found = std::ranges::find(kForms, tag.string(), &Form::tag);
  if (found == kForms.end()) tag.reject("expected a kind of node");
  return kForms[found - kForms.begin()];
}

Node node_of(JsonValue json, int depth) {
  if (depth > kMaxTreeDepth) fail("it is nested more than {} deep", kMaxTreeDepth);
  if (json.kind() != JsonValue::Kind::kArray)
    return {.constant = Value::of_json(json, Origin::kTemplate)};
  const Form& form = form_of(json.at(0));
  Node node = {.kind = form.kind};
  if (form.is_named) node.name = json.at(1).string();
  if (node.name.size() > kMaxNameBytes) fail("a name has more than {} bytes", kMaxNameBytes);
  const size_t skipped = form.is_named ? 2 : 1;
  const size_t count = json.size() - skipped;
  if (count < form.least_children || count > form.most_children)
    json.reject(fmt::format("'{}' cannot have {} children", form.tag, count));
  node.children.reserve(count);
  size_t index = 0;
  for (const JsonValue child : json) {
    if (index++ >= skipped) node.children.push_back(node_of(child, depth + 1));
  }
  return node;
}

}  // namespace

Node tree_of(JsonValue json) { return node_of(json, 1); }

void list_strings(const Node& tree, std::string& out) {
  if (tree.constant.is(Value::Kind::kString)) out.append(tree.constant.view()).append("\n");
  for (const Node& child : tree.children) list_strings(child, out);
}

void list_unsupported(const Node& tree, std::set<std::string>& out) {
  using enum Node::Kind;
  const auto add = [&](std::string_view what, const Node& node) {
    out.insert(fmt::format("the {} '{}'", what, node.name));
  };
  if (tree.kind == kUnsupported) out.insert(tree.name);
  if (tree.kind == kFilter && !has_filter(tree.name)) add("filter", tree);
  if (tree.kind == kTest && !has_test(tree.name)) add("test", tree);
  if (tree.kind == kCall) {
    const Node& callee = tree.children[0];
    if (callee.kind == kAttribute && is_unsupported_method(callee.name)) add("method", callee);
  }
  for (const Node& child : tree.children) list_unsupported(child, out);
}

}  // namespace rushlight::tasks::jinja
