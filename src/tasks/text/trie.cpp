#include "tasks/text/trie.h"

#include <queue>
#include <span>

#include "support/error.h"

namespace rushlight::tasks {

Trie::Trie(std::vector<Entry> entries) : labels_(1) {
  std::ranges::sort(entries, [](const Entry& left, const Entry& right) {
    const int order = left.text.compare(right.text);
    return order != 0 ? order < 0 : left.id < right.id;
  });
  struct Subtree {
    std::span<const Entry> entries;
    size_t depth;
  };
  std::queue<Subtree> pending;
  for (pending.push({entries, 0}); !pending.empty(); pending.pop()) {
    std::span<const Entry> rest = pending.front().entries;
    const size_t depth = pending.front().depth;
    if (depth > kMaxPieceBytes)
      fail("expected tokens of at most {} bytes, found a longer one", kMaxPieceBytes);
    first_child_.push_back(static_cast<uint32_t>(labels_.size()));
    ids_.push_back(-1);
    for (; !rest.empty() && rest[0].text.size() == depth; rest = rest.subspan(1))
      ids_.back() = static_cast<int32_t>(rest[0].id);
    while (!rest.empty()) {
      const char label = rest[0].text[depth];
      const auto end = std::ranges::partition_point(
          rest, [&](const Entry& entry) { return entry.text[depth] == label; });
      labels_.push_back(static_cast<uint8_t>(label));
      pending.push({{rest.begin(), end}, depth + 1});
      rest = {end, rest.end()};
    }
  }
  first_child_.push_back(static_cast<uint32_t>(labels_.size()));
}

}  // namespace rushlight::tasks
