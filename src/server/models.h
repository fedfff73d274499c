// The served models, by name.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "frontend/json.h"
#include "server/api_error.h"
#include "server/served_model.h"

namespace rushlight::server {

class Models {
 public:
  /// A model's name is its file's stem. What `options` points to must outlive it.
  Models(std::span<const std::string> paths, const ModelOptions& options, int sessions);

  /// Throws ApiError unless there is such a model, and `Task` runs it.
  template <class Task>
  ServedModel& find(std::string_view name) {
    ServedModel& model = named(name);
    if (!model.is_for<Task>()) refuse("model", "its task is not this endpoint's");
    return model;
  }

  /// The answers of /v1/models and /v1/models/NAME.
  Json list();
  Json describe(std::string_view name);

 private:
  ServedModel& named(std::string_view name);

  FairSemaphore cores_{1};
  std::map<std::string, ServedModel, std::less<>> models_;
  int64_t loaded_at_;
};

}  // namespace rushlight::server
