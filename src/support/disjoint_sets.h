#pragma once

#include <numeric>
#include <vector>

namespace rushlight {

/// Union-find over the numbers below a count.
class DisjointSets {
 public:
  explicit DisjointSets(int count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  /// The same number for all the members of a set.
  int find(int member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(int first, int second) { parents_[find(first)] = find(second); }

 private:
  std::vector<int> parents_;
};

}  // namespace rushlight
