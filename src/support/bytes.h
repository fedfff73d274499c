// Byte buffers with shared ownership, and reading and writing whole files.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "os/file.h"
#include "rushlight/shared.h"

namespace rushlight {

inline std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Aligned to kAlignment.
SharedBytes copy_of(std::span<const std::byte> bytes);

/// `bytes` itself if its address is a multiple of `alignment` (at most kAlignment), or else a copy.
SharedBytes aligned(const SharedBytes& bytes, size_t alignment);

/// Maps a file read-only. Throws Error.
SharedBytes map_file(const std::filesystem::path& path);
/// The same for the result of File::open. The path is only for messages.
SharedBytes map_file(Result<os::File> file, const std::filesystem::path& path);

/// If these bytes lie in a mapped file, takes their pages out of the process until they are next
/// read.
void release_pages(const SharedBytes& part);

/// The file appears whole or not at all. Throws Error.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace rushlight
