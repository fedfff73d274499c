// The methods of strings, lists and dicts.
#include <algorithm>
#include <set>

#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/operators.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

Value part_of(const Value& self, Range range) {
  return Value::of_text(self.text().part(range.begin, range.end), self.is_safe());
}

Value parts_of(const Value& self, std::span<const Range> ranges, Value::Kind kind = kList) {
  Values parts;
  for (const Range range : ranges) parts.push_back(part_of(self, range));
  return Value::of_items(std::move(parts), kind);
}

// Those of a safe string would escape their arguments.
const Text& plain_text(const Value& self) {
  if (self.is_safe()) fail("it is not supported on a safe string");
  return self.text();
}

template <Sides kSides>
Value strip_method(const Value& self, const Arguments& arguments) {
  const auto [characters] = arguments.bind({{"chars"}});
  return part_of(self, stripped(self.view(), kSides, characters.view_if_given()));
}

template <Case kCase>
Value case_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return Value::of_text(recased(self.text(), kCase), self.is_safe());
}

template <bool kAtEnd>
bool has_affix(const Value& self, const Value& affix) {
  spend_on_bytes(affix.view().size());
  return kAtEnd ? self.view().ends_with(affix.view()) : self.view().starts_with(affix.view());
}

template <bool kAtEnd>
Value affix_method(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind({{"affix"}});
  const std::span<const Value> choices = affix.is(kTuple) ? affix.items() : std::span(&affix, 1);
  return Value::of_boolean(std::ranges::any_of(
      choices, [&](const Value& each) { return has_affix<kAtEnd>(self, each); }));
}

template <bool kAtEnd>
Value remove_method(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind({{"affix"}});
  const size_t cut = has_affix<kAtEnd>(self, affix) ? affix.view().size() : 0;
  return part_of(self, {kAtEnd ? 0 : cut, self.view().size() - (kAtEnd ? cut : 0)});
}

template <bool kFromRight>
Value split_method(const Value& self, const Arguments& arguments) {
  const auto [separator, most] = arguments.bind({{"sep"}, {"maxsplit", Value::of_integer(-1)}});
  return parts_of(self, split(self.view(), separator.view_if_given(), most.integer(), kFromRight));
}

template <bool kFromRight>
Value partition_method(const Value& self, const Arguments& arguments) {
  const auto [separator] = arguments.bind({{"sep"}});
  std::vector<Range> parts = split(self.view(), separator.view(), 1, kFromRight);
  if (parts.size() == 2) parts.insert(parts.begin() + 1, {parts[0].end, parts[1].begin});
  parts.insert(kFromRight ? parts.begin() : parts.end(), 3 - parts.size(), Range{});
  return parts_of(self, parts, kTuple);
}

template <bool kFromRight, bool kMustFind>
Value find_method(const Value& self, const Arguments& arguments) {
  const auto [sought, start] = arguments.bind({{"sub"}, {"start", Value::of_integer(0)}});
  const Value rest = slice_of(self, start, Value::none(), Value::none());
  const size_t at =
      kFromRight ? find_last_in(rest.view(), sought.view()) : find_in(rest.view(), sought.view());
  if (at == std::string_view::npos && kMustFind) fail("the text was not found");
  if (at == std::string_view::npos) return Value::of_integer(-1);
  return Value::of_integer(self.length() - count_characters(rest.view().substr(at)));
}

const Builtins& string_methods() {
  static const Builtins methods = {
      {"capitalize", case_method<Case::kCapitalized>},
      {"count",
       [](const Value& self, const Arguments& arguments) {
         const auto [sought] = arguments.bind({{"sub"}});
         return Value::of_integer(std::ssize(split(self.view(), sought.view(), -1)) - 1);
       }},
      {"endswith", affix_method<true>},
      {"find", find_method<false, false>},
      {"format", [](const Value& self,
                    const Arguments& arguments) { return formatted(plain_text(self), arguments); }},
      {"index", find_method<false, true>},
      {"join",
       [](const Value& self, const Arguments& arguments) {
         const auto [items] = arguments.bind({{"iterable"}});
         return joined(items.iterated().items(), plain_text(self));
       }},
      {"lower", case_method<Case::kLower>},
      {"lstrip", strip_method<Sides::kLeft>},
      {"partition", partition_method<false>},
      {"removeprefix", remove_method<false>},
      {"removesuffix", remove_method<true>},
      {"replace",
       [](const Value& self, const Arguments& arguments) {
         const auto [sought, replacement, most] =
             arguments.bind({{"old"}, {"new"}, {"count", Value::of_integer(-1)}});
         return Value::of_text(
             replaced(plain_text(self), sought.view(), replacement.text(), most.integer()));
       }},
      {"rfind", find_method<true, false>},
      {"rindex", find_method<true, true>},
      {"rpartition", partition_method<true>},
      {"rsplit", split_method<true>},
      {"rstrip", strip_method<Sides::kRight>},
      {"split", split_method<false>},
      {"splitlines",
       [](const Value& self, const Arguments& arguments) {
         arguments.expect_none();
         return parts_of(self, split_lines(self.view()));
       }},
      {"startswith", affix_method<false>},
      {"strip", strip_method<Sides::kBoth>},
      {"title", case_method<Case::kTitle>},
      {"upper", case_method<Case::kUpper>},
  };
  return methods;
}

