#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>

namespace rushlight::server {

enum class HttpStatus : int {
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kRequestTimeout = 408,
  kLengthRequired = 411,
  kContentTooLarge = 413,
  kUnsupportedMediaType = 415,
  kTooManyRequests = 429,
  kHeadersTooLarge = 431,
  kInternalError = 500,
  kUnavailable = 503,
};

/// Why a request gets no answer. It is no Error, so that the tasks let it pass unchanged.
class ApiError : public std::runtime_error {
 public:
  /// `parameter` and `code` are OpenAI's "param" and "code". Empty ones are null.
  ApiError(HttpStatus status, const std::string& message, std::string_view parameter = {},
           std::string_view code = {});

  /// For any exception. What a task or the JSON reader refuses is the request's fault.
  static ApiError from(const std::exception& error);

  HttpStatus status() const { return status_; }
  /// In OpenAI's form.
  const std::string& json() const { return json_; }

 private:
  HttpStatus status_;
  std::string json_;
};

/// Throws the ApiError for a parameter that is missing, wrong or not supported.
[[noreturn]] void refuse(std::string_view parameter, std::string_view problem);

}  // namespace rushlight::server
