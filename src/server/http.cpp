// cpp-httplib parses requests and frames responses. The sockets and the limits are ours, since its
// older releases bound neither headers, chunked bodies nor slow clients, and hide a hang-up.
//
// Every refusal is an exception that passes through the library, and ends the connection. So a body
// that was not read can never be taken for the next request.
#include "server/http.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <exception>
#include <mutex>
#include <optional>

#include <fmt/core.h>
#include <httplib.h>

#include "server/access.h"
#include "server/endpoints.h"
#include "server/http_stream.h"

namespace rushlight::server {
namespace {

constexpr size_t kMaxJsonBytes = 4 << 20;
constexpr size_t kMaxFormBytes = 26 << 20;  // A file of OpenAI's 25 MiB, and the other fields.
constexpr size_t kMaxFormFields = 32;

constexpr std::string_view kModelsPath = "/v1/models";
constexpr std::string_view kTranscriptionsPath = "/v1/audio/transcriptions";

struct JsonEndpoint {
  std::string_view path;
  Reply (*answer)(Models& models, const Connection& client, std::string_view body);
};
constexpr std::array<JsonEndpoint, 3> kJsonEndpoints = {{{"/v1/chat/completions", chat_completions},
                                                         {"/v1/completions", completions},
                                                         {"/v1/embeddings", embeddings}}};

const JsonEndpoint* json_endpoint(std::string_view path) {
  const auto* found = std::ranges::find(kJsonEndpoints, path, &JsonEndpoint::path);
  return found == kJsonEndpoints.end() ? nullptr : found;
}

void write_error(Connection& client, const ApiError& error) {
  const bool needs_key = error.status() == HttpStatus::kUnauthorized;
  client.write(
      fmt::format("HTTP/1.1 {} Error\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{}"
                  "Connection: close\r\n\r\n{}",
                  static_cast<int>(error.status()), error.json().size(),
                  needs_key ? "WWW-Authenticate: Bearer\r\n" : "", error.json()));
}

// Empty if it is missing.
std::string only_header(const httplib::Request& request, const std::string& name) {
  if (request.get_header_value_count(name) > 1)
    throw ApiError(HttpStatus::kBadRequest, name + ": expected this header only once");
  // Older releases decode "%00", at which `get_header_value` would cut the value off.
  const auto found = request.headers.find(name);
  return found == request.headers.end() ? "" : found->second;
}

void require_at_most(size_t limit, size_t bytes) {
  if (bytes <= limit) return;
  throw ApiError(HttpStatus::kContentTooLarge,
                 fmt::format("expected a body of at most {} MiB", limit >> 20));
}

// Refuses a body whose end is in doubt, or whose size is known to be too large.
void require_plain_body(const httplib::Request& request, size_t limit) {
  if (const std::string coding = only_header(request, "Content-Encoding");
      !coding.empty() && coding != "identity")
    throw ApiError(HttpStatus::kUnsupportedMediaType, "Content-Encoding: none is supported");
  const std::string length = only_header(request, "Content-Length");
  if (const std::string coding = only_header(request, "Transfer-Encoding"); !coding.empty()) {
    if (coding == "chunked" && length.empty()) return;
    throw ApiError(HttpStatus::kBadRequest,
                   "Transfer-Encoding: expected chunked, and no Content-Length");
  }
  if (length.empty()) throw ApiError(HttpStatus::kLengthRequired, "expected a Content-Length");
  size_t bytes = 0;
  const char* end = length.data() + length.size();
  const auto [stop, error] = std::from_chars(length.data(), end, bytes);
  if (stop != end || error != std::errc())
    throw ApiError(HttpStatus::kBadRequest, "Content-Length: expected a count of bytes");
  require_at_most(limit, bytes);
}

// The library's server for one connection.
class HttpSession final : httplib::Server {
 public:
  HttpSession(Service& service, Connection& client) : service_(service), client_(client) {
    svr_sock_ = client.descriptor();  // Without one, the library takes itself to be stopping.
    set_keep_alive_timeout(service.idle_seconds);
    set_keep_alive_max_count(INT32_MAX);
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      return admit(request, response);
    });
    Post(".*", [this](const httplib::Request& request, httplib::Response& response,
                      const httplib::ContentReader& reader) { post(request, response, reader); });
    set_exception_handler([](const httplib::Request&, httplib::Response&,
                             const std::exception_ptr& error) { std::rethrow_exception(error); });
    set_error_handler([](const httplib::Request&, httplib::Response& response) -> void {
      throw ApiError(static_cast<HttpStatus>(response.status), "the request is not valid HTTP");
    });
  }
  ~HttpSession() override { svr_sock_ = INVALID_SOCKET; }

  // Returns whether another request may follow.
  bool answer_next() {
    stream_.emplace(client_);
    bool is_last = false;
    const bool is_answered = process(*this, is_last, [&](httplib::Request& request) {
      // Each would have the library change the response. Compression would also hold events back.
      request.ranges.clear();
      request.headers.erase("Accept-Encoding");
      is_last |= request.version == "HTTP/1.0";
    });
    client_.flush();
    if (place_) place_.unlock();
    return is_answered && !is_last;
  }

