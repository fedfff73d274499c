#include "compiler/import/pt2/source.h"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

namespace rushlight::pt2 {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// Removes the text after the last `separator` from `text`, with the separator, and returns it.
std::string_view pop_back(std::string_view& text, char separator) {
  const size_t at = text.rfind(separator);
  const std::string_view last = text.substr(at + 1);
  text = text.substr(0, at == kNone ? 0 : at);
  return last;
}

struct Frame {
  std::string_view path;
  std::string_view line;
};

/// Parses `File "PATH", line N, in FUNCTION`.
std::optional<Frame> parse_frame(std::string_view text) {
  constexpr std::string_view kBeforePath = "File \"";
  constexpr std::string_view kAfterPath = "\", line ";
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  if (!text.starts_with(kBeforePath)) return std::nullopt;
  text.remove_prefix(kBeforePath.size());
  const size_t end = text.rfind(kAfterPath);
  if (end == kNone) return std::nullopt;
  const std::string_view rest = text.substr(end + kAfterPath.size());
  return Frame{text.substr(0, end), rest.substr(0, rest.find_first_not_of("0123456789"))};
}

/// Whether a file is PyTorch's own, or code that it generated. A folder called "torch" is not
/// enough, since environments and projects are called that too.
bool is_internal(std::string_view path) {
  constexpr std::string_view kPackage = "torch";
  constexpr std::string_view kParts[] = {
      "nn/",       "_",       "ao/",  "amp/",          "fx/",         "utils/",
      "autograd/", "export/", "jit/", "functional.py", "overrides.py"};
  if (path.starts_with("<eval_with_key>")) return true;
  const auto is_slash = [](char c) { return c == '/' || c == '\\'; };
  const auto same = [&](char a, char b) { return a == b || (is_slash(a) && is_slash(b)); };
  for (size_t at = path.find(kPackage); at != kNone; at = path.find(kPackage, at + 1)) {
    const size_t end = at + kPackage.size();
    if ((at > 0 && !is_slash(path[at - 1])) || end == path.size() || !is_slash(path[end])) continue;
    for (const std::string_view part : kParts) {
      if (std::ranges::equal(path.substr(end + 1, part.size()), part, same)) return true;
    }
  }
  return false;
}

std::string innermost_line(std::string_view stack_trace) {
  std::optional<Frame> chosen;
  while (!stack_trace.empty()) {
    const std::optional<Frame> frame = parse_frame(pop_back(stack_trace, '\n'));
    if (!frame) continue;
    const bool is_models_own = !is_internal(frame->path);
    if (is_models_own || !chosen) chosen = frame;
    if (is_models_own) break;
  }
  if (!chosen) return {};
  const std::string_view file = chosen->path.substr(chosen->path.find_last_of("/\\") + 1);
  return fmt::format("{}:{}", file, chosen->line);
}

}  // namespace

SourceLocation read_source(std::string_view nn_module_stack, std::string_view stack_trace) {
  SourceLocation source{.line = innermost_line(stack_trace)};
  // Entries are "key,path,type", outermost first. Passes mark their nodes with a stand-in.
  std::string_view entry = pop_back(nn_module_stack, ';');
  if (entry.find(',') == kNone || entry.starts_with("_empty_nn_module_stack")) return source;
  source.module_types = pop_back(entry, ',');
  source.module = pop_back(entry, ',');
  while (!nn_module_stack.empty()) {
    entry = pop_back(nn_module_stack, ';');
    source.module_types.insert(0, fmt::format("{} ", pop_back(entry, ',')));
  }
  return source;
}

}  // namespace rushlight::pt2
