// OpenAI's HTTP API. docs/server.md is its manual.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rushlight/model.h"

namespace rushlight::server {

struct ServerOptions {
  /// Each connection has a thread and a file descriptor, of which a process may open 1,024.
  static constexpr int kMaxConnections = 512;

  /// What `rushlight-export` wrote.
  std::vector<std::string> files;
  std::string host = "127.0.0.1";
  int port = 8080;
  /// Empty for none.
  std::string api_key;
  /// How many requests each model works on at a time.
  int sessions = 4;
  /// How many requests may be at work or waiting, over all models.
  int max_requests = 64;
  /// How many seconds a client may keep the server waiting.
  int client_timeout = 10;
};

/// Loads the files, tells `on_ready` the base URL, and serves until SIGINT or SIGTERM.
void serve(const ServerOptions& options, const ModelOptions& model_options,
           const std::function<void(const std::string& url)>& on_ready);

}  // namespace rushlight::server
