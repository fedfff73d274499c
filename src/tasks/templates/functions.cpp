// The global functions of Jinja and of transformers.
#include <algorithm>
#include <array>
#include <ctime>

#include "os/system.h"
#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/printing.h"

namespace rushlight::tasks::jinja {
namespace {

constexpr size_t kMaxRange = 100'000;  // As in Jinja's sandbox.
constexpr size_t kMaxRaisedBytes = 1000;

class Function final : public Object {
 public:
  using Body = Value (*)(const Arguments&);

  explicit Function(Body body) : body_(body) {}

  bool is_callable() const override { return true; }
  Value call(const Arguments& arguments) override { return body_(arguments); }

 private:
  Body body_;
};

Value range_function(const Arguments& arguments) {
  const auto [first, second, step] =
      arguments.bind({{"start"}, {"stop"}, {"step", Value::of_integer(1)}});
  const bool has_start = arguments.positional.size() > 1;
  const int64_t end = (has_start ? second : first).integer();
  const int64_t stride = step.integer();
  if (stride == 0) fail("a range's step is zero");
  Values items;
  for (int64_t i = has_start ? first.integer() : 0; stride > 0 ? i < end : i > end;) {
    if (items.size() == kMaxRange) fail("a range has more than {} items", kMaxRange);
    items.push_back(Value::of_integer(i, has_start ? first.origin() : Origin::kTemplate));
    if (__builtin_add_overflow(i, stride, &i)) break;
  }
  return Value::of_items(std::move(items), Value::Kind::kRange);
}

Value raise_function(const Arguments& arguments) {
  const auto [given] = arguments.bind({{"message"}});
  const Value message = printed(given);
  const std::string_view text = message.view();
  size_t size = std::min(text.size(), kMaxRaisedBytes);
  while (size < text.size() && !starts_character(text[size])) --size;
  fail("{}", text.substr(0, size));
}

// One field, such as "%-d". Python's `datetime.now()` has no time zone to print.
std::string time_field(const std::string& field, const std::tm& time) {
  constexpr std::string_view kLetters = "%aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyY";
  if (field == "%z" || field == "%Z") return {};
  if (field.size() < 2 || kLetters.find(field.back()) == std::string_view::npos)
    fail("the date format {} is not supported", json_string(field));
  std::array<char, 128> written = {};
  return {written.data(), std::strftime(written.data(), written.size(), field.c_str(), &time)};
}

Value strftime_function(const Arguments& arguments) {
  const auto [format] = arguments.bind({{"format"}});
  const std::string_view text = format.view();
  const std::tm now = os::local_time();
  Text out;
  size_t done = 0;
  for (size_t at = 0; (at = find_in(text, "%", done)) != std::string_view::npos;) {
    const bool has_flag = text.substr(at + 1, 1).find_first_of("-_0^") == 0;
    const std::string field(text.substr(at, has_flag ? 3 : 2));
    out.append(format.text(), done, at);
    out.append(time_field(field, now), format.origin());
    done = at + field.size();
  }
  spend(20);
  out.append(format.text(), done);
  return Value::of_text(std::move(out));
}

}  // namespace

Value dict_of(const Arguments& arguments) {
  if (arguments.positional.size() > 1) fail("expected at most one dict to start from");
  Values members;
  for (const Value& start : arguments.positional) {
    for (size_t i = 0; i < start.values().size(); ++i)
      members.insert(members.end(), {start.items()[i], start.values()[i]});
  }
  for (const auto& [name, value] : arguments.keywords)
    members.insert(members.end(), {Value::of_string(name), value});
  return Value::of_members(members);
}

Value function_named(std::string_view name) {
  static const std::map<std::string_view, Function::Body> functions = {
      {"dict", dict_of},
      {"raise_exception", raise_function},
      {"range", range_function},
      {"strftime_now", strftime_function}};
  const auto found = functions.find(name);
  if (found == functions.end()) return {};
  return Value::of_object(std::make_shared<Function>(found->second));
}

}  // namespace rushlight::tasks::jinja
