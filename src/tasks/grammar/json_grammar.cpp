#include "tasks/grammar/json_grammar.h"

#include <algorithm>
#include <set>

#include "support/error.h"
#include "tasks/grammar/numbers.h"
#include "tasks/grammar/pattern.h"
#include "tasks/grammar/regular.h"

namespace rushlight::tasks {
namespace {

// A length that is combined with another constraint takes states for each character.
constexpr uint32_t kMaxCountedLength = 1024;
constexpr size_t kStepsPerRule = 100;

bool constrains_children(const Schema* schema) {
  return schema->names || !schema->required.empty() || !schema->prefix_items.empty() ||
         schema->additional_properties != nullptr || schema->property_names != nullptr ||
         schema->items != nullptr || schema->item_count.least > 0 ||
         schema->item_count.most < kUnbounded;
}

}  // namespace

JsonGrammar::JsonGrammar(Grammar& grammar) : grammar_(grammar), quote_(grammar.literal("\"")) {
  const auto pattern = [&](std::string_view text) {
    return texts_matching(grammar, text, Escaping::kNone);
  };
  // Unbounded white space would let a model stall for ever.
  gap_ = pattern(R"(^( |\n( {0,20}|\t{1,5}))?$)");
  comma_ = grammar.sequence(grammar.literal(","), gap_);
  colon_ = pattern("^: ?$");
  // A surrogate comes only in a pair, which counts as one character.
  character_ = grammar.choice(
      {character_in(grammar, plain_characters(), Escaping::kNone),
       pattern(R"(^\\(["\\/bfnrt]|u([\da-cefA-CEF][\da-fA-F]{3}|[dD][0-7][\da-fA-F]{2})"
               R"(|[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}))$)")});
}

Expr JsonGrammar::value(Conjunction schemas, unsigned types) {
  grammar_.spend(kStepsPerRule + schemas.size());
  std::ranges::sort(schemas, {}, &Schema::number);
  schemas.erase(std::ranges::unique(schemas).begin(), schemas.end());
  const auto [entry, is_new] = rules_.try_emplace({schemas, types}, kNothing);
  if (is_new) {
    entry->second = grammar_.rule();
    pending_.push_back({entry->second, std::move(schemas), types});
  }
  return entry->second;
}

void JsonGrammar::finish() {
  for (; !pending_.empty(); pending_.pop_front()) {
    const Pending& next = pending_.front();
    std::vector<Expr> ways;
    for (const Shape& shape : shapes_of(next.schemas, grammar_))
      ways.push_back(of_shape(shape, shape.types & next.types));
    grammar_.define(next.rule, grammar_.choice(std::move(ways)));
  }
}

Expr JsonGrammar::of_shape(const Shape& shape, unsigned types) {
  if (shape.constants) return constants(shape, types);
  const auto has = [&](unsigned type) { return (types & type) != 0; };
  std::vector<Expr> ways;
  if (has(json_type::kNull)) ways.push_back(grammar_.literal("null"));
  if (has(json_type::kBoolean))
    ways.insert(ways.end(), {grammar_.literal("true"), grammar_.literal("false")});
  if (has(json_type::kInteger)) ways.push_back(number(shape));
  if (has(json_type::kString))
    ways.push_back(grammar_.sequence({quote_, characters(shape, Escaping::kJson), quote_}));
  if (has(json_type::kArray)) ways.push_back(array(shape));
  if (has(json_type::kObject)) ways.push_back(object(shape));
  return grammar_.choice(std::move(ways));
}

