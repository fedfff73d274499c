#include "format/cell.h"
#include "kernels/cases.h"

namespace rushlight::test {
namespace {

// With `width` below `units`, the cell has a projection.
Case recurrence(Cell cell, int64_t steps, int64_t batch, int64_t units, int64_t width) {
  const int64_t gates = gate_count(cell) * units;
  const int64_t state = cell == Cell::kLstm ? width + units : width;
  // Rows that sum to less than 1 keep an error from growing with each step.
  const auto shrunk = [&](int64_t, double value) { return value / static_cast<double>(units); };
  Case test = {text_of({static_cast<int64_t>(cell), steps, batch, units, width}),
               {floats({steps, batch, gates}, {.order = {1, 0, 2}, .gap = 1}).flipped(0),
                Operand::panels({gates, width}).filled(shrunk), floats({gates}),
                floats({batch, state}, with_gaps())},
               floats({steps, batch, state}, with_gaps()),
               {static_cast<int64_t>(cell)},
               sum_of(units + 8)};
  if (width < units) test.inputs.push_back(floats({width, units}, with_gaps()).filled(shrunk));
  return test;
}

}  // namespace

Cases recurrence_cases() {
  Cases cases;
  for (const Cell cell : {Cell::kTanh, Cell::kRelu, Cell::kGru, Cell::kLstm}) {
    cases.push_back(recurrence(cell, 1, 1, 1, 1));
    cases.push_back(recurrence(cell, 9, 1, 35, 35));
    cases.push_back(recurrence(cell, 3, 7, 16, 16));
    Case& special = cases.emplace_back(recurrence(cell, 3, 3, 5, 5));
    special.name += ", not finite";
    special.inputs[0].with_specials({1, 5 * gate_count(cell) + 2, 10 * gate_count(cell) + 3});
  }
  cases.push_back(recurrence(Cell::kLstm, 4, 3, 21, 6));
  cases.push_back(recurrence(Cell::kLstm, 2, 13, 130, 70));
  // Threads share out the units, whose gates straddle panels, and then the samples.
  cases.push_back(recurrence(Cell::kGru, 3, 1, 233, 233));
  cases.push_back(recurrence(Cell::kLstm, 3, 110, 30, 30));
  return cases;
}

}  // namespace rushlight::test
