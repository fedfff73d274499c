#include "tasks/grammar/schema.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "support/error.h"
#include "tasks/grammar/characters.h"
#include "tasks/grammar/numbers.h"

namespace rushlight::tasks {
namespace {

using JsonKind = JsonValue::Kind;

constexpr int kMaxCombinatorDepth = 32;
constexpr double kMaxMultiple = 1000;

constexpr auto kAnnotations = std::to_array<std::string_view>(
    {"$comment", "$defs", "$schema", "contentEncoding", "contentMediaType", "contentSchema",
     "default", "definitions", "deprecated", "description", "discriminator", "example", "examples",
     "readOnly", "title", "writeOnly"});

unsigned type_named(JsonValue name) {
  using namespace json_type;
  const std::map<std::string_view, unsigned> types = {
      {"null", kNull},     {"boolean", kBoolean}, {"integer", kInteger},
      {"string", kString}, {"array", kArray},     {"number", kInteger | kFraction},
      {"object", kObject}};
  const auto found = types.find(name.string());
  if (found == types.end()) name.reject(fmt::format("there is no type {}", name.dump()));
  return found->second;
}

JsonValue checked_array(JsonValue value) {
  if (value.kind() != JsonKind::kArray) value.reject("expected an array");
  return value;
}

double finite_number(JsonValue value) {
  if (value.kind() == JsonKind::kString || !std::isfinite(value.real()))
    value.reject("expected a finite number");
  return value.real();
}

uint32_t count_in(JsonValue value) {
  const double count = finite_number(value);
  if (count < 0 || count != std::floor(count)) value.reject("expected a count");
  return static_cast<uint32_t>(std::min<double>(count, kUnbounded));
}

// Appends its text, and returns its type. An object's members are sorted.
unsigned write_constant(JsonValue value, std::string& out) {
  switch (value.kind()) {
    case JsonKind::kNull: out += "null"; return json_type::kNull;
    case JsonKind::kBoolean: out += value.dump(); return json_type::kBoolean;
    case JsonKind::kInteger: out += value.dump(); return json_type::kInteger;
    case JsonKind::kString: out += in_quotes(value.string()); return json_type::kString;
    case JsonKind::kReal:
      // A larger integer was rounded when it was read.
      if (std::abs(finite_number(value)) >= 0x1p63) value.reject("expected a number below 2^63");
      out += decimal_text(value.real());
      return value.real() == std::floor(value.real()) ? json_type::kInteger : json_type::kFraction;
    case JsonKind::kArray:
    case JsonKind::kObject: break;
  }
  const bool is_object = value.kind() == JsonKind::kObject;
  std::vector<JsonValue> children;
  std::map<std::string_view, JsonValue> members;
  for (const JsonValue child : value) {
    if (is_object) {
      members.insert_or_assign(child.key(), child);
    } else {
      children.push_back(child);
    }
  }
  for (const auto& [key, member] : members) children.push_back(member);
  out += is_object ? '{' : '[';
  for (size_t at = 0; at < children.size(); ++at) {
    if (at > 0) out += ", ";
    if (is_object) out += in_quotes(children[at].key()) + ": ";
    write_constant(children[at], out);
  }
  out += is_object ? '}' : ']';
  return is_object ? json_type::kObject : json_type::kArray;
}

// The steps of a JSON Pointer that is a URI's fragment.
std::vector<std::string> steps_of_pointer(std::string_view pointer) {
  std::vector<std::string> steps;
  for (size_t at = 1; at < pointer.size(); ++at) {
    const std::string_view next = pointer.substr(at + 1, 2);
    uint8_t byte = pointer[at];
    if (byte == '/') {
      steps.emplace_back();
      continue;
    }
    if (byte == '~' && (next.starts_with('0') || next.starts_with('1'))) {
      byte = pointer[++at] == '0' ? '~' : '/';
    } else if (byte == '%') {
      at += std::from_chars(next.data(), next.data() + next.size(), byte, 16).ptr - next.data();
    }
    steps.back() += static_cast<char>(byte);
  }
  return steps;
}

bool has_children(JsonValue value) {
  return (value.kind() == JsonKind::kObject || value.kind() == JsonKind::kArray) &&
         value.size() > 0;
}

}  // namespace

// References can make a constant part of many others, so their total has a limit of its own.
void SchemaReader::add_constant(JsonValue value, Constants& constants) {
  std::string text;
  const unsigned type = write_constant(value, text);
  constant_bytes_ += text.size();
  if (constant_bytes_ > 2 * kMaxSchemaBytes)
    fail("the schema is too large: its constants are too long");
  constants.emplace(std::move(text), type);
}

const Schema* SchemaReader::schema_at(JsonValue value) {
  if (value.kind() != JsonKind::kObject && value.kind() != JsonKind::kBoolean)
    value.reject("expected a schema, which is an object or a boolean");
  if (has_children(value)) {
    const auto found = by_place_.find(value.begin().entry);
    if (found != by_place_.end()) return found->second;
  }
  schemas_.push_back({.source = value, .number = schemas_.size()});
  if (has_children(value)) by_place_[value.begin().entry] = &schemas_.back();
  return &schemas_.back();
}

std::vector<const Schema*> SchemaReader::schemas_in(JsonValue list) {
  std::vector<const Schema*> result;
  for (const JsonValue each : checked_array(list)) result.push_back(schema_at(each));
  return result;
}

JsonValue SchemaReader::resolve(JsonValue reference, JsonValue root) {
  const std::string_view pointer = reference.string();
  if (pointer != "#" && !pointer.starts_with("#/"))
    reference.reject("only a reference to \"#\" or \"#/...\" is supported");
  JsonValue place = root;
  for (const std::string& step : steps_of_pointer(pointer)) {
    if (!has_children(place)) reference.reject("it leads nowhere");
    std::map<std::string, JsonValue>& children = children_[place.begin().entry];
    if (children.empty()) {
      const bool is_array = place.kind() == JsonKind::kArray;
      for (const JsonValue child : place) {
        children.insert_or_assign(
            is_array ? std::to_string(children.size()) : std::string(child.key()), child);
      }
    }
    const auto found = children.find(step);
    if (found == children.end()) reference.reject("it leads nowhere");
    place = found->second;
  }
  return place;
}

void SchemaReader::read_keyword(Schema& schema, JsonValue value, JsonValue root) {
  const std::string_view key = value.key();
  if (key == "type" && value.kind() == JsonKind::kArray) {
    schema.types = 0;
    for (const JsonValue name : value) schema.types |= type_named(name);
  } else if (key == "type") {
    schema.types = type_named(value);
  } else if (key == "const") {
    add_constant(value, schema.enums.emplace_back());
  } else if (key == "enum") {
    schema.enums.emplace_back();
    for (const JsonValue each : checked_array(value)) add_constant(each, schema.enums.back());
  } else if (key == "$ref") {
    schema.all_of.push_back(schema_at(resolve(value, root)));
  } else if (key == "allOf") {
    for (const Schema* each : schemas_in(value)) schema.all_of.push_back(each);
  } else if (key == "anyOf" || key == "oneOf") {
    schema.choices.push_back({schemas_in(value), key == "oneOf"});
  } else if (key == "minimum" || key == "maximum" || key == "exclusiveMinimum" ||
             key == "exclusiveMaximum") {
    finite_number(value);
    schema.bounds.push_back({value, key.ends_with("aximum"), key.starts_with("exclusive")});
  } else if (key == "multipleOf") {
    const double factor = finite_number(value);
    if (factor < 1 || factor > kMaxMultiple || factor != std::floor(factor))
      value.reject(fmt::format("only an integer from 1 to {} is supported", kMaxMultiple));
    schema.multiple_of = static_cast<uint32_t>(factor);
  } else if (key == "minLength" || key == "maxLength") {
    (key == "minLength" ? schema.length.least : schema.length.most) = count_in(value);
  } else if (key == "pattern" || key == "format") {
    (key == "pattern" ? schema.pattern : schema.format) = value.string();
  } else if (key == "minItems" || key == "maxItems") {
    (key == "minItems" ? schema.item_count.least : schema.item_count.most) = count_in(value);
  } else if (key == "prefixItems") {
    schema.prefix_items = schemas_in(value);
  } else if (key == "items") {
    schema.items = schema_at(value);
  } else if (key == "properties") {
    if (value.kind() != JsonKind::kObject) value.reject("expected an object");
    schema.names.emplace();
    for (const JsonValue each : value) {
      schema.names->push_back(each.key());
      schema.properties[each.key()] = schema_at(each);
    }
  } else if (key == "required") {
    for (const JsonValue name : checked_array(value)) schema.required.push_back(name.string());
  } else if (key == "additionalProperties") {
    schema.additional_properties = schema_at(value);
  } else if (key == "propertyNames") {
    schema.property_names = schema_at(value);
  } else {
    // Below the root, an $id would change what references mean.
    const bool is_idle = (key == "$id" && schema.source.begin() == root.begin()) ||
                         (key == "uniqueItems" && !value.boolean());
    if (!is_idle && std::ranges::count(kAnnotations, key) == 0)
      value.reject(fmt::format("the keyword {} is not supported", in_quotes(key)));
  }
}

// How deeply schemas for one and the same value nest. A cycle of them has no meaning.
int SchemaReader::height_of(const Schema& schema, int level) {
  const auto known = heights_.find(&schema);
  int height = known == heights_.end() ? 0 : known->second;
  if (level + height > kMaxCombinatorDepth) {
    schema.source.reject(
        fmt::format("$ref, allOf, anyOf and oneOf form a cycle, or nest more than {} deep",
                    kMaxCombinatorDepth));
  }
  if (known != heights_.end()) return height;
  const auto visit = [&](const std::vector<const Schema*>& parts) {
    for (const Schema* part : parts) height = std::max(height, height_of(*part, level + 1) + 1);
  };
  visit(schema.all_of);
  for (const Schema::Choice& choice : schema.choices) visit(choice.branches);
  return heights_[&schema] = height;
}

const Schema& SchemaReader::read(JsonValue root) {
  const size_t first = schemas_.size();
  const Schema* result = schema_at(root);
  for (size_t at = first; at < schemas_.size(); ++at) {
    Schema& schema = schemas_[at];
    if (schema.source.kind() == JsonKind::kBoolean) {
      if (!schema.source.boolean()) schema.types = 0;
      continue;
    }
    for (const JsonValue value : schema.source) read_keyword(schema, value, root);
  }
  for (size_t at = first; at < schemas_.size(); ++at) height_of(schemas_[at], 0);
  return *result;
}

}  // namespace rushlight::tasks
