// Dynamic libraries.
#pragma once

#include <string>

#include "rushlight/status.h"

namespace rushlight::os {

/// It stays loaded until the process ends, since its threads may outlive any owner.
class Library {
 public:
  /// Fails, in the system's own words, unless the library loads and exports `entry`. A path with
  /// no folder is sought where the system keeps libraries.
  static Result<Library> open(const char* path, const char* entry);
  /// Such as "libvulkan.so.1". A version of 0 is left out.
  static std::string file_name(const std::string& name, int version = 0);

  /// Null if the library does not export it.
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
};

}  // namespace rushlight::os
