#include "os/system.h"

#include <cstdlib>

#include <unistd.h>
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace rushlight::os {

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

std::tm local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm local = {};
  localtime_r(&now, &local);
  return local;
}

Path cache_folder() {
  Path path = {};
  if (const char* base = std::getenv("XDG_CACHE_HOME"); base != nullptr && *base != '\0') {
    std::snprintf(path.data(), path.size(), "%s", base);
  } else if (const char* home = std::getenv("HOME")) {
    std::snprintf(path.data(), path.size(), *home != '\0' ? "%s/.cache" : "%s.cache", home);
  }
  return path;
}

bool has_arm_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

}  // namespace rushlight::os