 private:
  // Release 0.18 added the addresses, which nothing here uses.
  static bool process(auto& self, bool& is_last,
                      const std::function<void(httplib::Request&)>& set_up) {
    if constexpr (requires { self.process_request(*self.stream_, false, is_last, set_up); }) {
      return self.process_request(*self.stream_, false, is_last, set_up);
    } else {
      return self.process_request(*self.stream_, "", 0, "", 0, false, is_last, set_up);
    }
  }

  // Runs before the body is read.
  HandlerResponse admit(const httplib::Request& request, httplib::Response& response) {
    stream_->note_progress();
    require_access(service_.api_key,
                   {only_header(request, "Authorization"), only_header(request, "Host"),
                    only_header(request, "Origin")});
    const std::string_view path = request.path;
    const bool names_model = path.starts_with(std::string(kModelsPath) + "/");
    const bool runs_model = path == kTranscriptionsPath || json_endpoint(path) != nullptr;
    if (!runs_model && !names_model && path != kModelsPath)
      throw ApiError(HttpStatus::kNotFound, fmt::format("there is no endpoint {}", path));
    if (const char* method = runs_model ? "POST" : "GET"; request.method != method)
      throw ApiError(HttpStatus::kMethodNotAllowed,
                     fmt::format("expected {} for {}", method, path));
    if (runs_model) return HandlerResponse::Unhandled;

    if (const std::string length = only_header(request, "Content-Length");
        request.has_header("Transfer-Encoding") || (!length.empty() && length != "0"))
      throw ApiError(HttpStatus::kBadRequest, "expected no body with GET");
    Models& models = service_.models;
    const Json body =
        names_model ? models.describe(path.substr(kModelsPath.size() + 1)) : models.list();
    response.set_content(body.text(), "application/json");
    return HandlerResponse::Handled;
  }

  void post(const httplib::Request& request, httplib::Response& response,
            const httplib::ContentReader& reader) {
    const JsonEndpoint* endpoint = json_endpoint(request.path);
    const bool takes_form = endpoint == nullptr;
    require_plain_body(request, takes_form ? kMaxFormBytes : kMaxJsonBytes);
    if (request.is_multipart_form_data() != takes_form) {
      throw ApiError(HttpStatus::kUnsupportedMediaType,
                     takes_form ? "expected multipart/form-data" : "expected application/json");
    }
    if (!place_.try_lock())
      throw ApiError(HttpStatus::kTooManyRequests, "the queue is full; try again later");

    Reply reply = takes_form ? transcriptions(service_.models, client_, read_form(reader))
                             : endpoint->answer(service_.models, client_, read_text(reader));
    if (!reply.stream) return response.set_content(reply.body, reply.type);
    const auto provide = [this, stream = std::move(reply.stream)](size_t /*offset*/,
                                                                  httplib::DataSink& sink) {
      send_events(stream, sink);
      return true;
    };
    response.set_header("Cache-Control", "no-cache");
    if (request.version == "HTTP/1.0")
      return response.set_content_provider("text/event-stream", provide);
    response.set_chunked_content_provider("text/event-stream", provide);
  }

  // Appends content to `*target`. The limit is on the bytes that arrive, with their framing.
  httplib::ContentReceiver receiver(std::string*& target, size_t limit) {
    return [this, &target, limit, start = client_.bytes_read()](const char* bytes, size_t size) {
      require_at_most(limit, client_.bytes_read() - start);
      stream_->note_progress();
      target->append(bytes, size);
      return true;
    };
  }

  std::string read_text(const httplib::ContentReader& reader) {
    std::string text;
    std::string* target = &text;
    if (!reader(receiver(target, kMaxJsonBytes)))
      throw ApiError(HttpStatus::kBadRequest, "the body is malformed");
    return text;
  }

  Form read_form(const httplib::ContentReader& reader) {
    Form form;
    std::string* target = nullptr;
    const auto start_field = [&](const auto& field) {
      target = &form.emplace(field.name, "")->second;
      return form.size() <= kMaxFormFields;
    };
    if (!reader(start_field, receiver(target, kMaxFormBytes))) {
      throw ApiError(
          HttpStatus::kBadRequest,
          fmt::format("expected a well-formed form of at most {} fields", kMaxFormFields));
    }
    return form;
  }

  // Nothing waits for the client here, so a slow reader holds neither a session nor the cores.
  void send_events(const std::function<void(const SendEvent&)>& stream, httplib::DataSink& sink) {
    bool has_begun = false;
    const auto write = [&](std::string_view data) {
      const std::string event = fmt::format("data: {}\n\n", data);
      sink.write(event.data(), event.size());
    };
    try {
      stream([&](const Json& event) {
        has_begun = true;
        write(event.text());
        client_.send_some();
      });
      write("[DONE]");
    } catch (const std::exception& error) {
      if (!has_begun) throw;
      write(ApiError::from(error).json());
    }
    sink.done();
  }

  Service& service_;
  Connection& client_;
  std::optional<HttpStream> stream_;
  std::unique_lock<FairSemaphore> place_{service_.places, std::defer_lock};
};

}  // namespace

void serve_client(Service& service, Connection& client) {
  try {
    HttpSession session(service, client);
    while (client.await_request() && session.answer_next()) {
    }
  } catch (const std::exception& error) {
    if (!client.take_back_response()) return;
    write_error(client, ApiError::from(error));
    client.close(true);
  }
}

void turn_away(Connection& client) {
  write_error(client,
              {HttpStatus::kUnavailable, "there are too many connections; try again later"});
  client.close(false);
}

}  // namespace rushlight::server
