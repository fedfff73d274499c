// Processes, for the compiler and the tasks. The runtime does without them.
#pragma once

#include <filesystem>
#include <string>

#include "os/file.h"

namespace rushlight::os {

/// The most memory that this process has had resident.
std::optional<int64_t> peak_memory_bytes();

/// Another program, run without a shell. It is killed, if it has not ended, when this is destroyed.
class ChildProcess {
 public:
  ChildProcess() = default;
  ChildProcess(const ChildProcess&) = delete;
  ~ChildProcess() { kill(); }

  /// Call it once. Searches `search_path`, this program's folder and PATH. A missing program is not
  /// an error, so check `has_started`. If `input` is given, it is the child's stdin, and the
  /// returned pipe is its stdout. Otherwise stdin is empty, and stdout goes to the log.
  Result<File> start(std::span<const std::string> command,
                     std::span<const std::filesystem::path> search_path,
                     const File* input = nullptr);
  bool has_started() const { return id_ != 0; }
  bool ends_within(double seconds);
  /// Both return its exit status, or minus the signal that ended it.
  int wait();
  int kill();
  /// Waits, and gives a phrase such as "exited with status 1".
  std::string ending();
  /// What it has written to standard error.
  std::string log() const;

 private:
  void reap(int options);

  int id_ = 0;
  std::optional<int> status_;
  std::optional<File> log_;
};

}  // namespace rushlight::os
