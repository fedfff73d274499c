#include "os/library.h"

#include <dlfcn.h>

namespace rushlight::os {

Result<Library> Library::open(const char* path, const char* entry) {
  Library library;
  library.handle_ = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library.handle_ != nullptr && library.find(entry) != nullptr) return library;
  const char* reason = dlerror();  // There is none for a symbol whose value is null.
  return Status(ErrorCode::kUnsupported, reason != nullptr ? reason : entry);
}

std::string Library::file_name(const std::string& name, int version) {
  [[maybe_unused]] const std::string number = version > 0 ? "." + std::to_string(version) : "";
#if defined(__ANDROID__)
  return "lib" + name + ".so";
#elif defined(__APPLE__)
  return "lib" + name + number + ".dylib";
#else
  return "lib" + name + ".so" + number;
#endif
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

}  // namespace rushlight::os
