#include "runtime/host/thread_count.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <sched.h>
#include <unistd.h>

#include "rushlight/host.h"

namespace rushlight {
namespace {

// Empty if the file cannot be read.
std::string text_of(const std::string& path) {
  std::string text;
  if (std::FILE* file = std::fopen(path.c_str(), "re")) {
    for (int next = std::fgetc(file); next != EOF; next = std::fgetc(file)) {
      text.push_back(static_cast<char>(next));
    }
    std::fclose(file);
  }
  return text;
}

// Both versions give a quota and a period. No limit is a quota of "max" or of -1.
std::optional<int> limit_of(const std::string& folder, bool is_version_2) {
  const std::string text = is_version_2 ? text_of(folder + "/cpu.max")
                                        : text_of(folder + "/cpu.cfs_quota_us") + " " +
                                              text_of(folder + "/cpu.cfs_period_us");
  char* rest = nullptr;
  const int64_t quota = std::strtoll(text.c_str(), &rest, 10);
  const int64_t period = std::strtoll(rest, nullptr, 10);
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, ThreadPool::kMaxThreads));
}

int allowed_cores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

std::optional<int> cgroup_core_limit(const std::string& root) {
  std::optional<int> tightest;
  const std::string lines = text_of(root + "/proc/self/cgroup");
  for (size_t start = 0, end = 0; start < lines.size(); start = end + 1) {
    // A line is "number:controllers:path", with no controllers in version 2.
    end = std::min(lines.find('\n', start), lines.size());
    const size_t first = lines.find(':', start);
    const size_t second = lines.find(':', first + 1);
    if (first >= end || second >= end) continue;
    const std::string controllers = lines.substr(first + 1, second - first - 1);
    const bool is_version_2 = controllers.empty();
    if (!is_version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    // A container may see its own group at the mount point, under a path that names the host's.
    const std::string mount = root + (is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    std::string folder = mount + lines.substr(second + 1, end - second - 1);
    for (; folder.size() >= mount.size(); folder.resize(folder.rfind('/'))) {
      const std::optional<int> limit = limit_of(folder, is_version_2);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
    }
  }
  return tightest;
}

int default_thread_count() {
  return std::clamp(allowed_cores(), 1, cgroup_core_limit("").value_or(ThreadPool::kMaxThreads));
}

}  // namespace rushlight