// Those of an enum that the other keywords allow too.
Expr JsonGrammar::constants(const Shape& shape, unsigned types) {
  constexpr unsigned kNumber = json_type::kInteger | json_type::kFraction;
  const bool limits_numbers = std::ranges::any_of(shape.parts, [](const Schema* part) {
    return !part->bounds.empty() || part->multiple_of > 0;
  });
  const Expr numbers = limits_numbers ? number(shape) : grammar_.any_bytes();
  const Expr strings =
      (types & json_type::kString) == 0
          ? kNothing
          : grammar_.sequence({quote_, characters(shape, Escaping::kJson), quote_});
  std::vector<Expr> ways;
  for (const auto& [text, type] : *shape.constants) {
    if ((type & types) == 0 || (type == json_type::kString && !grammar_.matches(strings, text)) ||
        ((type & kNumber) != 0 && !grammar_.matches(numbers, text)))
      continue;
    if (type == json_type::kArray || type == json_type::kObject) {
      const auto part = std::ranges::find_if(shape.parts, constrains_children);
      if (part != shape.parts.end()) {
        (*part)->source.reject(
            "an array or object in \"enum\" or \"const\" is not supported beside keywords for its "
            "contents");
      }
    }
    ways.push_back(grammar_.literal(text));
  }
  return grammar_.choice(std::move(ways));
}

Expr JsonGrammar::number(const Shape& shape) {
  std::vector<NumberBound> bounds;
  std::vector<uint32_t> factors;
  for (const Schema* part : shape.parts) {
    bounds.insert(bounds.end(), part->bounds.begin(), part->bounds.end());
    if (part->multiple_of > 0) factors.push_back(part->multiple_of);
  }
  return numbers_within(grammar_, (shape.types & json_type::kFraction) != 0, bounds, factors);
}

// What lies between a string's quotes.
Expr JsonGrammar::characters(const Shape& shape, Escaping escaping) {
  std::optional<Expr> texts;
  const auto require = [&](Expr more) { texts = texts ? intersect(grammar_, *texts, more) : more; };
  for (const Schema* part : shape.parts) {
    try {
      if (part->pattern) require(texts_matching(grammar_, *part->pattern, escaping));
      if (!part->format) continue;
      const std::optional<std::string> pattern = pattern_of_format(*part->format);
      if (!pattern) fail("the format {} is not supported", in_quotes(*part->format));
      if (!pattern->empty()) require(texts_matching(grammar_, *pattern, escaping));
    } catch (const Error& error) {
      part->source.reject(error.what());
    }
  }
  auto [least, most] = shape.range(&Schema::length);
  if (!texts && escaping == Escaping::kJson) return grammar_.repeat(character_, least, most);
  if (most < kUnbounded) most = std::min(most, std::max(least, kMaxCountedLength));
  if (!texts || least > 0 || most < kUnbounded)
    require(grammar_.repeat(character_in(grammar_, {{0, kLastCharacter}}, escaping), least, most));
  return *texts;
}

Expr JsonGrammar::raw_strings(const Conjunction& schemas) {
  std::vector<Expr> ways;
  for (const Shape& shape : shapes_of(schemas, grammar_)) {
    if ((shape.types & json_type::kString) == 0) continue;
    const Expr texts = characters(shape, Escaping::kNone);
    if (!shape.constants) {
      ways.push_back(texts);
      continue;
    }
    for (const auto& [text, type] : *shape.constants) {
      if (type != json_type::kString) continue;
      const JsonDocument constant(text);
      if (grammar_.matches(texts, constant.root().string()))
        ways.push_back(grammar_.literal(constant.root().string()));
    }
  }
  return grammar_.choice(std::move(ways));
}

Expr JsonGrammar::bracketed(std::string_view brackets, Expr content, bool may_be_empty) {
  const Expr inside = grammar_.sequence({gap_, content, gap_});
  return grammar_.sequence({grammar_.literal(brackets.substr(0, 1)),
                            may_be_empty ? grammar_.optional(inside) : inside,
                            grammar_.literal(brackets.substr(1))});
}

