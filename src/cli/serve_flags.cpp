#include "cli/options.h"
#include "cli/serve.h"

namespace rushlight::cli {

void add_serve(CLI::App& app) {
  auto [command, request] =
      add_command(app, serve_command, "serve", "Serve models through OpenAI's HTTP API", R"(
  rushlight serve chat.rush                    # at http://127.0.0.1:8080/v1
  rushlight serve chat.rush minilm.rush speech.rush --port 0
  rushlight serve chat.rush --host 0.0.0.0 --api-key "$KEY")");
  server::ServerOptions& options = request.options;
  constexpr int kMaxRequests = server::ServerOptions::kMaxConnections;
  command
      .add_option("FILE", options.files, "What rushlight-export wrote. Its stem names the model")
      ->required();
  add_value(command, "--host", "H", options.host,
            "Default: 127.0.0.1. Any but loopback needs a key");
  add_value(command, "--port", "N", options.port, "Default: 8080. 0 picks a free one")
      ->check(CLI::Range(0, 65535));
  command
      .add_option_function<std::string>(
          "--api-key", [&key = request.api_key](const std::string& text) { key = text; },
          "What each request must give. Default: $RUSHLIGHT_API_KEY")
      ->option_text("K");
  add_value(command, "--sessions", "N", options.sessions,
            "How many requests a model works on at a time. Default: 4")
      ->check(CLI::Range(1, kMaxRequests));
  add_value(command, "--max-requests", "N", options.max_requests,
            "How many may be at work or waiting. Default: 64")
      ->check(CLI::Range(1, kMaxRequests));
  add_value(command, "--client-timeout", "S", options.client_timeout,
            "How long a client may stall. Default: 10")
      ->check(CLI::Range(1, 86400));
  add_machine_options(command, request.machine);
}

}  // namespace rushlight::cli
