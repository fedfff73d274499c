// C streams that close themselves.
#pragma once

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string_view>

#include <fcntl.h>

#include "support/error.h"

namespace rushlight {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

/// Takes what fopen or the like returned. If that is null, throws "cannot `action`" and the reason.
inline OpenFile owned(std::FILE* file, std::string_view action) {
  if (file == nullptr) fail("cannot {}: {}", action, std::strerror(errno));
  return {file, [](std::FILE* open) { return std::fclose(open); }};
}

/// A file that has no name, and that child processes do not inherit.
inline OpenFile temporary_file() {
  OpenFile file = owned(std::tmpfile(), "make a temporary file");
  fcntl(fileno(file.get()), F_SETFD, FD_CLOEXEC);
  return file;
}

}  // namespace rushlight
