// The patterns cover each format's usual spellings, and not its rare ones, such as leap seconds.
#include <map>
#include <string>

#include "tasks/grammar/pattern.h"

namespace rushlight::tasks {
namespace {

std::map<std::string, std::string, std::less<>> format_patterns() {
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string date =
      R"(([1-9]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30))"
      R"(|(0[13578]|1[02])-31)|([1-9]\d)" +
      fourth + "|([2468][048]|[13579][26])00)-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d{1,6})?(Z|[+-])" + minute + ")";
  const std::string hours = R"(T(\d{1,4}H(\d{1,4}M(\d{1,4}S)?)?|\d{1,4}M(\d{1,4}S)?|\d{1,4}S))";
  const std::string days = R"((\d{1,4}Y(\d{1,4}M(\d{1,4}D)?)?|\d{1,4}M(\d{1,4}D)?|\d{1,4}D))";
  const std::string label = "[a-zA-Z0-9]{1,20}(-[a-zA-Z0-9]{1,12}){0,2}";
  const std::string domain = "(" + label + R"(\.){1,4}[a-z]{2,12})";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string hex = "[0-9a-fA-F]";
  const std::string group = hex + "{1,4}";
  const std::string groups = "(" + group + "(:" + group + "){0,2})?";
  const std::string path = R"(([\w.~!$&'()*+,;=:@/?-]|%)" + hex + "{2})*";
  const std::string uri = "[a-z][a-z0-9]{1,15}://(localhost|" + domain + "|" + octet + R"((\.)" +
                          octet + R"(){3})(:[1-9]\d{0,3})?([/?])" + path + ")?(#" + path + ")?";
  const auto uuid = [&](const std::string& version, const std::string& variant) {
    return hex + "{8}-" + hex + "{4}-" + version + hex + "{3}-" + variant + hex + "{3}-" + hex +
           "{12}";
  };
  return {
      {"date", date},
      {"time", time},
      {"date-time", date + "T" + time},
      {"duration", "P(" + days + "(" + hours + ")?|" + hours + R"(|\d{1,4}W))"},
      {"email", R"(\w{1,20}([.+-]\w{1,13}){0,3}@)" + domain},
      {"hostname", label + R"((\.)" + label + "){0,4}"},
      {"ipv4", octet + R"((\.)" + octet + "){3}"},
      {"ipv6", group + "(:" + group + "){7}|" + groups + "::" + groups},
      {"uri", uri},
      {"uri-reference", uri + "|/([a-zA-Z0-9]" + path + ")?"},
      {"uuid", uuid(hex, hex)},
      {"uuid4", uuid("4", "[89abAB]")},
  };
}

}  // namespace

std::optional<std::string> pattern_of_format(std::string_view format) {
  if (format == "binary" || format == "password" || format == "path") return "";
  const auto patterns = format_patterns();
  const auto found = patterns.find(format);
  if (found == patterns.end()) return std::nullopt;
  return "^(" + found->second + ")$";
}

}  // namespace rushlight::tasks
