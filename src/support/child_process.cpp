#include "support/child_process.h"

#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.h"
#include "support/stopwatch.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc declares it.

namespace rushlight {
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

std::string end_of(const fs::path& log) {
  constexpr size_t kMostBytes = 1000;
  std::ifstream file(log);
  std::string text(std::istreambuf_iterator<char>(file), {});
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text.substr(text.size() - std::min(text.size(), kMostBytes));
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::error_code unknown;
  std::string name = fs::temp_directory_path(unknown) / "rushlight-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    fail("cannot make a temporary folder: {}", std::strerror(errno));
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ChildResult::ending() const {
  return status < 0 ? fmt::format("was ended by signal {}", -status)
                    : fmt::format("exited with status {}", status);
}

ChildResult run_child(std::span<const std::string> command, std::span<const fs::path> search_path,
                      const fs::path& folder, double seconds) {
  std::vector<std::string> words(command.begin(), command.end());
  words[0] = located(words[0], search_path);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  const fs::path log = folder / "output.txt";
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  ChildResult result;
  result.has_started =
      posix_spawnp(&child, arguments[0], &files, nullptr, arguments.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&files);
  if (!result.has_started) return result;

  const Stopwatch stopwatch;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (stopwatch.seconds() > seconds && !std::exchange(result.has_timed_out, true))
      kill(child, SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  result.status = WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
  result.last_output = end_of(log);
  return result;
}

}  // namespace rushlight
