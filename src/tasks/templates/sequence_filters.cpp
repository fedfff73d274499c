// The filters that go through a list.
#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/operators.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

// Follows a path such as "function.name" or "0". Without one, it is the item itself.
Value at_path(Value item, const Value& path, const Value& otherwise = {}) {
  if (!path.is_given()) return item;
  const Value whole = printed(path);
  for (const auto [begin, end] : split(whole.view(), ".", -1)) {
    const std::string_view part = whole.view().substr(begin, end - begin);
    int64_t index = 0;
    const char* stop = std::from_chars(part.data(), part.data() + part.size(), index).ptr;
    const bool is_index = !part.empty() && stop == part.data() + part.size();
    item = item_of(item, is_index ? Value::of_integer(index) : Value::of_string(part));
    if (!item.is_defined() && otherwise.is_given()) item = otherwise;
  }
  return item;
}

Values each_at_path(const Value& list, const Value& path, const Value& otherwise = {}) {
  const Value all = list.iterated();
  spend(all.length());
  Values parts;
  for (const Value& item : all.items()) parts.push_back(at_path(item, path, otherwise));
  return parts;
}

struct Keyed {
  Value key;
  Value item;
};

// Each item with what it is ordered by.
std::vector<Keyed> keyed(const Value& list, const Value& path, const Value& minds_case) {
  if (path.is(kString) && find_in(path.view(), ",") != std::string_view::npos)
    fail("several attributes are not supported");
  const Value all = list.iterated();
  std::vector<Keyed> entries;
  for (const Value& item : all.items()) {
    Value key = at_path(item, path);
    if (key.is(kString) && !minds_case.is_true())
      key = Value::of_text(recased(key.text(), Case::kLower));
    entries.push_back({std::move(key), item});
  }
  return entries;
}

Value in_order(const std::vector<Keyed>& entries, bool is_reversed) {
  Values keys;
  for (const Keyed& entry : entries) keys.push_back(entry.key);
  Values items;
  for (const size_t place : sorted_order(keys, is_reversed)) items.push_back(entries[place].item);
  return Value::of_items(std::move(items));
}

Value sort_filter(const Value& list, const Arguments& arguments) {
  const auto [is_reversed, minds_case, path] =
      arguments.bind({{"reverse"}, {"case_sensitive"}, {"attribute"}});
  return in_order(keyed(list, path, minds_case), is_reversed.is_true());
}

Value dictsort_filter(const Value& dict, const Arguments& arguments) {
  const auto [minds_case, by, is_reversed] =
      arguments.bind({{"case_sensitive"}, {"by", Value::of_string("key")}, {"reverse"}});
  if (by.view() != "key" && by.view() != "value") fail("expected 'key' or 'value' to sort by");
  const Value place = Value::of_integer(by.view() == "key" ? 0 : 1);
  return in_order(keyed(Value::of_items(pairs_of(dict)), place, minds_case), is_reversed.is_true());
}

template <bool kGreatest>
Value extreme_filter(const Value& list, const Arguments& arguments) {
  const auto [minds_case, path] = arguments.bind({{"case_sensitive"}, {"attribute"}});
  const std::vector<Keyed> entries = keyed(list, path, minds_case);
  if (entries.empty()) return {};
  return kGreatest ? std::ranges::max_element(entries, is_less, &Keyed::key)->item
                   : std::ranges::min_element(entries, is_less, &Keyed::key)->item;
}

Value unique_filter(const Value& list, const Arguments& arguments) {
  const auto [minds_case, path] = arguments.bind({{"case_sensitive"}, {"attribute"}});
  Values members;
  std::vector<Keyed> entries = keyed(list, path, minds_case);
  for (const Keyed& entry : entries) members.insert(members.end(), {entry.key, entry.item});
  // A dict keeps a key's first place and its last value, so the first items come again at the end.
  std::ranges::reverse(entries);
  for (const Keyed& entry : entries) members.insert(members.end(), {entry.key, entry.item});
  const Value firsts = Value::of_members(members);
  return Value::of_items({firsts.values().begin(), firsts.values().end()}, kGenerator);
}

