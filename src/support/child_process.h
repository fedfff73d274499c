// Runs another program without a shell.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace rushlight {

/// A new folder that is removed, with its contents, when this is destroyed.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// A running program. It is killed, if it has not ended, when this is destroyed.
class ChildProcess {
 public:
  /// The descriptors that become its standard streams. They remain the caller's to close.
  struct Streams {
    int input;
    int output;
    int errors;
  };

  /// The program is sought in `search_path`, beside this one, and on PATH.
  ChildProcess(std::span<const std::string> command,
               std::span<const std::filesystem::path> search_path, Streams streams);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { kill(); }

  bool has_started() const { return id_ != 0; }
  bool has_ended();
  /// Both return its exit status, or minus the signal that ended it.
  int wait();
  int kill();

 private:
  void reap(int options);

  int id_ = 0;
  std::optional<int> status_;
};

struct ChildResult {
  bool has_started = false;
  bool has_timed_out = false;
  int status = 0;  ///< Its exit status, or minus the signal that ended it.
  std::string last_output;

  /// Such as "exited with status 1".
  std::string ending() const;
};

/// Runs a ChildProcess for at most `seconds`. What it prints is kept in `folder`.
ChildResult run_child(std::span<const std::string> command,
                      std::span<const std::filesystem::path> search_path,
                      const std::filesystem::path& folder, double seconds);

}  // namespace rushlight
