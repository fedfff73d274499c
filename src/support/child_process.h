// Runs another program without a shell, and with a limit on its time.
#pragma once

#include <filesystem>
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

struct ChildResult {
  bool has_started = false;
  bool has_timed_out = false;
  int status = 0;  ///< Its exit status, or minus the signal that ended it.
  std::string last_output;

  /// Such as "exited with status 1".
  std::string ending() const;
};

/// The program is sought in `search_path`, beside this one, and on PATH. What it prints is kept in
/// `folder`.
ChildResult run_child(std::span<const std::string> command,
                      std::span<const std::filesystem::path> search_path,
                      const std::filesystem::path& folder, double seconds);

}  // namespace rushlight