// Takes the first of the positional arguments off.
Value shift(Arguments& arguments) {
  if (arguments.positional.empty()) fail("an argument is missing");
  Value first = arguments.positional.front();
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

template <bool kKeeps, bool kHasPath>
Value select_filter(const Value& list, const Arguments& given) {
  Arguments arguments = given;
  const Value path = kHasPath ? shift(arguments) : Value();
  const Value test = arguments.positional.empty() ? Value() : shift(arguments);
  const Value all = (list.is_true() ? list : Value()).iterated();
  Values kept;
  for (const Value& item : all.items()) {
    spend();
    const Value tested = at_path(item, path);
    const bool passes =
        test.is_defined() ? passes_test(test.view(), tested, arguments) : tested.is_true();
    if (passes == kKeeps) kept.push_back(item);
  }
  return Value::of_items(std::move(kept), kGenerator);
}

Value map_filter(const Value& list, const Arguments& given) {
  const Value all = (list.is_true() ? list : Value()).iterated();
  if (given.positional.empty()) {
    const auto [path, otherwise] = given.bind({{"attribute"}, {"default"}});
    return Value::of_items(each_at_path(all, path, otherwise), kGenerator);
  }
  Arguments arguments = given;
  const Value filter = shift(arguments);
  // A string's characters are strings, so that this recursion would have no end in the value.
  if (filter.view() == "map") fail("mapping 'map' is not supported");
  Values results;
  for (const Value& item : all.items())
    results.push_back(apply_filter(filter.view(), item, arguments));
  return Value::of_items(std::move(results), kGenerator);
}

Value reverse_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  Values items = each_at_path(value, {});
  std::ranges::reverse(items);
  if (value.is(kString)) return joined(items, Text());
  return Value::of_items(std::move(items), value.is(kGenerator) ? kList : kGenerator);
}

template <bool kLast>
Value end_filter(const Value& value, const Arguments& arguments) {
  arguments.expect_none();
  if (value.is(kString)) return item_of(value, Value::of_integer(kLast ? -1 : 0));
  const Value all = value.iterated(kLast ? SIZE_MAX : 1);
  if (all.items().empty()) return {};
  return kLast ? all.items().back() : all.items().front();
}

Value sum_filter(const Value& list, const Arguments& arguments) {
  auto [path, total] = arguments.bind({{"attribute"}, {"start", Value::of_integer(0)}});
  for (const Value& item : each_at_path(list, path)) total = operate("+", total, item);
  return total;
}

}  // namespace

const Builtins& sequence_filters() {
  static const Builtins filters = {
      {"dictsort", dictsort_filter},
      {"first", end_filter<false>},
      {"items",
       [](const Value& dict, const Arguments& arguments) {
         arguments.expect_none();
         return Value::of_items(dict.is_defined() ? pairs_of(dict) : Values(), kGenerator);
       }},
      {"join",
       [](const Value& list, const Arguments& arguments) {
         const auto [separator, path] = arguments.bind({{"d"}, {"attribute"}});
         return joined(each_at_path(list, path), printed(separator).text());
       }},
      {"last", end_filter<true>},
      {"list",
       [](const Value& list, const Arguments& arguments) {
         arguments.expect_none();
         return list.is(kList) ? list : Value::of_items(each_at_path(list, {}));
       }},
      {"map", map_filter},
      {"max", extreme_filter<true>},
      {"min", extreme_filter<false>},
      {"reject", select_filter<false, false>},
      {"rejectattr", select_filter<false, true>},
      {"reverse", reverse_filter},
      {"select", select_filter<true, false>},
      {"selectattr", select_filter<true, true>},
      {"sort", sort_filter},
      {"sum", sum_filter},
      {"unique", unique_filter},
  };
  return filters;
}

}  // namespace rushlight::tasks::jinja
