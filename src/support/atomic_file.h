#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace rushlight {

/// An output file that appears whole or not at all. It is written beside its destination and
/// renamed over it, so a process that has mapped the old file is not disturbed.
/// Every failure is an Error that names the destination.
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& destination);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  /// Discards the contents unless they were committed.
  ~AtomicFile();

  /// Appends after the last `write`.
  void write(std::span<const std::byte> bytes);
  void write_at(uint64_t offset, std::span<const std::byte> bytes);
  void read_at(uint64_t offset, std::span<std::byte> bytes) const;
  void resize(uint64_t size);
  void commit();

 private:
  [[noreturn]] void fail_to(const char* action) const;

  std::filesystem::path shown_;
  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  bool has_name_ = false;  // Whether `temporary_` exists.
  int descriptor_ = -1;
  uint64_t end_ = 0;
};

}  // namespace rushlight
