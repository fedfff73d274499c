#include "cli/workload.h"

#include <algorithm>

#include "support/stopwatch.h"
#include "support/tensors.h"

namespace rushlight::cli {
namespace {

// The bounds on a benchmark that is limited by time. The upper one keeps the list of timings from
// showing in the peak memory.
constexpr size_t kMinRuns = 5;
constexpr size_t kMaxRuns = 20'000;

void zero_floats(std::span<const SharedTensor> inputs) {
  for (const SharedTensor& input : inputs) {
    if (is_float(input.view.dtype)) std::ranges::fill(bytes_of(input.view), std::byte{});
  }
}

}  // namespace

Workload::Workload(OpenModel& open, const CallRequest& request)
    : model_(open.model),
      index_(find_method(open, request)),
      method_(model_.program().method(index_)) {
  if (auto inputs = given_inputs(open, method_, request)) {
    arguments_.emplace(method_, std::move(*inputs));
    input_origin_ = request.inputs.empty() ? "sample" : "given";
    first_seconds_ = time_once();
    return;
  }

  // Integers of 1 come first: they mask nothing out and are safe divisors. But 0 is the only index
  // into a table of one row, and the only float that lies within every calibrated range.
  input_origin_ = "generated";
  Status failure;
  for (const auto& [integer, zeroes_floats] :
       {std::pair(1, false), {0, false}, {1, true}, {0, true}}) {
    std::vector<SharedTensor> inputs = make_up_inputs(method_, integer);
    if (zeroes_floats) zero_floats(inputs);
    arguments_.emplace(method_, std::move(inputs));
    const Result<double> seconds = try_once();
    if (seconds.ok()) {
      first_seconds_ = *seconds;
      return;
    }
    failure = seconds.status();
  }
  fail("{}: the model refuses generated inputs: {}. Give --input for {}", request.model.path,
       failure.message(), list_inputs(method_));
}

// Each run starts from the same state and inputs: a cache would otherwise fill up.
Result<double> Workload::try_once() {
  model_.reset();
  arguments_->restore();
  const Stopwatch stopwatch;
  RUSHLIGHT_TRY(model_.session().run(index_, arguments_->views()));
  return stopwatch.seconds();
}

double Workload::time_once(StepObserver* observer) {
  model_.session().set_observer(observer);
  const Result<double> seconds = try_once();
  model_.session().set_observer(nullptr);
  return value_of(seconds);
}

std::vector<double> Workload::measure(const Duration& duration, StepObserver* observer) {
  std::vector<double> times;
  const Stopwatch total;
  const auto is_enough = [&] {
    if (duration.runs) return std::ssize(times) == *duration.runs;
    return times.size() == kMaxRuns ||
           (times.size() >= kMinRuns && total.seconds() >= duration.seconds);
  };
  while (!is_enough()) times.push_back(time_once(observer));
  std::ranges::sort(times);
  return times;
}

Profile Workload::profile(const Duration& duration) {
  Profiler profiler(method_);
  const int64_t runs = std::ssize(measure(duration, &profiler));
  return {method_, profiler.totals(), runs, measure_limits(model_.isa(), model_.thread_count())};
}

}  // namespace rushlight::cli
