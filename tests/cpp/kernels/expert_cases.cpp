// Grouped layers, which are made from the cases of plain ones.
#include "kernels/cases.h"

namespace rushlight::test {

void add_mixtures(Cases& cases, const PlainLayer& plain) {
  constexpr int64_t kExperts = 5;
  const auto mixture = [&](const std::vector<double>& experts, int64_t depth, int64_t columns) {
    const auto rows = std::ssize(experts);
    Case test = plain(rows, depth, kExperts * columns);
    test.name += ", in experts";
    test.inputs[2] = floats({kExperts, columns}, with_gaps());
    test.inputs.push_back(Operand(DType::kI64, {rows}, {.step = 2}).filled(experts));
    test.output = floats({rows, columns}, with_gaps());
    return test;
  };
  // Runs that are longer than a tile, than a block of rows, and than what one thread is given.
  std::vector<double> sorted;
  for (const auto& [expert, rows] : {std::pair(0, 1), {1, 300}, {3, 7}, {4, 2}})
    sorted.insert(sorted.end(), rows, expert);
  cases.push_back(mixture(sorted, 40, 32));
  cases.push_back(mixture({3}, 530, 208));
  cases.push_back(mixture({4, 0, 2, 1, 0, 3}, 200, 144));
  cases.push_back(mixture({2, 2, 0, 4, 4, 4, 2}, 70, 16));
  add_with_epilogues(cases, mixture({1, 4, 4}, 96, 144), 1, with_gaps());
  for (const double outside : {kExperts, int64_t{-1}})
    cases.emplace_back(mixture({0, outside}, 32, 16)).fails = true;
}

}  // namespace rushlight::test
