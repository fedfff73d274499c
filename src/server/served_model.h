// A model file and its sessions. Those of all files take turns on the cores.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "rushlight/embedder.h"
#include "rushlight/generator.h"
#include "rushlight/host.h"
#include "rushlight/transcriber.h"
#include "server/connection.h"
#include "server/fair_semaphore.h"

namespace rushlight::server {

/// One request's hold on a session and on the cores. Its checks throw ApiError.
class Lease {
 public:
  /// Lets other requests have the cores, once its time slice is over, and checks that the result
  /// is still wanted. The model's steps do that by themselves.
  virtual void checkpoint() = 0;
  /// Checks that the file has not changed, which must precede the sending of any result.
  virtual void require_same_file() const = 0;

 protected:
  ~Lease() = default;
};

/// Any thread may call it.
class ServedModel {
 public:
  /// Opens the first session. The others follow as they are needed.
  ServedModel(const std::string& path, ModelOptions options, int sessions, FairSemaphore& cores);
  ~ServedModel();

  template <class Task>
  bool is_for() const {
    return std::holds_alternative<std::type_identity<Task>>(kind_);
  }

  /// Waits for a session, and calls `work(task, lease)`. If the client goes away, it ends early
  /// and throws ApiError. Requires `is_for<Task>()`.
  template <class Task>
  void run(const Connection& client, const auto& work) {
    run_any(client, [&](AnyTask& task, Lease& lease) { work(std::get<Task>(task), lease); });
  }

 private:
  using AnyTask = std::variant<Generator, Embedder, Transcriber>;
  using Kind = std::variant<std::type_identity<Generator>, std::type_identity<Embedder>,
                            std::type_identity<Transcriber>>;
  struct Slot;
  class Job;

  static Kind kind_of(const std::string& path, ModelOptions options);
  std::unique_ptr<Slot> open_slot() const;
  void run_any(const Connection& client, const std::function<void(AnyTask&, Lease&)>& work);

  MappedFile file_;
  Kind kind_;
  ModelOptions options_;
  FairSemaphore& cores_;
  FairSemaphore sessions_;
  std::vector<std::unique_ptr<Slot>> idle_;  // Only the holder of `cores_` touches it.
};

}  // namespace rushlight::server
