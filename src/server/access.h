// Who may use the server.
#pragma once

#include <string_view>

namespace rushlight::server {

/// A request's headers of those names. One that is missing is empty.
struct Credentials {
  std::string_view authorization;
  std::string_view host;
  std::string_view origin;
};

/// Throws ApiError unless the request has `key`. With no key, the server listens on loopback alone,
/// and what is left to keep out is a web page in the user's browser: it shows in Origin, or in Host
/// if its own name was made to lead here.
void require_access(std::string_view key, const Credentials& credentials);

}  // namespace rushlight::server
