#include "cli/serve.h"

#include <cstdio>
#include <cstdlib>

#include "cli/open_model.h"
#include "frontend/errors.h"

namespace rushlight::cli {

void serve_command(const ServeRequest& request) {
  // It is likely a shell's variable that was never set, and must not leave the server open.
  if (request.api_key && request.api_key->empty())
    throw UsageError("--api-key: expected a key, found an empty string");
  server::ServerOptions options = request.options;
  const char* inherited = std::getenv("RUSHLIGHT_API_KEY");
  options.api_key = request.api_key.value_or(inherited != nullptr ? inherited : "");
  server::serve(options, options_of(request.machine), [](const std::string& url) {
    fmt::print("Listening on {}\n", url);
    std::fflush(stdout);
  });
}

}  // namespace rushlight::cli
