#include "os/process.h"

#include <cerrno>
#include <csignal>
#include <fstream>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/tool_files.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace rushlight::os {
namespace {

namespace fs = std::filesystem;

std::string located(const std::string& name, std::span<const fs::path> search_path) {
  std::error_code unknown;
  std::vector<fs::path> folders(search_path.begin(), search_path.end());
  // A wheel puts this program among its environment's own. Python's own path says nothing of that.
  if (const fs::path own = fs::read_symlink("/proc/self/exe", unknown);
      own.filename() == "rushlight")
    folders.push_back(own.parent_path());
  for (const fs::path& folder : folders) {
    if (access((folder / name).c_str(), X_OK) == 0) return folder / name;
  }
  return name;
}

}  // namespace

// getrusage would count the parent's too, from before the exec.
std::optional<int64_t> peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (int64_t kib = 0; word == "VmHWM:" && status >> kib) return kib * 1024;
  }
  return std::nullopt;
}

Result<File> ChildProcess::start(std::span<const std::string> command,
                                 std::span<const fs::path> search_path, const File* input) {
  std::vector<std::string> words(command.begin(), command.end());
  words[0] = located(words[0], search_path);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  Result<File> log = temporary_file();
  RUSHLIGHT_TRY(log.status());
  const int errors = log_.emplace(std::move(*log)).descriptor();
  const File nothing(input == nullptr ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1);
  if (input == nullptr && nothing.descriptor() < 0) return failure_to("open /dev/null");
  std::array<int, 2> ends = {-1, -1};
  if (input != nullptr && pipe2(ends.data(), O_CLOEXEC) != 0) return failure_to("make a pipe");
  const File childs_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, (input != nullptr ? *input : nothing).descriptor(),
                                   STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, input != nullptr ? ends[1] : errors, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, errors, STDERR_FILENO);
  pid_t id = 0;
  if (posix_spawnp(&id, arguments[0], &files, nullptr, arguments.data(), environ) == 0) id_ = id;
  posix_spawn_file_actions_destroy(&files);
  return File(ends[0]);
}

void ChildProcess::reap(int options) {
  while (has_started() && !status_) {
    int status = 0;
    const pid_t ended = waitpid(id_, &status, options);
    if (ended == 0) return;
    if (ended > 0 || errno != EINTR)
      status_ = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  }
}

bool ChildProcess::ends_within(double seconds) {
  const auto start = std::chrono::steady_clock::now();
  for (reap(WNOHANG); has_started() && !status_; reap(WNOHANG)) {
    if (std::chrono::steady_clock::now() - start >= std::chrono::duration<double>(seconds))
      return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

int ChildProcess::wait() {
  reap(0);
  return status_.value_or(0);
}

int ChildProcess::kill() {
  if (!ends_within(0)) ::kill(id_, SIGKILL);
  return wait();
}

std::string ChildProcess::ending() {
  return wait() < 0 ? "was ended by signal " + std::to_string(-wait())
                    : "exited with status " + std::to_string(wait());
}

std::string ChildProcess::log() const {
  const Result<FileInfo> info = log_->info();
  std::string text(info.ok() ? info->size : 0, '\0');
  const Result<size_t> count = log_->read_at(0, std::as_writable_bytes(std::span(text)));
  return text.substr(0, count.ok() ? *count : 0);
}

}  // namespace rushlight::os
