#include "os/socket.h"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <memory>

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

namespace rushlight::os {
namespace {

std::atomic<int> stop_pipe = -1;

void handle_stop_signals(void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

void note_stop_signal(int /*number*/) {
  const int saved = errno;
  handle_stop_signals(SIG_DFL);
  [[maybe_unused]] const ssize_t count = write(stop_pipe, "", 1);
  errno = saved;
}

bool has_event(const File& file, short event) {
  pollfd entry = {file.descriptor(), event, 0};
  return poll(&entry, 1, 0) > 0;
}

void switch_on(const Socket& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.descriptor(), level, option, &on, sizeof on);
}

Result<size_t> count_or_failure(ssize_t count, const char* action) {
  if (count >= 0) return static_cast<size_t>(count);
  return errno == EAGAIN || errno == EINTR ? Result<size_t>(0) : failure_to(action);
}

}  // namespace

bool is_loopback(const std::string& host) {
  if (in_addr address{}; inet_pton(AF_INET, host.c_str(), &address) == 1)
    return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr address{}; inet_pton(AF_INET6, host.c_str(), &address) == 1)
    return IN6_IS_ADDR_LOOPBACK(&address);
  return host == "localhost";
}

Result<StopSignal> StopSignal::install() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) != 0) return failure_to("make a pipe");
  stop_pipe = ends[1];
  handle_stop_signals(note_stop_signal);
  return StopSignal(File(ends[0]), File(ends[1]));
}

StopSignal::~StopSignal() {
  if (writer_.descriptor() >= 0) handle_stop_signals(SIG_DFL);
}

bool StopSignal::has_arrived() const { return has_event(reader_, POLLIN); }

Result<Socket> Socket::listen(const std::string& host, int port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  // A resolver could take "localhost" elsewhere, and `is_loopback` has promised otherwise.
  const char* name = host == "localhost" ? "127.0.0.1" : host.c_str();
  if (const int error = getaddrinfo(name, std::to_string(port).c_str(), &hints, &found); error != 0)
    return Status(ErrorCode::kIo, "cannot find the address: ", gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);

  Socket socket(::socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket.descriptor() < 0) return failure_to("make a socket");
  switch_on(socket, SOL_SOCKET, SO_REUSEADDR);
  if (bind(socket.descriptor(), address->ai_addr, address->ai_addrlen) != 0 ||
      ::listen(socket.descriptor(), SOMAXCONN) != 0)
    return failure_to("listen");
  return socket;
}

int Socket::port() const {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.ss_family == AF_INET6 ? reinterpret_cast<sockaddr_in6&>(address).sin6_port
                                             : reinterpret_cast<sockaddr_in&>(address).sin_port);
}

Result<Socket> Socket::accept() const {
  Socket socket(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.descriptor() < 0) return failure_to("accept a connection");
  // Or a small write would wait some 40 ms for the last one to be acknowledged.
  switch_on(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

bool Socket::wait(Direction direction, std::chrono::milliseconds limit,
                  const StopSignal& stop) const {
  const short event = direction == Direction::kIn ? POLLIN : POLLOUT;
  std::array<pollfd, 2> entries = {
      {{descriptor_, event, 0}, {stop.reader_.descriptor(), POLLIN, 0}}};
  const int milliseconds = limit.count() > 0 ? static_cast<int>(limit.count()) : 0;
  return poll(entries.data(), entries.size(), milliseconds) > 0 && entries[1].revents == 0;
}

Result<size_t> Socket::receive(std::span<char> bytes) const {
  const ssize_t count = recv(descriptor_, bytes.data(), bytes.size(), 0);
  if (count == 0) return Status(ErrorCode::kIo, "the connection was closed");
  return count_or_failure(count, "receive");
}

Result<size_t> Socket::send(std::string_view bytes) const {
  return count_or_failure(::send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
}

void Socket::finish_sending() const { shutdown(descriptor_, SHUT_WR); }

bool Socket::has_hung_up() const { return has_event(*this, POLLRDHUP); }

}  // namespace rushlight::os