Value copy_method(const Value& self, const Arguments& arguments) {
  arguments.expect_none();
  return self;
}

template <bool kCounts>
Value search_method(const Value& self, const Arguments& arguments) {
  const auto [sought] = arguments.bind({{"value"}});
  int64_t count = 0;
  for (const Value& item : self.items()) {
    if (!is_equal(item, sought)) continue;
    if (!kCounts) return Value::of_integer(&item - self.items().data());
    ++count;
  }
  if (!kCounts) fail("the item was not found");
  return Value::of_integer(count);
}

const Builtins& list_methods() {
  static const Builtins methods = {
      {"copy", copy_method}, {"count", search_method<true>}, {"index", search_method<false>}};
  return methods;
}

Value view_of(std::span<const Value> items, const Arguments& arguments) {
  arguments.expect_none();
  return Value::of_items({items.begin(), items.end()}, kView);
}

// Null for those that would change it. They still hide a member of their name.
const Builtins& dict_methods() {
  static const Builtins methods = {
      {"copy", copy_method},
      {"get",
       [](const Value& self, const Arguments& arguments) {
         const auto [key, otherwise] = arguments.bind({{"key"}, {"default", Value::none()}});
         const Value* found = self.find(key);
         return found != nullptr ? *found : otherwise;
       }},
      {"items",
       [](const Value& self, const Arguments& given) { return view_of(pairs_of(self), given); }},
      {"keys",
       [](const Value& self, const Arguments& given) { return view_of(self.items(), given); }},
      {"values",
       [](const Value& self, const Arguments& given) { return view_of(self.values(), given); }},
      {"clear", nullptr},
      {"pop", nullptr},
      {"popitem", nullptr},
      {"setdefault", nullptr},
      {"update", nullptr},
  };
  return methods;
}

class Method final : public Object {
 public:
  Method(Value self, std::string_view name, Builtin body)
      : self_(std::move(self)), name_(name), body_(body) {}

  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override {
    if (body_ == nullptr) fail("the method '{}' is not supported", name_);
    return with_context(name_, [&] { return body_(self_, arguments); });
  }

 private:
  Value self_;
  std::string name_;
  Builtin body_;
};

}  // namespace

bool is_unsupported_method(std::string_view name) {
  static const std::set<std::string_view> names = {
      "casefold",  "center",  "encode",    "expandtabs", "format_map",  "isalnum",
      "isalpha",   "isascii", "isdecimal", "isdigit",    "islower",     "isidentifier",
      "isspace",   "istitle", "isupper",   "isnumeric",  "isprintable", "ljust",
      "maketrans", "rjust",   "swapcase",  "zfill",      "translate"};
  return names.contains(name);
}

std::optional<Value> method_of(const Value& value, std::string_view name) {
  const auto bound = [&](Builtin body) {
    return Value::of_object(std::make_shared<Method>(value, name, body), value);
  };
  if (value.is(kString) && is_unsupported_method(name)) return bound(nullptr);
  if (!value.is(kString) && !value.is(kDict) && !value.is_indexed()) return std::nullopt;
  const Builtins& methods =
      value.is(kString) ? string_methods() : (value.is(kDict) ? dict_methods() : list_methods());
  const auto found = methods.find(name);
  if (found == methods.end()) return std::nullopt;
  return found->second != nullptr ? bound(found->second) : Value();
}

}  // namespace rushlight::tasks::jinja
