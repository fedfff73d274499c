#include "server/server.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <list>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "frontend/errors.h"
#include "os/socket.h"
#include "server/http.h"

namespace rushlight::server {
namespace {

void require_safe(const ServerOptions& options) {
  if (options.api_key.empty() && !os::is_loopback(options.host)) {
    throw UsageError(fmt::format(
        "--host {}: any host but loopback needs a key; give --api-key, or set RUSHLIGHT_API_KEY",
        options.host));
  }
  // Older releases of cpp-httplib take a percent sign in a header for an escape.
  const auto fits_a_header = [](char c) { return c > ' ' && c <= '~' && c != '%'; };
  if (!std::ranges::all_of(options.api_key, fits_a_header))
    throw UsageError("--api-key: expected printable ASCII, without spaces or percent signs");
}

std::string base_url(const std::string& host, int port) {
  const bool is_ipv6 = host.find(':') != std::string::npos;
  return fmt::format("http://{}:{}/v1", is_ipv6 ? "[" + host + "]" : host, port);
}

}  // namespace

void serve(const ServerOptions& options, const ModelOptions& model_options,
           const std::function<void(const std::string& url)>& on_ready) {
  using std::chrono_literals::operator""s;
  using std::chrono_literals::operator""ms;
  require_safe(options);
  Service service = {options.api_key, Models(options.files, model_options, options.sessions),
                     FairSemaphore(options.max_requests), options.client_timeout};
  const os::StopSignal stop = value_of(os::StopSignal::install());
  os::Socket listener = with_context(fmt::format("{}, port {}", options.host, options.port), [&] {
    return value_of(os::Socket::listen(options.host, options.port));
  });
  on_ready(base_url(options.host, listener.port()));

  // Destroying one waits for its thread, which the signal ends.
  std::list<std::future<void>> clients;
  while (!stop.has_arrived()) {
    const bool has_caller = listener.wait(os::Socket::Direction::kIn, 1s, stop);
    clients.remove_if(
        [](auto& client) { return client.wait_for(0s) == std::future_status::ready; });
    if (!has_caller) continue;
    Result<os::Socket> socket = listener.accept();
    if (!socket.ok()) {
      std::this_thread::sleep_for(10ms);  // It may be out of descriptors until a client leaves.
      continue;
    }
    const auto connection = std::make_shared<Connection>(
        std::move(*socket), stop, std::chrono::seconds(options.client_timeout));
    try {
      if (std::ssize(clients) < ServerOptions::kMaxConnections) {
        clients.push_back(std::async(std::launch::async, [&service, own = connection]() mutable {
          // The future keeps this function, and must not keep the socket open.
          serve_client(service, *std::exchange(own, nullptr));
        }));
      } else {
        turn_away(*connection);
      }
    } catch (const std::system_error&) {
      turn_away(*connection);
    }
  }
  listener.close();
}

}  // namespace rushlight::server
