#include "support/child_process.h"

#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/error.h"
#include "support/open_file.h"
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

ChildProcess::ChildProcess(std::span<const std::string> command,
                           std::span<const fs::path> search_path, Streams streams) {
  std::vector<std::string> words(command.begin(), command.end());
  words[0] = located(words[0], search_path);
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, streams.input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, streams.output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, streams.errors, STDERR_FILENO);
  pid_t id = 0;
  if (posix_spawnp(&id, arguments[0], &files, nullptr, arguments.data(), environ) == 0) id_ = id;
  posix_spawn_file_actions_destroy(&files);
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

bool ChildProcess::has_ended() {
  reap(WNOHANG);
  return !has_started() || status_.has_value();
}

int ChildProcess::wait() {
  reap(0);
  return status_.value_or(0);
}

int ChildProcess::kill() {
  if (!has_ended()) ::kill(id_, SIGKILL);
  return wait();
}

ChildResult run_child(std::span<const std::string> command, std::span<const fs::path> search_path,
                      const fs::path& folder, double seconds) {
  const fs::path log = folder / "output.txt";
  const OpenFile nothing = owned(std::fopen("/dev/null", "re"), "open /dev/null");
  const OpenFile output = owned(std::fopen(log.c_str(), "we"), "make a temporary file");
  ChildProcess child(command, search_path,
                     {fileno(nothing.get()), fileno(output.get()), fileno(output.get())});
  ChildResult result = {.has_started = child.has_started()};
  if (!result.has_started) return result;

  const Stopwatch stopwatch;
  while (!child.has_ended() && stopwatch.seconds() <= seconds)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  result.has_timed_out = !child.has_ended();
  result.status = child.kill();
  result.last_output = end_of(log);
  return result;
}

}  // namespace rushlight
