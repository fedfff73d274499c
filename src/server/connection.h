// The bytes to and from one client, and the limits on how slowly they may move.
#pragma once

#include <array>
#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "os/socket.h"

namespace rushlight::server {

/// Failures throw ApiError. One thread uses it.
class Connection {
 public:
  /// The client may keep the server waiting for `timeout` in each request. Each byte that moves
  /// earns some of that back, so that a large body needs only a modest, steady rate.
  Connection(os::Socket socket, const os::StopSignal& stop, std::chrono::seconds timeout);

  /// Waits for the first byte of a request. False if the client has gone or stays silent.
  bool await_request();
  /// Returns how many bytes it read, which is at least one.
  size_t read(std::span<char> bytes);
  /// Counts from the start of the request.
  size_t bytes_read() const { return bytes_read_; }

  /// Only adds to the buffer.
  void write(std::string_view bytes) { output_ += bytes; }
  /// Sends as much of the buffer as takes no waiting.
  void send_some();
  void flush();
  /// Empties the buffer, unless some of the response has been sent. Says whether it did.
  bool take_back_response();
  /// Sends the buffer as far as it can, and never throws. Closing a socket with input unread resets
  /// it, which can lose the response. So if it `may_wait`, it reads on until the client closes.
  void close(bool may_wait);

  /// Throws if the client has gone, or if the server is stopping.
  void require_wanted() const;
  int descriptor() const { return socket_.descriptor(); }

 private:
  using Seconds = std::chrono::duration<double>;

  void wait(os::Socket::Direction direction);
  /// The count of a transfer that succeeded.
  size_t credited(const Result<size_t>& moved);

  os::Socket socket_;
  const os::StopSignal& stop_;
  std::chrono::seconds timeout_;
  Seconds patience_;

  std::array<char, 16384> input_;
  std::span<const char> unread_;  // A part of `input_`.
  size_t bytes_read_ = 0;

  std::string output_;
  size_t output_sent_ = 0;
  bool has_responded_ = false;
};

}  // namespace rushlight::server
