#include "os/posix/cgroup.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "os/file.h"

namespace rushlight::os {
namespace {

// 0 unless a file in `folder` starts with numbers, and has one at this place.
int64_t number_in(std::string_view folder, const char* name, int place = 0) {
  Path text;
  std::snprintf(text.data(), text.size(), "%.*s/%s", static_cast<int>(folder.size()), folder.data(),
                name);
  std::FILE* file = std::fopen(text.data(), "re");
  if (file == nullptr) return 0;
  char* rest = std::fgets(text.data(), text.size(), file);
  std::fclose(file);
  int64_t number = 0;
  for (int i = 0; i <= place && rest != nullptr; ++i) number = std::strtoll(rest, &rest, 10);
  return number;
}

// Both versions give a quota and a period. No limit is a quota of "max" or of -1.
std::optional<int> limit_of(std::string_view folder, bool is_version_2) {
  const int64_t quota = number_in(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us");
  const int64_t period =
      is_version_2 ? number_in(folder, "cpu.max", 1) : number_in(folder, "cpu.cfs_period_us");
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

bool lists_cpu(std::string_view controllers) {
  return controllers == "cpu" || controllers.starts_with("cpu,") || controllers.ends_with(",cpu") ||
         controllers.find(",cpu,") != std::string_view::npos;
}

}  // namespace

std::optional<int> cgroup_core_limit(const char* root) {
  std::optional<int> tightest;
  Path path;
  std::snprintf(path.data(), path.size(), "%s/proc/self/cgroup", root);
  std::FILE* file = std::fopen(path.data(), "re");
  if (file == nullptr) return tightest;
  for (Path text; std::fgets(text.data(), text.size(), file) != nullptr;) {
    // A line is "number:controllers:path", with no controllers in version 2.
    text[std::strcspn(text.data(), "\n")] = '\0';
    const char* first = std::strchr(text.data(), ':');
    const char* second = first != nullptr ? std::strchr(first + 1, ':') : nullptr;
    const bool is_version_2 = second != nullptr && second == first + 1;
    if (second == nullptr || (!is_version_2 && !lists_cpu({first + 1, second}))) continue;

    // A container may see its own group at the mount point, under a path that names the host's.
    const char* mount = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    if (std::snprintf(path.data(), path.size(), "%s%s%s", root, mount, second + 1) >=
        std::ssize(path))
      continue;
    for (std::string_view folder = path.data();
         folder.size() >= std::strlen(root) + std::strlen(mount);
         folder = folder.substr(0, folder.rfind('/'))) {
      const std::optional<int> limit = limit_of(folder, is_version_2);
      if (limit && (!tightest || *limit < *tightest)) tightest = limit;
    }
  }
  std::fclose(file);
  return tightest;
}

}  // namespace rushlight::os
