// A mapping shows whatever is later written to its file. So the program, whose indices are checked
// only once, is copied out of it, and the file's times are compared around each call.
#include <atomic>
#include <cstdlib>
#include <ctime>
#include <new>

#include <unistd.h>

#include "format/header.h"
#include "runtime/file_monitor.h"
#include "runtime/host/bus_error_guard.h"
#include "runtime/host/mapping.h"
#include "rushlight/host.h"

namespace rushlight {
namespace {

// A file up to this size is copied whole. Its calls may be as short as the two system calls that
// would check it.
constexpr size_t kMostCopiedBytes = size_t{1} << 20;

// A write sets the file's times before it copies its bytes. For this long it may be under way.
constexpr time_t kLongestWriteSeconds = 2;

size_t bytes_to_copy(const Mapping& file) {
  if (file.bytes().size() <= kMostCopiedBytes) return file.bytes().size();
  FileHeader header;
  const bool has_header = pread(file.descriptor(), &header, sizeof header, 0) == sizeof header &&
                          header.magic == kMagic;
  return sizeof header + (has_header ? header.program_size : 0);
}

}  // namespace

struct MappedFile::Parts final : FileMonitor {
  Parts(Mapping mapped, const char* path)
      : file(std::move(mapped)),
        trusted_stamp(stamp_of(file.info())),
        failure(ErrorCode::kIo, path,
                ": the file was overwritten or truncated after it was loaded; load it again. To "
                "replace a file that is in use, rename the new one over it") {}

  Result<uint64_t> check(const Program& program) override {
    struct stat now{};
    if (!has_failed && fstat(file.descriptor(), &now) == 0 && holds_weights(program, now))
      return version_of(now);
    has_failed = true;
    return failure;
  }

  bool holds_weights(const Program& program, const struct stat& now) {
    if (guard.has_faulted() || now.st_size < file.info().st_size) return false;
    const uint64_t stamp = stamp_of(now);
    if (stamp == trusted_stamp) return true;
    const bool is_at_rest = version_of(now) == version_of(file.info()) ||
                            std::abs(std::time(nullptr) - now.st_ctime) > kLongestWriteSeconds;
    if (!program.verify_weights().ok()) return false;
    if (is_at_rest) trusted_stamp = stamp;
    return true;
  }

  Mapping file;
  BusErrorGuard guard;  // After the mapping, so that it ends first.
  std::atomic<uint64_t> trusted_stamp;
  std::atomic<bool> has_failed = false;
  Status failure;
};

Result<MappedFile> MappedFile::open(const char* path) {
  Result<Mapping> file = Mapping::open(path);
  RUSHLIGHT_TRY(file.status());
  const size_t copied = bytes_to_copy(*file);
  RUSHLIGHT_TRY(file->copy_prefix(copied, path));
  const bool is_monitored = copied < file->bytes().size();
  if (!is_monitored) file->close();
  std::unique_ptr<Parts> parts(new (std::nothrow) Parts(std::move(*file), path));
  if (parts == nullptr || (is_monitored && !parts->guard.cover(parts->file.bytes())))
    return Status(ErrorCode::kOutOfMemory, path, ": out of memory");
  return MappedFile(std::move(parts));
}

MappedFile::MappedFile(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
MappedFile::MappedFile(MappedFile&& other) noexcept = default;
MappedFile::~MappedFile() = default;

std::span<const std::byte> MappedFile::bytes() const { return parts_->file.bytes(); }

FileMonitor* MappedFile::monitor() const {
  return parts_->file.descriptor() >= 0 ? parts_.get() : nullptr;
}

}  // namespace rushlight
