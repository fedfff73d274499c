#include "tasks/c_api/handle.h"

#include <new>

namespace rushlight::tasks {
namespace {

// An Error gives `code`.
rushlight_status caught(ErrorCode code, const std::function<void()>& work) {
  try {
    work();
    return RUSHLIGHT_OK;
  } catch (const std::bad_alloc&) {
    return reported(Status(ErrorCode::kOutOfMemory, "out of memory"));
  } catch (const std::exception& error) {
    return reported(Status(code, error.what()));
  }
}

}  // namespace

rushlight_status make_task(rushlight_model* model, rushlight_task** task,
                           const std::function<std::unique_ptr<TaskState>(Model)>& make) {
  std::unique_ptr<rushlight_model> owned(model);
  if (task != nullptr) *task = nullptr;
  if (task == nullptr || model == nullptr) {
    return reported(Status(ErrorCode::kInvalidArgument,
                           "expected a model and a place for the task, found NULL"));
  }
  return caught(ErrorCode::kInvalidFile, [&] {
    auto handle = std::make_unique<rushlight_task>();
    handle->model = std::move(owned);
    Model& own = model->model.value();
    own.session().set_cancel_check(
        {[](void* context) { return static_cast<rushlight_task*>(context)->is_cancelled.load(); },
         handle.get()});
    handle->state = make(std::move(own));
    *task = handle.release();
  });
}

rushlight_status call_task(rushlight_task* task, const std::function<void()>& work) {
  const rushlight_status status = caught(ErrorCode::kInvalidArgument, [&] {
    given(task, "a task")->is_cancelled = false;
    work();
  });
  if (status == RUSHLIGHT_OK || task == nullptr || !task->is_cancelled) return status;
  return reported(Status(ErrorCode::kCancelled, "the call was cancelled"));
}

}  // namespace rushlight::tasks

void rushlight_close_task(rushlight_task* task) { delete task; }

void rushlight_cancel_task(rushlight_task* task) {
  if (task != nullptr) task->is_cancelled = true;
}