Expr JsonGrammar::array(const Shape& shape) {
  const auto [least, most] = shape.range(&Schema::item_count);
  if (least > most) return kNothing;
  uint32_t listed = 1;  // The first item has no comma, so it is always one of these.
  for (const Schema* part : shape.parts)
    listed = std::max<uint32_t>(listed, part->prefix_items.size());
  listed = std::min(listed, most);
  Expr rest = grammar_.repeat(grammar_.sequence(comma_, value(shape.item(listed))),
                              std::max(least, listed) - listed,
                              most == kUnbounded ? kUnbounded : most - listed);
  for (uint32_t at = listed; at-- > 0;) {
    grammar_.spend(shape.parts.size());
    rest = grammar_.sequence({at > 0 ? comma_ : kEmpty, value(shape.item(at)), rest});
    if (at > 0 && at >= least) rest = grammar_.optional(rest);
  }
  return bracketed("[]", most == 0 ? kNothing : rest, least == 0);
}

// The keys that propertyNames allows, in quotes. Each has one spelling, so that they can be
// compared.
Expr JsonGrammar::keys(const Shape& shape) {
  std::vector<Expr> ways;
  for (const Shape& name : shapes_of(shape.all(&Schema::property_names), grammar_))
    ways.push_back(of_shape(name, name.types & json_type::kString));
  const Expr text = grammar_.repeat(character_in(grammar_, {{0, kLastCharacter}}, Escaping::kJson));
  const Expr any = grammar_.sequence({quote_, text, quote_});
  if (shape.all(&Schema::property_names).empty()) return any;
  return intersect(grammar_, grammar_.choice(std::move(ways)), any);
}

std::vector<JsonGrammar::Property> JsonGrammar::properties_of(const Shape& shape) {
  std::set<std::string_view> required;
  std::vector<std::string_view> names;
  for (const Schema* part : shape.parts) {
    if (part->names) names.insert(names.end(), part->names->begin(), part->names->end());
  }
  for (const Schema* part : shape.parts) {
    required.insert(part->required.begin(), part->required.end());
    names.insert(names.end(), part->required.begin(), part->required.end());
  }
  grammar_.spend(names.size() * shape.parts.size());
  const bool limits_names = !shape.all(&Schema::property_names).empty();
  const Expr allowed = limits_names ? keys(shape) : kNothing;
  std::set<std::string_view> seen;
  std::vector<Property> result;
  for (const std::string_view name : names) {
    if (limits_names && !grammar_.matches(allowed, in_quotes(name)))
      fail("\"propertyNames\" rules out the property {}", in_quotes(name));
    if (seen.insert(name).second) result.push_back({name, required.contains(name)});
  }
  return result;
}

Expr JsonGrammar::object(const Shape& shape) {
  const std::vector<Property> properties = properties_of(shape);
  const Conjunction others = shape.all(&Schema::additional_properties);
  // Where properties are listed, others are written only if the schema speaks of them.
  const bool is_open =
      others.empty()
          ? std::ranges::none_of(shape.parts, [](const Schema* p) { return p->names.has_value(); })
          : std::ranges::none_of(others, [](const Schema* each) { return each->types == 0; });
  std::vector<Expr> names;
  names.reserve(properties.size());
  for (const Property& each : properties) names.push_back(grammar_.literal(in_quotes(each.name)));
  Expr other = kNothing;
  if (is_open) {
    other = grammar_.sequence(
        {subtract(grammar_, keys(shape), grammar_.choice(names)), colon_, value(others)});
  }

  // From the last property to the first: what may follow it, and how the members may start.
  Expr rest = grammar_.repeat(grammar_.sequence(comma_, other));
  std::vector<Expr> starts = {grammar_.sequence(other, rest)};
  for (size_t at = properties.size(); at-- > 0;) {
    const auto& [name, is_required] = properties[at];
    const Expr member = grammar_.sequence({names[at], colon_, value(shape.property(name))});
    if (is_required) starts.clear();
    starts.push_back(grammar_.sequence(member, rest));
    const Expr later = grammar_.sequence(comma_, member);
    rest = grammar_.sequence(is_required ? later : grammar_.optional(later), rest);
  }
  return bracketed("{}", grammar_.choice(std::move(starts)),
                   std::ranges::none_of(properties, &Property::is_required));
}

}  // namespace rushlight::tasks
