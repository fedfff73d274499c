// What the bindings of the tasks have in common.
#pragma once

#include <string>
#include <string_view>

#include <nanobind/stl/string.h>

#include "bindings.h"
#include "frontend/report.h"
#include "sharing.h"

namespace rushlight::python {

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Task>
class Shared {
 public:
  Shared(const Source& source, const LoadOptions& options)
      : Shared(source, open_model(source, model_options(options))) {}

  const Task& task() const { return task_; }

  /// Runs `work` on the task under its lock, and returns its result.
  auto result_of(const auto& work) {
    decltype(work(task_)) result;
    turns_.take([&] { result = work(task_); });
    return result;
  }
  /// The same, with the result as JSON.
  std::string in_turn(const auto& work) {
    return result_of([&](Task& task) { return std::string(to_json(work(task)).text()); });
  }

 private:
  Shared(Source source, Model model)
      : source_(std::move(source)), turns_(model), task_(std::move(model)) {}

  Source source_;
  Turns turns_;
  Task task_;
};

template <class Task>
nb::class_<Shared<Task>> bind_task(nb::module_& module, const char* name) {
  return nb::class_<Shared<Task>>(module, name).def(nb::init<const Source&, const LoadOptions&>());
}

/// From a thread without the GIL.
template <class... Arguments>
bool wants_more(nb::handle callback, const Arguments&... arguments) {
  if (callback.is_none()) return true;
  const nb::gil_scoped_acquire locked;
  return !callback(arguments...).is(Py_False);
}

}  // namespace rushlight::python
