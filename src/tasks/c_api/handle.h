// What the C functions of all tasks share: the handle, and the way from exceptions to statuses.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "runtime/host/c_model.h"
#include "rushlight/image.h"
#include "rushlight/tasks.h"
#include "support/error.h"

namespace rushlight::tasks {

/// A C++ task, with the results that its caller may still read.
struct TaskState {
  virtual ~TaskState() = default;
};

}  // namespace rushlight::tasks

// In order of dependence, so that they are destroyed in reverse.
struct rushlight_task {
  /// What the task's model points into.
  std::unique_ptr<rushlight_model> model;
  std::atomic<bool> is_cancelled = false;
  std::unique_ptr<rushlight::tasks::TaskState> state;
  rushlight::Image image;
};

namespace rushlight::tasks {

rushlight_status make_task(rushlight_model* model, rushlight_task** task,
                           const std::function<std::unique_ptr<TaskState>(Model)>& make);

template <class State>
rushlight_status make_task(rushlight_model* model, rushlight_task** task) {
  return make_task(model, task, [](Model own) { return std::make_unique<State>(std::move(own)); });
}

rushlight_status call_task(rushlight_task* task, const std::function<void()>& work);

/// Calls `work` on the task's state, which must be a State.
template <class State>
rushlight_status call_task(rushlight_task* task, const std::function<void(State&)>& work) {
  return call_task(task, [&] {
    auto* state = dynamic_cast<State*>(task->state.get());
    if (state == nullptr) fail("expected {}, found another task", State::kName);
    work(*state);
  });
}

template <class T>
T* given(T* pointer, std::string_view what) {
  if (pointer == nullptr) fail("expected {}, found NULL", what);
  return pointer;
}

template <class T>
std::span<const T> given(const T* items, size_t count, std::string_view what) {
  return {count > 0 ? given(items, what) : items, count};
}

inline std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

/// The caller's options, which may be null, or of an earlier and shorter form.
template <class Options>
Options options_from(const Options* callers) {
  Options options = {};
  if (callers == nullptr) return options;
  if (callers->size < sizeof options.size)
    fail("options: expected `size` to be their sizeof, found {}", callers->size);
  std::memcpy(&options, callers, std::min(callers->size, sizeof options));
  return options;
}

}  // namespace rushlight::tasks
