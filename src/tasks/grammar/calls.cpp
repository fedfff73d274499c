#include "tasks/grammar/calls.h"

#include <algorithm>
#include <set>
#include <utility>

#include "support/error.h"
#include "tasks/grammar/regular.h"

namespace rushlight::tasks {
namespace {

// A small model may repeat a call for as long as it is allowed to.
constexpr uint32_t kMaxCallsInReply = 32;
constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:/";

bool skip(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

// Takes the longest key that `after` follows. Null if there is none.
template <class Map>
const Map::value_type* take_key(const Map& map, std::string_view after, std::string_view& text) {
  for (auto entry = map.rbegin(); entry != map.rend(); ++entry) {
    std::string_view rest = text;
    if (!skip(rest, entry->first) || !skip(rest, after)) continue;
    text = rest;
    return &*entry;
  }
  return nullptr;
}

// `text` starts with a well-formed object, or with a part of one.
std::optional<std::string> take_object(std::string_view& text) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      is_in_string = !is_in_string;
    } else if (!is_in_string && text[at] == '{') {
      ++depth;
    } else if (!is_in_string && text[at] == '}' && --depth == 0) {
      return std::string(std::exchange(text, text.substr(at + 1)).substr(0, at + 1));
    }
  }
  return std::nullopt;
}

std::string_view name_of_tool(JsonValue tool) {
  if (tool["type"].string() != "function") tool["type"].reject("only \"function\" is supported");
  const JsonValue name = tool["function"]["name"];
  if (name.string().empty() ||
      name.string().find_first_not_of(kNameCharacters) != std::string::npos)
    name.reject("expected a name of letters, digits and _-.:/");
  return name.string();
}

}  // namespace

Calls::Calls(CallForm form, JsonValue tools, std::string_view choice, Grammar& grammar,
             JsonGrammar& json, SchemaReader& reader)
    : form_(std::move(form)), grammar_(grammar) {
  const bool takes_any = choice == "auto" || choice == "required";
  std::set<std::string_view> names;
  std::vector<Expr> ways;
  for (const JsonValue entry : tools) {
    const std::string_view name = name_of_tool(entry);
    if (!names.insert(name).second) entry.reject(fmt::format("there are two tools named {}", name));
    if (!takes_any && (name != choice || choice == "none")) continue;
    Tool& tool = tools_[name];
    if (const std::optional<JsonValue> schema = entry["function"].find("parameters")) {
      const Conjunction parameters = {&reader.read(*schema)};
      tool = form_.pairs ? tool_with_pairs(parameters, json)
                         : Tool{json.value(parameters, json_type::kObject)};
    } else {
      tool.arguments = grammar.literal(form_.pairs ? "" : "{}");
    }
    ways.push_back(grammar.sequence({grammar.literal(name), grammar.literal(form_.after_name),
                                     tool.arguments, grammar.literal(form_.after_arguments)}));
  }
  const Expr call = grammar.choice(std::move(ways));
  const Expr further = form_.between && takes_any
                           ? grammar.sequence(grammar.literal(*form_.between), call)
                           : kNothing;
  after_trigger_ = grammar.sequence({grammar.literal(form_.before_name), call,
                                     grammar.repeat(further, 0, kMaxCallsInReply - 1),
                                     grammar.literal(form_.end)});
}

Calls::Tool Calls::tool_with_pairs(const Conjunction& parameters, JsonGrammar& json) {
  const std::vector<Shape> shapes = shapes_of(parameters, grammar_);
  if (shapes.size() != 1 || shapes[0].constants || (shapes[0].types & json_type::kObject) == 0) {
    parameters[0]->source.reject(
        "this model writes arguments one by one, so they must be one object, without \"anyOf\", "
        "\"oneOf\" or \"enum\" at its top");
  }
  const CallForm::Pairs& pairs = *form_.pairs;
  const std::vector<JsonGrammar::Property> properties = json.properties_of(shapes[0]);
  Tool tool = {.arguments = kEmpty};
  for (size_t at = properties.size(); at-- > 0;) {
    const auto& [name, is_required] = properties[at];
    if (name.find(pairs.after_key) != std::string_view::npos)
      fail("this model cannot write the parameter {}", in_quotes(name));
    const Conjunction schemas = shapes[0].property(name);
    const Expr others = json.value(schemas, json_type::kAny & ~json_type::kString);
    tool.keys[name] = others;
    std::vector<Expr> values = {others};
    for (const Shape& shape : shapes_of(schemas, grammar_)) {
      for (const auto& [spelling, word] : pairs.words) {
        const unsigned type = word == "null" ? json_type::kNull : json_type::kBoolean;
        if ((shape.types & type) != 0 && (!shape.constants || shape.constants->contains(word)))
          values.push_back(grammar_.literal(spelling));
      }
    }
    const Expr pair = grammar_.sequence(
        grammar_.literal(pairs.before_key + std::string(name) + pairs.after_key),
        grammar_.choice(
            {grammar_.sequence(grammar_.choice(values), grammar_.literal(pairs.after_value)),
             delimited(grammar_, json.raw_strings(schemas), pairs.after_value)}));
    tool.arguments =
        grammar_.sequence(is_required ? pair : grammar_.optional(pair), tool.arguments);
  }
  return tool;
}

void Calls::require_callable() const {
  for (const auto& [name, tool] : tools_) {
    if (grammar_.shortest(tool.arguments) == kUnbounded)
      fail("tools: found no object that fits the parameters of {}", name);
  }
}

std::optional<std::string> Calls::read_pairs(const Tool& tool, std::string_view& text) const {
  const CallForm::Pairs& pairs = *form_.pairs;
  std::string members;
  while (skip(text, pairs.before_key)) {
    const auto* key = take_key(tool.keys, pairs.after_key, text);
    size_t end = text.find(pairs.after_value);
    if (key == nullptr || end == std::string_view::npos) return std::nullopt;
    // It is a string unless it reads as another value that is allowed.
    std::string value = in_quotes(text.substr(0, end));
    for (const auto& [spelling, word] : pairs.words) {
      if (text.substr(0, end) == spelling && grammar_.matches(key->second, word)) value = word;
    }
    // A string within JSON may spell the delimiter, so the grammar finds where that ends.
    Expr rest = key->second;
    for (size_t at = 0; at < text.size() && rest != kNothing; ++at) {
      if (grammar_.shortest(rest) == 0 && text.substr(at).starts_with(pairs.after_value)) {
        value = text.substr(0, end = at);
        break;
      }
      rest = grammar_.derive(rest, text[at]).rest;
    }
    members += fmt::format("{}{}: {}", members.empty() ? "" : ", ", in_quotes(key->first), value);
    text.remove_prefix(end + pairs.after_value.size());
  }
  return '{' + members + '}';
}

std::vector<ToolCall> Calls::read(std::string_view text) const {
  std::vector<ToolCall> calls;
  if (!skip(text, form_.before_name)) return calls;
  do {
    const auto* tool = take_key(tools_, form_.after_name, text);
    if (tool == nullptr) break;
    const std::string_view start = text;
    const std::optional<std::string> arguments =
        form_.pairs ? read_pairs(tool->second, text) : take_object(text);
    if (!arguments ||
        !grammar_.matches(tool->second.arguments, start.substr(0, start.size() - text.size())) ||
        !skip(text, form_.after_arguments))
      break;
    calls.push_back({.name = std::string(tool->first), .arguments = *arguments});
  } while (form_.between && skip(text, *form_.between));
  return calls;
}

}  // namespace rushlight::tasks
