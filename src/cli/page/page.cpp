#include "cli/page/page.h"

namespace rushlight::cli {

std::string page_showing(const Json& report) {
  // Only a '<' could end the script element that holds the data, and JSON has those only in
  // strings.
  std::string data;
  for (const char c : report.text()) data += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  constexpr std::string_view kPlace = "{{report}}";
  std::string page =
#include "page_template.inc"
      ;
  return page.replace(page.find(kPlace), kPlace.size(), data);
}

}  // namespace rushlight::cli
