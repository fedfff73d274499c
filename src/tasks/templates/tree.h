// A parsed template, as docs/chat.md describes it.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "support/json_value.h"
#include "tasks/templates/value.h"

namespace rushlight::tasks::jinja {

/// Each has the children that its kind needs.
struct Node {
  enum class Kind : uint8_t {
    kConstant,
    kName,
    kList,
    kTuple,
    kDict,
    kAttribute,
    kItem,
    kSlice,
    kOperator,
    kNot,
    kAnd,
    kOr,
    kChoose,
    kConcat,
    kCall,
    kFilter,
    kTest,
    kKeyword,
    kSpread,
    kMacro,
    kCapture,
    kUnsupported,
    kBlock,
    kScope,
    kIf,
    kFor,
    kSet,
    kBreak,
    kContinue,
  };

  Kind kind = Kind::kConstant;
  std::string name = {};
  Value constant = {};
  std::vector<Node> children = {};
};

/// Throws unless the tree is well formed.
Node tree_of(JsonValue json);

/// Appends each string of the tree, on a line of its own.
void list_strings(const Node& tree, std::string& out);
/// Adds each construct that would be refused if it were reached, such as "the filter 'batch'".
void list_unsupported(const Node& tree, std::set<std::string>& out);

}  // namespace rushlight::tasks::jinja
