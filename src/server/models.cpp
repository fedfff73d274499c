#include "server/models.h"

#include <ctime>
#include <filesystem>
#include <ranges>

#include "frontend/errors.h"
#include "support/lists.h"

namespace rushlight::server {

Models::Models(std::span<const std::string> paths, const ModelOptions& options, int sessions)
    : loaded_at_(std::time(nullptr)) {
  for (const std::string& path : paths) {
    const std::string name = std::filesystem::path(path).stem().string();
    if (!models_.try_emplace(name, path, options, sessions, cores_).second)
      throw UsageError(fmt::format("{}: another file also gives the name '{}'", path, name));
  }
}

ServedModel& Models::named(std::string_view name) {
  if (const auto found = models_.find(name); found != models_.end()) return found->second;
  throw ApiError(HttpStatus::kNotFound,
                 fmt::format("model: expected one of {}; found '{}'",
                             comma_list(std::views::keys(models_)), name),
                 "model", "model_not_found");
}

Json Models::describe(std::string_view name) {
  named(name);
  return Json::object(
      {{"id", name}, {"object", "model"}, {"created", loaded_at_}, {"owned_by", "rushlight"}});
}

Json Models::list() {
  const auto entry = [&](const auto& model) { return describe(model.first); };
  return Json::object({{"object", "list"}, {"data", Json::array(models_, entry)}});
}

}  // namespace rushlight::server
