// What a server needs: TCP sockets that never block, and the signals that end it.
#pragma once

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "os/file.h"

namespace rushlight::os {

/// Whether `host` is "localhost", or a numeric address of the loopback interface. No name is looked
/// up, since whoever owns a name decides where it leads.
bool is_loopback(const std::string& host);

/// Catches the first SIGINT or SIGTERM. A second ends the process as usual. One may exist at a
/// time.
class StopSignal {
 public:
  static Result<StopSignal> install();

  StopSignal(StopSignal&& other) noexcept = default;
  ~StopSignal();

  /// Any thread may call it.
  bool has_arrived() const;

 private:
  friend class Socket;
  StopSignal(File reader, File writer) : reader_(std::move(reader)), writer_(std::move(writer)) {}

  File reader_;  // Of a pipe that is never read, and so stays readable once the signal has come.
  File writer_;
};

class Socket : public File {
 public:
  enum class Direction : uint8_t { kIn, kOut };

  using File::File;

  /// Port 0 picks a free one.
  static Result<Socket> listen(const std::string& host, int port);
  int port() const;
  /// Fails if no connection is waiting.
  Result<Socket> accept() const;

  /// Whether the socket became ready before `limit` had passed and before the signal came.
  bool wait(Direction direction, std::chrono::milliseconds limit, const StopSignal& stop) const;
  /// Both return the count of bytes moved, which is 0 if they would have to wait. They fail once
  /// the peer has gone.
  Result<size_t> receive(std::span<char> bytes) const;
  Result<size_t> send(std::string_view bytes) const;
  /// Tells the peer that nothing more will be sent.
  void finish_sending() const;
  /// Whether the peer has closed its end, even if there is still something to receive.
  bool has_hung_up() const;
};

}  // namespace rushlight::os
