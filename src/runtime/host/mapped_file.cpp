// A mapping shows whatever is later written to its file. So the program, whose indices are checked
// only once, is copied out of it, and the file's times are compared around each call.
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <new>

#include "format/header.h"
#include "os/memory.h"
#include "runtime/file_monitor.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

// A file up to this size is copied whole. Its calls may be as short as the two system calls that
// would check it.
constexpr size_t kMaxCopiedBytes = size_t{1} << 20;

// A write sets the file's times before it copies its bytes. It may still be going on for this long.
constexpr time_t kLongestWriteSeconds = 2;

size_t bytes_to_copy(const os::File& file, size_t size) {
  if (size <= kMaxCopiedBytes) return size;
  FileHeader header;
  const Result<size_t> count = file.read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  const bool has_header = count.ok() && *count == sizeof header && header.magic == kMagic;
  return sizeof header + (has_header ? header.program_size : 0);
}

}  // namespace

struct MappedFile::Parts final : FileMonitor {
  Parts(os::File opened, const char* path)
      : file(std::move(opened)),
        failure(ErrorCode::kIo, path,
                ": the file was overwritten or truncated after it was loaded; load it again. To "
                "replace a file that is in use, rename the new one over it") {}

  Status map() {
    RUSHLIGHT_TRY(mapping.map(file));
    trusted_stamp = mapping.info().stamp;
    const size_t copied = bytes_to_copy(file, mapping.bytes().size());
    RUSHLIGHT_TRY(mapping.copy_prefix(file, copied));
    if (copied < mapping.bytes().size())
      return guard.cover(mapping.bytes()) ? Status()
                                          : Status(ErrorCode::kOutOfMemory, "out of memory");
    file.close();
    return {};
  }

  Result<uint64_t> check(const Program& program) override {
    const Result<os::FileInfo> now = file.info();
    if (!has_failed && now.ok() && holds_weights(program, *now)) return now->version;
    has_failed = true;
    return failure;
  }

  bool holds_weights(const Program& program, const os::FileInfo& now) {
    if (guard.has_faulted() || now.size < mapping.info().size) return false;
    if (now.stamp == trusted_stamp) return true;
    const bool is_at_rest = now.version == mapping.info().version ||
                            std::abs(std::time(nullptr) - now.stamp_time) > kLongestWriteSeconds;
    if (!program.verify_weights().ok()) return false;
    if (is_at_rest) trusted_stamp = now.stamp;
    return true;
  }

  os::File file;
  os::Mapping mapping;
  os::BusErrorGuard guard;  // After the mapping, so that it ends first.
  std::atomic<uint64_t> trusted_stamp;
  std::atomic<bool> has_failed = false;
  Status failure;
};

Result<MappedFile> MappedFile::open(const char* path) {
  Result<os::File> file = os::File::open(path);
  if (!file.ok()) return Status(ErrorCode::kIo, path, ": ", file.status().message());
  std::unique_ptr<Parts> parts(new (std::nothrow) Parts(std::move(*file), path));
  if (parts == nullptr) return Status(ErrorCode::kOutOfMemory, path, ": out of memory");
  if (const Status mapped = parts->map(); !mapped.ok())
    return Status(mapped.code(), path, ": ", mapped.message());
  return MappedFile(std::move(parts));
}

MappedFile::MappedFile(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
MappedFile::MappedFile(MappedFile&& other) noexcept = default;
MappedFile::~MappedFile() = default;

std::span<const std::byte> MappedFile::bytes() const { return parts_->mapping.bytes(); }

FileMonitor* MappedFile::monitor() const {
  return parts_->file.descriptor() >= 0 ? parts_.get() : nullptr;
}

}  // namespace rushlight
