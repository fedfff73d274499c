// Memory from the heap and from files.
#pragma once

#include "os/file.h"

namespace rushlight::os {

/// Returns null if memory ran out. `alignment` is a power of two, and at least a pointer's size.
void* allocate(size_t bytes, size_t alignment);
void release(void* memory);
/// Gives the system back what the heap holds free, if the heap can.
void trim_heap();
/// Huge pages make a first touch cheaper and spare the TLB. It is only a hint.
void prefer_huge_pages(void* memory, size_t bytes);

/// A regular file's bytes, read-only.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  ~Mapping();

  /// Call it once. The file may be closed afterwards.
  Status map(const File& file);
  /// Replaces at least the first `size` mapped bytes with a private copy.
  Status copy_prefix(const File& file, size_t size);

  /// Takes the pages around `part` out of the process. A later read brings them back. It must not
  /// be used after `copy_prefix`.
  void release_pages(std::span<const std::byte> part) const;

  /// Later writes to the file show through, and a read past its current end raises SIGBUS.
  std::span<const std::byte> bytes() const { return bytes_; }
  /// As it was when the file was mapped.
  const FileInfo& info() const { return info_; }

 private:
  FileInfo info_{};
  std::span<std::byte> bytes_;
};

/// Keeps the process alive when a mapped file is truncated, or its disk fails, under a reader.
/// While it lasts, a read in its range that would raise SIGBUS gives zeros, and is recorded. The
/// first guard installs a handler, which passes any other SIGBUS on to the one that was there.
class BusErrorGuard {
 public:
  BusErrorGuard() = default;
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  /// Call it once, with a whole mapping. False if memory ran out.
  [[nodiscard]] bool cover(std::span<const std::byte> mapping);
  bool has_faulted() const;

  struct Range;

 private:
  Range* range_ = nullptr;
};

}  // namespace rushlight::os
