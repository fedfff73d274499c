#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "server/server.h"

namespace rushlight::cli {

struct ServeRequest {
  server::ServerOptions options;
  ModelRequest machine;                ///< Its path is not used.
  std::optional<std::string> api_key;  ///< If unset, it comes from the environment.
};

void serve_command(const ServeRequest& request);

}  // namespace rushlight::cli
