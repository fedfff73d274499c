// Jinja's tests, as in `value is string`.
#include "support/error.h"
#include "tasks/templates/builtins.h"
#include "tasks/templates/operators.h"

namespace rushlight::tasks::jinja {
namespace {

using enum Value::Kind;

// The tests that take an argument, with the operator that each stands for.
const std::map<std::string_view, std::string_view>& binary_tests() {
  static const std::map<std::string_view, std::string_view> tests = {
      {"==", "=="}, {"eq", "=="},         {"equalto", "=="},    {"!=", "!="}, {"ne", "!="},
      {"<", "<"},   {"lt", "<"},          {"lessthan", "<"},    {"<=", "<="}, {"le", "<="},
      {">", ">"},   {"gt", ">"},          {"greaterthan", ">"}, {">=", ">="}, {"ge", ">="},
      {"in", "in"}, {"divisibleby", "%"}, {"sameas", "is"}};
  return tests;
}

template <Value::Kind kKind>
bool is_of_kind(const Value& value) {
  return value.is(kKind);
}

template <int kRemainder>
bool has_parity(const Value& value) {
  return operate("%", value, Value::of_integer(2)).real() == kRemainder;
}

const std::map<std::string_view, bool (*)(const Value&)>& unary_tests() {
  static const std::map<std::string_view, bool (*)(const Value&)> tests = {
      {"boolean", is_of_kind<kBoolean>},
      {"callable",
       [](const Value& value) {
         return !value.is_defined() || (value.is(kObject) && value.object().is_callable());
       }},
      {"defined", [](const Value& value) { return value.is_defined(); }},
      {"even", has_parity<0>},
      {"false", [](const Value& value) { return value.is(kBoolean) && !value.is_true(); }},
      {"float", is_of_kind<kReal>},
      {"integer", is_of_kind<kInteger>},
      {"iterable", [](const Value& value) { return value.is_iterable(); }},
      {"mapping", is_of_kind<kDict>},
      {"none", is_of_kind<kNone>},
      {"number", [](const Value& value) { return value.is_number(); }},
      {"odd", has_parity<1>},
      {"sequence",
       [](const Value& value) {
         return value.is_iterable() && !value.is(kView) && !value.is(kGenerator);
       }},
      {"string", is_of_kind<kString>},
      {"true", [](const Value& value) { return value.is(kBoolean) && value.is_true(); }},
      {"undefined", is_of_kind<kUndefined>},
  };
  return tests;
}

}  // namespace

bool has_test(std::string_view name) {
  return unary_tests().contains(name) || binary_tests().contains(name);
}

bool passes_test(std::string_view name, const Value& value, const Arguments& arguments) {
  if (const auto unary = unary_tests().find(name); unary != unary_tests().end()) {
    arguments.expect_none();
    return unary->second(value);
  }
  const auto binary = binary_tests().find(name);
  if (binary == binary_tests().end())
    fail("the test '{}' is not supported", name.substr(0, kMaxNameBytes));
  const auto [other] = arguments.bind({{"other"}});
  const std::string_view sign = binary->second;
  if (sign == "is") return value.is_same(other);
  return operate(sign, value, other).is_true() != (sign == "%");
}

}  // namespace rushlight::tasks::jinja
