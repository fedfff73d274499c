#include "server/access.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "os/socket.h"
#include "server/api_error.h"

namespace rushlight::server {
namespace {

std::string lower_case(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return std::tolower(c); });
  return result;
}

// The time depends on the length of `given`, and not on where the two differ.
bool equals_in_constant_time(std::string_view given, std::string_view key) {
  volatile size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  return difference == 0;
}

// `authority` is HOST or HOST:PORT.
bool names_loopback(std::string_view authority) {
  const size_t last = authority.find_last_not_of("0123456789");
  if (last != std::string_view::npos && authority[last] == ':')
    authority = authority.substr(0, last);
  if (authority.starts_with('[') && authority.ends_with(']'))
    authority = authority.substr(1, authority.size() - 2);
  return authority.find('\0') == std::string_view::npos && os::is_loopback(lower_case(authority));
}

bool is_local_origin(std::string_view origin) {
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"http://", "https://"}, [&](std::string_view scheme) {
        return origin.starts_with(scheme) && names_loopback(origin.substr(scheme.size()));
      });
}

}  // namespace

void require_access(std::string_view key, const Credentials& credentials) {
  const auto& [authorization, host, origin] = credentials;
  if (!key.empty()) {
    constexpr std::string_view kScheme = "bearer ";
    if (lower_case(authorization.substr(0, kScheme.size())) == kScheme &&
        equals_in_constant_time(authorization.substr(kScheme.size()), key))
      return;
    throw ApiError(HttpStatus::kUnauthorized,
                   "expected the server's key, in the header 'Authorization: Bearer KEY'", {},
                   "invalid_api_key");
  }
  const auto foreign = [](const std::string& header) {
    return ApiError(HttpStatus::kForbidden,
                    header +
                        ": expected localhost or a loopback address; to allow others, start "
                        "the server with --api-key");
  };
  if (!names_loopback(host)) throw foreign("Host");
  if (!origin.empty() && !is_local_origin(origin)) throw foreign("Origin");
}

}  // namespace rushlight::server
