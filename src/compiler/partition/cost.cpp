#include "compiler/partition/cost.h"

#include <algorithm>

#include "compiler/ops/attention.h"
#include "compiler/ops/epilogue.h"
#include "compiler/ops/indexing.h"
#include "compiler/ops/integer.h"
#include "compiler/ops/matrix.h"
#include "compiler/ops/recurrence.h"

namespace rushlight {
namespace {

// In one nanosecond.
constexpr double kTransferredBytes = 4;
constexpr double kCpuBytes = 10;
constexpr double kCpuProducts = 20;

constexpr double kDeviceSpeedup = 5;
constexpr double kDispatchTime = 3'000;
// One invocation applies the updates along a scatter's dimension, each after the last.
constexpr double kScatterStepTime = 200;

// An example is often smaller than the real inputs.
double example_of(const SymInt& size) {
  constexpr int64_t kUsualSize = 64;
  return static_cast<double>(std::max(size.example(), std::min(size.range().max, kUsualSize)));
}

double elements_of(Value value) {
  double count = 1;
  for (const SymInt& size : value.shape()) count *= example_of(size);
  return count;
}

double bytes_of(Value value) {
  return elements_of(value) * static_cast<double>(size_of(value.dtype()));
}

double products_of(const Node& node) {
  const auto row_of = [](Value x) { return elements_of(x) / std::max(example_of(x.size(0)), 1.0); };
  const double results = elements_of(node.outputs[0]);
  if (node.op->own_inputs > 0) return results * row_of(node.inputs[kWeight]);
  if (node.is(kMatmul)) return results * example_of(node.inputs[0].size(-1));
  if (node.is(kAttention)) return 2 * results * example_of(node.inputs[1].size(2));
  if (node.is(kRecurrence)) return elements_of(node.inputs[0]) * row_of(node.inputs[kWeight]);
  return 0;
}

double traffic_of(const Node& node) {
  // These touch only a part of their first operand.
  const bool picks = node.is(kTake) || node.is(kGather) || node.is(kDequantizingTake);
  const bool updates = node.op->updates_first_operand;
  double bytes = updates ? 0 : bytes_of(node.outputs[0]);
  for (const Value input : std::span(node.inputs).subspan(picks || updates ? 1 : 0))
    bytes += bytes_of(input);
  return bytes;
}

}  // namespace

double transfer_time(Value value) { return bytes_of(value) / kTransferredBytes; }

double time_saved(const Node& node) {
  const double cpu = std::max(products_of(node) / kCpuProducts, traffic_of(node) / kCpuBytes);
  double device = cpu / kDeviceSpeedup;
  device += kDispatchTime * (node.is(kRecurrence) ? example_of(node.inputs[0].size(0)) : 1);
  if (node.is(kScatter)) device += kScatterStepTime * example_of(node.inputs[1].size(node.dim()));
  return cpu - device;
}

}  // namespace rushlight
