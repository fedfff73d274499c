#include "compiler/ir/strided.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

namespace rushlight {
namespace {

// Neighbouring dimensions that step through memory as one.
struct Run {
  SymInt size;
  SymInt stride;
};

// Innermost first.
std::vector<Run> runs_of(const Strided& layout) {
  std::vector<Run> runs;
  for (int dim = layout.rank() - 1; dim >= 0; --dim) {
    if (layout.sizes[dim] == 1) continue;
    if (!runs.empty() && layout.strides[dim] == runs.back().size * runs.back().stride) {
      runs.back().size = runs.back().size * layout.sizes[dim];
    } else {
      runs.push_back({layout.sizes[dim], layout.strides[dim]});
    }
  }
  return runs;
}

bool is_empty(const Shape& sizes) { return std::ranges::count(sizes, SymInt(0)) > 0; }

}  // namespace

Dims row_major(int rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dims with_innermost(int rank, int dim) {
  Dims order = row_major(rank);
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  return order;
}

Dims inverse(const Dims& permutation) {
  Dims result(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) result[permutation[i]] = static_cast<int>(i);
  return result;
}

Strided Strided::dense(const Shape& sizes) {
  return dense(sizes, row_major(static_cast<int>(sizes.size())));
}

Strided Strided::dense(const Shape& sizes, const Dims& order) {
  Strided layout = {sizes, Shape(sizes.size()), 0};
  SymInt stride = 1;
  for (const int dim : std::views::reverse(order)) {
    layout.strides[dim] = stride;
    stride = stride * sizes[dim];
  }
  return layout;
}

bool Strided::is_row_major() const {
  const std::vector<Run> runs = runs_of(*this);
  return runs.empty() || (runs.size() == 1 && runs[0].stride == 1) || is_empty(sizes);
}

Dims Strided::order() const {
  const auto is_free = [&](int dim) { return sizes[dim] == 1 || strides[dim] == 0; };
  Dims result = row_major(rank());
  Dims sorted = result;
  std::erase_if(sorted, is_free);
  std::ranges::sort(sorted, {},
                    [&](int dim) { return std::pair(-std::abs(strides[dim].example()), dim); });
  auto next = sorted.begin();
  for (int& dim : result) {
    if (!is_free(dim)) dim = *next++;
  }
  return result;
}

bool Strided::is_same_as(const Strided& other) const {
  if (sizes != other.sizes || offset != other.offset) return false;
  return std::ranges::all_of(row_major(rank()), [&](int dim) {
    return sizes[dim] == 1 || strides[dim] == other.strides[dim];
  });
}

Strided Strided::permute(const Dims& order) const {
  return {permuted(sizes, order), permuted(strides, order), offset};
}

Strided Strided::slice(int dim, const SymInt& start, const SymInt& length,
                       const SymInt& step) const {
  Strided result = *this;
  result.offset = offset + start * strides[dim];
  result.sizes[dim] = length;
  if (length != 1) result.strides[dim] = strides[dim] * step;
  return result;
}

std::optional<Strided> Strided::reshape(const Shape& shape) const {
  Strided result = dense(shape);
  result.offset = offset;
  const std::vector<Run> runs = runs_of(*this);
  if (runs.empty() || is_empty(sizes)) return result;

  // Each run but the outermost must be exactly filled by whole new dimensions.
  size_t run = 0;
  SymInt filled = 1;
  for (int dim = result.rank() - 1; dim >= 0; --dim) {
    result.strides[dim] = runs[run].stride * filled;
    filled = filled * shape[dim];
    if (run + 1 < runs.size() && filled == runs[run].size) {
      ++run;
      filled = 1;
    }
  }
  if (run + 1 < runs.size()) return std::nullopt;
  return result;
}

}  // namespace rushlight
