#include "tasks/templates/affix_format.h"

#include <vector>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

// A node, in JSON.
using Tree = std::string;
using Trees = std::vector<Tree>;

constexpr size_t kMaxDates = 16;

Tree node(std::string_view kind, const Trees& children) {
  Tree tree = "[" + json_string(kind);
  for (const Tree& child : children) tree.append(",").append(child);
  return tree + "]";
}

Tree named(std::string_view kind, std::string_view name, Trees children = {}) {
  children.insert(children.begin(), json_string(name));
  return node(kind, children);
}

Tree variable(std::string_view name) { return named("name", name); }

Tree member(std::string_view object, std::string_view name) {
  return named("attribute", name, {variable(object)});
}

Tree method(const Tree& self, std::string_view name, std::string_view argument) {
  return node("call", {named("attribute", name, {self}), json_string(argument)});
}

Tree has_role(const Tree& message, std::string_view role) {
  return named("operator", "==", {named("attribute", "role", {message}), json_string(role)});
}

Tree refusal(const Tree& message) { return node("call", {variable("raise_exception"), message}); }

class Translator {
 public:
  explicit Translator(JsonValue format) : format_(format) {}

  Tree tree() const {
    Trees roles;
    for (const std::string_view role : {"system", "user", "assistant"}) {
      roles.push_back(has_role(variable("message"), role));
      roles.push_back(role == "system" ? system_turn() : turn(format_[role]));
    }
    roles.push_back(out_of_place());
    const Tree loop = node("for", {variable("message"), variable("messages"), "true",
                                   node("if", roles), node("block", {})});
    const Tree last = node("item", {variable("messages"), "-1"});
    const Tree reply = node("if", {has_role(last, "user"), written(format_["reply"].string()),
                                   refusal(json_string("expected a message from the user"))});
    Trees parts = {loop, node("if", {variable("add_generation_prompt"), reply})};
    // They are never written, but a template's strings say which tokens are markers.
    if (const std::optional<JsonValue> markers = format_.find("markers")) {
      for (const JsonValue marker : *markers)
        parts.push_back(node("if", {"false", json_string(marker.string())}));
    }
    return node("block", parts);
  }

 private:
  static Tree out_of_place() {
    return refusal(
        node("concat", {json_string("this file's format has no place for message "),
                        member("loop", "index0"), json_string(", whose role is '"),
                        member("message", "role"), json_string("'; export the model again")}));
  }

  // With the local time in place of each of the format's "dates".
  Tree written(std::string_view text) const {
    Tree tree = json_string(text);
    const std::optional<JsonValue> dates = format_.find("dates");
    if (!dates) return tree;
    if (dates->size() > kMaxDates) dates->reject(fmt::format("expected at most {}", kMaxDates));
    for (const JsonValue date : *dates) {
      const Tree now = node("call", {variable("strftime_now"), json_string(date.string())});
      tree = named("filter", "replace", {tree, json_string(date.key()), now});
    }
    return tree;
  }

  static Tree without_reasoning(const Tree& content, JsonValue pattern) {
    constexpr std::string_view kReasoning = R"(\A[\s\S]*</think>)";
    Tree answer = node("item", {method(content, "split", "</think>"), "-1"});
    if (pattern.string() == kReasoning) return answer;
    if (pattern.string() != std::string(kReasoning) + R"(\n*)")
      pattern.reject("this pattern is not supported");
    return node("choose", {named("operator", "in", {json_string("</think>"), content}),
                           method(answer, "lstrip", "\n"), content});
  }

  static Tree content(JsonValue role) {
    const Tree given = member("message", "content");
    const std::optional<JsonValue> dropped = role.find("drops");
    const Tree kept = dropped ? without_reasoning(given, *dropped) : given;
    const Tree trimmed = named("filter", "trim", {kept});
    Trees parts;
    if (const std::optional<JsonValue> refused = role.find("refuses")) {
      for (const JsonValue entry : *refused) {
        const std::string_view text = entry.string();
        const std::string problem = fmt::format(
            "the {}'s message {}, for which this file lacks the template's rule; export the model "
            "again",
            role.key(), text.empty() ? "is empty" : "has " + json_string(text));
        const Tree applies = text.empty() ? node("not", {trimmed})
                                          : named("operator", "in", {json_string(text), given});
        parts.push_back(node("if", {applies, refusal(json_string(problem))}));
      }
    }
    parts.push_back(role["trims"].boolean() ? trimmed : kept);
    return node("block", parts);
  }

  // Its prefix may have what only starts a prompt, so it has no place but the first.
  Tree system_turn() const {
    const std::optional<JsonValue> role = format_.find("system");
    if (!role) return refusal(json_string("it has no system message; put that text in the user's"));
    const Tree whole = node("block", {written((*role)["prefix"].string()), content(*role)});
    return node("if", {member("loop", "first"), whole, out_of_place()});
  }

  // Where a suffix is empty, the next prefix may have the end of the turn, so roles must alternate.
  bool takes_any_order() const {
    return !format_["user"]["suffix"].string().empty() &&
           !format_["assistant"]["suffix"].string().empty();
  }

  // The `opening` and the system's suffix are written to lead into a user's message.
  Tree lead_in(std::string_view text, JsonValue role) const {
    if (role.key() == "user") return written(text);
    const std::string_view for_user = format_["user"]["prefix"].string();
    if (!takes_any_order() || !text.ends_with(for_user)) return out_of_place();
    text.remove_suffix(for_user.size());
    return node("block", {written(text), written(role["prefix"].string())});
  }

  Tree turn(JsonValue role) const {
    const Tree previous = member("loop", "previtem");
    Trees starts = {member("loop", "first"), lead_in(format_["opening"].string(), role)};
    if (const std::optional<JsonValue> system = format_.find("system")) {
      starts.push_back(has_role(previous, "system"));
      starts.push_back(lead_in((*system)["suffix"].string(), role));
    }
    if (!takes_any_order())
      starts.insert(starts.end(), {has_role(previous, role.key()), out_of_place()});
    starts.push_back(written(role["prefix"].string()));
    Tree end = written(role["suffix"].string());
    const std::optional<JsonValue> closing = format_.find("closing");
    if (closing && role.key() == "assistant")
      end = node("if", {member("loop", "last"), written(closing->string()), end});
    const Tree no_calls = node("if", {member("message", "tool_calls"), out_of_place()});
    return node("block", {no_calls, node("if", starts), content(role), end});
  }

  JsonValue format_;
};

}  // namespace

std::string tree_for_affixes(JsonValue format) { return Translator(format).tree(); }

}  // namespace rushlight::tasks
