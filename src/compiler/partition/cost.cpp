#include "compiler/partition/cost.h"

#include <algorithm>

#include "compiler/ops/indexing.h"
#include "compiler/ops/recurrence.h"
#include "compiler/partition/example_call.h"
#include "format/work.h"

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
int64_t usual_size(const SymInt& size) {
  constexpr int64_t kUsualSize = 64;
  return std::max(size.example(), std::min(size.range().max, kUsualSize));
}

double example_of(const SymInt& size) { return static_cast<double>(usual_size(size)); }

}  // namespace

double transfer_time(Value value) {
  auto bytes = static_cast<double>(size_of(value.dtype()));
  for (const SymInt& size : value.shape()) bytes *= example_of(size);
  return bytes / kTransferredBytes;
}

double time_saved(const Node& node) {
  const Work work = work_of(node.op->name, ExampleCall(node, usual_size).record());
  const double cpu = std::max(work.products() / kCpuProducts, work.bytes / kCpuBytes);
  double device = cpu / kDeviceSpeedup;
  device += kDispatchTime * (node.is(kRecurrence) ? example_of(node.inputs[0].size(0)) : 1);
  if (node.is(kScatter)) device += kScatterStepTime * example_of(node.inputs[1].size(node.dim()));
  return cpu - device;
}

}  // namespace rushlight
