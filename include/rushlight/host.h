// The platform interfaces on an operating system: the heap, mapped files and threads.
#pragma once

#include <memory>

#include "rushlight/platform.h"
#include "rushlight/status.h"

namespace rushlight {

/// The process's heap.
Allocator& heap_allocator();

/// A `.rush` file mapped read-only. If it is overwritten or truncated while a Program uses it,
/// calls keep their old results or fail. docs/embedding.md says what that involves.
class MappedFile final : public File {
 public:
  /// A failure's message starts with the path.
  static Result<MappedFile> open(const char* path);

  MappedFile(MappedFile&& other) noexcept;
  MappedFile& operator=(MappedFile&& other) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const override;
  FileMonitor* monitor() const override;

 private:
  struct Parts;
  explicit MappedFile(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

/// The number of cores that this process may use, given its affinity mask and cgroup quota.
int default_thread_count();

/// Workers that spin briefly between the steps of a call, and sleep when no more come.
class ThreadPool final : public Executor {
 public:
  static constexpr int kMaxThreads = 256;

  /// `threads` counts the calling thread, and must be from 1 to kMaxThreads.
  static Result<std::unique_ptr<ThreadPool>> create(int threads);

  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int thread_count() const override;
  void run(Task task, void* context) override;

 private:
  struct Team;
  explicit ThreadPool(std::unique_ptr<Team> team);

  std::unique_ptr<Team> team_;
};

}  // namespace rushlight
