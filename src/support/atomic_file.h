#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

#include "os/file.h"
#include "rushlight/shared.h"

namespace rushlight {

/// An output file that appears whole or not at all. It is written beside its destination and
/// renamed over it, so a process that has mapped the old file is not disturbed. Its permissions are
/// no wider than those of the file that it replaces, and reaches the disk before the rename. Every
/// failure is an Error that names the destination. Unless committed, its contents are discarded.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& destination);
  /// For contents that are too large for the heap: a private file in the temporary folder, which
  /// ends with `map` instead of `commit`.
  static AtomicFile scratch() { return {}; }

  /// For a library that writes the contents itself.
  int descriptor() const { return draft_.descriptor(); }
  /// Appends after the last `write`.
  void write(std::span<const std::byte> bytes);
  void write_at(uint64_t offset, std::span<const std::byte> bytes);
  void read_at(uint64_t offset, std::span<std::byte> bytes) const;
  void resize(uint64_t size);
  void commit();
  SharedBytes map();

 private:
  AtomicFile();
  void require(const Status& status) const;

  std::filesystem::path shown_;
  std::filesystem::path destination_;  // Empty for scratch.
  os::Draft draft_;
  uint64_t end_ = 0;
};

}  // namespace rushlight
