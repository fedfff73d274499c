#include "server/connection.h"

#include <algorithm>

#include "server/api_error.h"
#include "support/stopwatch.h"

namespace rushlight::server {
namespace {

using Direction = os::Socket::Direction;

constexpr double kMinBytesPerSecond = 16384;

ApiError hung_up() { return {HttpStatus::kBadRequest, "the client closed the connection"}; }

}  // namespace

Connection::Connection(os::Socket socket, const os::StopSignal& stop, std::chrono::seconds timeout)
    : socket_(std::move(socket)), stop_(stop), timeout_(timeout), patience_(timeout) {}

bool Connection::await_request() {
  patience_ = timeout_;
  bytes_read_ = 0;
  has_responded_ = false;
  if (!unread_.empty()) return !stop_.has_arrived();
  if (!socket_.wait(Direction::kIn, timeout_, stop_)) return false;
  const Result<size_t> count = socket_.receive(input_);
  if (count.ok()) unread_ = std::span(input_).first(*count);
  return count.ok();
}

void Connection::require_wanted() const {
  if (stop_.has_arrived()) throw ApiError(HttpStatus::kUnavailable, "the server is stopping");
  if (socket_.has_hung_up()) throw hung_up();
}

void Connection::wait(Direction direction) {
  const Stopwatch watch;
  const bool is_ready =
      socket_.wait(direction, std::chrono::ceil<std::chrono::milliseconds>(patience_), stop_);
  patience_ -= Seconds(watch.seconds());
  if (is_ready && patience_.count() > 0) return;
  require_wanted();
  throw ApiError(HttpStatus::kRequestTimeout, "the client is too slow");
}

size_t Connection::credited(const Result<size_t>& moved) {
  if (!moved.ok()) throw hung_up();
  const Seconds earned(static_cast<double>(*moved) / kMinBytesPerSecond);
  patience_ = std::min<Seconds>(patience_ + earned, timeout_);
  return *moved;
}

size_t Connection::read(std::span<char> bytes) {
  while (unread_.empty()) {
    // The client may be waiting for "100 Continue", which is no part of the response.
    flush();
    has_responded_ = false;
    wait(Direction::kIn);
    unread_ = std::span(input_).first(credited(socket_.receive(input_)));
  }
  const size_t count = std::min(bytes.size(), unread_.size());
  std::ranges::copy(unread_.first(count), bytes.begin());
  unread_ = unread_.subspan(count);
  bytes_read_ += count;
  return count;
}

void Connection::send_some() {
  if (output_.empty()) return;
  has_responded_ = true;
  output_sent_ += credited(socket_.send(std::string_view(output_).substr(output_sent_)));
  if (output_sent_ < output_.size()) return;
  std::string().swap(output_);
  output_sent_ = 0;
}

void Connection::flush() {
  for (send_some(); !output_.empty(); send_some()) wait(Direction::kOut);
}

bool Connection::take_back_response() {
  if (!has_responded_) output_.clear();
  return !has_responded_;
}

void Connection::close(bool may_wait) {
  try {
    may_wait ? flush() : send_some();
  } catch (const ApiError&) {
    return;
  }
  socket_.finish_sending();
  const Stopwatch watch;
  const auto left = [&] {
    return std::chrono::ceil<std::chrono::milliseconds>(timeout_ - Seconds(watch.seconds()));
  };
  while (socket_.receive(input_).ok() && may_wait && left().count() > 0 &&
         socket_.wait(Direction::kIn, left(), stop_)) {
  }
}

}  // namespace rushlight::server
