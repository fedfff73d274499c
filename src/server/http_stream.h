// Lets cpp-httplib read and write a Connection.
#pragma once

#include <ctime>
#include <string>

#include <httplib.h>

#include "server/api_error.h"
#include "server/connection.h"

namespace rushlight::server {

/// Older releases of the library buffer a line of any length, and any number of headers. So this
/// bounds all that it may read without handing over content: a request's line and headers, the size
/// line of a chunk, or the headers of a form's field.
class HttpStream final : public httplib::Stream {
 public:
  /// For one request.
  explicit HttpStream(Connection& client) : client_(client) {}

  /// Call it when the headers have been read, and whenever content arrives.
  void note_progress() { progress_at_ = client_.bytes_read(); }

  // Which of these are virtual depends on the library's release.
  // NOLINTBEGIN(modernize-use-override)
  ssize_t read(char* bytes, size_t size) {
    if (client_.bytes_read() - progress_at_ >= kMaxFramingBytes) {
      if (progress_at_ > 0) throw ApiError(HttpStatus::kBadRequest, "the body is malformed");
      throw ApiError(HttpStatus::kHeadersTooLarge, "expected at most 16 KiB of headers");
    }
    return static_cast<ssize_t>(client_.read({bytes, size}));
  }
  ssize_t write(const char* bytes, size_t size) {
    client_.write({bytes, size});
    return static_cast<ssize_t>(size);
  }
  bool is_readable() const { return true; }
  bool is_writable() const { return true; }
  bool wait_readable() const { return true; }
  bool wait_writable() const { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const {}
  socket_t socket() const { return client_.descriptor(); }
  std::time_t duration() const { return 0; }
  // NOLINTEND(modernize-use-override)

 private:
  static constexpr size_t kMaxFramingBytes = 16 << 10;

  Connection& client_;
  size_t progress_at_ = 0;
};

}  // namespace rushlight::server
