#include "server/api_error.h"

#include <new>

#include "frontend/json.h"
#include "support/error.h"

namespace rushlight::server {
namespace {

std::string error_object(HttpStatus status, std::string_view message, std::string_view parameter,
                         std::string_view code) {
  const auto or_null = [](std::string_view text) { return text.empty() ? Json::null() : text; };
  const bool is_ours =
      status >= HttpStatus::kInternalError || status == HttpStatus::kTooManyRequests;
  const Json error = Json::object({{"message", message},
                                   {"type", is_ours ? "server_error" : "invalid_request_error"},
                                   {"param", or_null(parameter)},
                                   {"code", or_null(code)}});
  return Json::object({{"error", error}}).text();
}

}  // namespace

ApiError::ApiError(HttpStatus status, const std::string& message, std::string_view parameter,
                   std::string_view code)
    : std::runtime_error(message),
      status_(status),
      json_(error_object(status, message, parameter, code)) {}

ApiError ApiError::from(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const ApiError*>(&error)) return *ours;
  if (dynamic_cast<const Error*>(&error) != nullptr) return {HttpStatus::kBadRequest, error.what()};
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return {HttpStatus::kUnavailable, "out of memory"};
  return {HttpStatus::kInternalError, error.what()};
}

void refuse(std::string_view parameter, std::string_view problem) {
  throw ApiError(HttpStatus::kBadRequest, fmt::format("{}: {}", parameter, problem), parameter);
}

}  // namespace rushlight::server
