#include "compiler/import/aten/problems.h"

#include <algorithm>

#include "support/error.h"

namespace rushlight::aten {
namespace {

// The same line in each of a hundred layers is one thing to fix.
struct Entry {
  const Problem* first;
  int count;
};

std::vector<Entry> merge_repeats(const std::vector<Problem>& problems) {
  std::vector<Entry> entries;
  std::unordered_map<std::string, size_t> positions;
  for (const Problem& problem : problems) {
    const auto& [module, module_types, line] = problem.source;
    const std::string key =
        fmt::format("{}\n{}\n{}", problem.target, problem.reason, line.empty() ? module : line);
    const auto [entry, is_new] = positions.emplace(key, entries.size());
    if (is_new) entries.push_back({&problem, 0});
    ++entries[entry->second].count;
  }
  return entries;
}

}  // namespace

void ProblemReport::add(const std::string& origin, const std::vector<Problem>& problems) {
  if (problems.empty()) return;
  text_ += fmt::format("{}{}: cannot compile {} {}:", text_.empty() ? "" : "\n", origin,
                       problems.size(), problems.size() == 1 ? "operator call" : "operator calls");
  for (const auto [problem, count] : merge_repeats(problems)) {
    text_ += fmt::format("\n  {} ({}{}): {}", problem->target, describe(problem->source),
                         count > 1 ? fmt::format(", and {} more like it", count - 1) : "",
                         problem->reason.empty() ? "unsupported operator" : problem->reason);
    has_unknown_op_ |= problem->reason.empty();
    if (std::ranges::count(targets_, problem->target) == 0) targets_.push_back(problem->target);
  }
}

void ProblemReport::throw_if_any() const {
  if (text_.empty()) return;
  constexpr const char* kAdvice =
      "\nRewrite those lines with the operators in docs/operators.md. Given the ExportedProgram "
      "itself, rushlight.compile in Python also tries PyTorch's decompositions.";
  throw UnsupportedOpsError(has_unknown_op_ ? text_ + kAdvice : text_, targets_);
}

}  // namespace rushlight::aten
