// Prints the most memory that a model's tensors hold at once: the least that any arena could be.
// It watches a run, so it owes nothing to the compiler's planner.
//
//   rushlight_live_bytes MODEL.rush
#include <algorithm>
#include <iostream>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "base/extent.h"
#include "frontend/errors.h"
#include "frontend/inputs.h"
#include "rushlight/model.h"

namespace rushlight {
namespace {

/// A cache line is live from the step that writes it to the last that reads what that wrote.
class Liveness final : public StepObserver {
 public:
  void before_step(int /*step*/) override { changes_.push_back(0); }

  void after_step(int /*step*/, std::span<const TensorView> inputs,
                  std::span<const TensorView> outputs) override {
    const size_t now = changes_.size() - 2;
    const auto keep_until_now = [&](size_t& first_uncounted) {
      ++changes_[first_uncounted];
      --changes_[first_uncounted = now + 1];
    };
    for_each_line(inputs, [&](uintptr_t line) {
      if (const auto entry = lines_.find(line); entry != lines_.end())
        keep_until_now(entry->second);
    });
    for_each_line(outputs, [&](uintptr_t line) {
      keep_until_now(lines_[line] = std::max(lines_[line], now));
    });
  }

  int64_t peak_bytes() const {
    std::vector<int64_t> live(changes_.size());
    std::partial_sum(changes_.begin(), changes_.end(), live.begin());
    return std::ranges::max(live) * static_cast<int64_t>(kAlignment);
  }

 private:
  static void for_each_line(std::span<const TensorView> views, const auto& function) {
    for (const TensorView& view : views) {
      if (view.layout != Layout::kStrided || view.element_count() == 0) continue;
      const Extent extent = extent_of(view).value_or(Extent());
      const auto start = reinterpret_cast<uintptr_t>(view.data);
      const uintptr_t last = (start + extent.end - 1) / kAlignment;
      for (uintptr_t line = (start + extent.begin) / kAlignment; line <= last; ++line)
        function(line);
    }
  }

  std::vector<int64_t> changes_ = {0};  // In the number of live lines, as each step starts.
  std::unordered_map<uintptr_t, size_t> lines_;  // For each written one, its first uncounted step.
};

int64_t live_bytes(const char* path) {
  Model model = value_of(Model::open(path));
  const MethodInfo method = model.program().method(value_of(model.default_method()));
  const Arguments arguments(method, make_up_inputs(method, 1));
  Liveness liveness;
  model.session().set_observer(&liveness);
  require_ok(model.run(arguments.views()));
  return liveness.peak_bytes();
}

}  // namespace
}  // namespace rushlight

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: rushlight_live_bytes MODEL.rush\n";
    return 2;
  }
  try {
    std::cout << rushlight::live_bytes(argv[1]) << "\n";
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  }
}
