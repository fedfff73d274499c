// The grammar of a request's tool calls, and the reading of what it allowed.
#pragma once

#include <map>

#include "tasks/grammar/call_form.h"
#include "tasks/grammar/json_grammar.h"

namespace rushlight::tasks {

class Calls {
 public:
  /// `tools` and `choice` are as in GenerateOptions. Throws Error if they are malformed.
  Calls(CallForm form, JsonValue tools, std::string_view choice, Grammar& grammar,
        JsonGrammar& json, SchemaReader& reader);

  const CallForm& form() const { return form_; }
  /// What follows the form's trigger. kNothing if no tool may be called.
  Expr after_trigger() const { return after_trigger_; }
  /// Once the grammar is closed, throws if a tool could never be called.
  void require_callable() const;

  /// The whole calls, without ids, in `text`, which is a start of what `after_trigger` matches.
  std::vector<ToolCall> read(std::string_view text) const;

 private:
  struct Tool {
    Expr arguments = kNothing;
    /// In a form with pairs, each key with those of its values that are not strings.
    std::map<std::string_view, Expr> keys;
  };

  Tool tool_with_pairs(const Conjunction& parameters, JsonGrammar& json);
  std::optional<std::string> read_pairs(const Tool& tool, std::string_view& text) const;

  CallForm form_;
  Grammar& grammar_;
  std::map<std::string_view, Tool> tools_;
  Expr after_trigger_ = kNothing;
};

}  // namespace rushlight::tasks
