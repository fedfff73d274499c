#include "support/atomic_file.h"

#include "os/tool_files.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight {

namespace fs = std::filesystem;

AtomicFile::AtomicFile() : shown_("a temporary file in " + fs::temp_directory_path().string()) {
  require(draft_.create(fs::temp_directory_path().c_str(), /*is_private=*/true));
}

AtomicFile::AtomicFile(const fs::path& destination) : shown_(destination) {
  std::error_code error;
  const fs::file_status status = fs::status(destination, error);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    fail("{}: expected the name of a file to write, found a {}", shown_.string(),
         fs::is_directory(status) ? "folder" : "pipe or device");
  }
  // Through a symbolic link, it is the target that is replaced.
  destination_ = fs::weakly_canonical(fs::absolute(destination, error), error);
  if (error) fail("{}: cannot create it: {}", shown_.string(), error.message());
  // A replacement is private until `commit` gives it the old file's access.
  require(draft_.create(destination_.parent_path().c_str(), fs::exists(status)));
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(end_, bytes);
  end_ += bytes.size();
}

void AtomicFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  require(draft_.write_at(offset, bytes));
  if (!destination_.empty()) os::start_writeback(draft_, offset, bytes.size());
}

void AtomicFile::read_at(uint64_t offset, std::span<std::byte> bytes) const {
  const Result<size_t> count = draft_.read_at(offset, bytes);
  require(count.status());
  if (*count < bytes.size()) fail("{}: it was truncated while being written", shown_.string());
}

void AtomicFile::resize(uint64_t size) { require(draft_.resize(size)); }
void AtomicFile::commit() { require(os::commit(draft_, destination_)); }
SharedBytes AtomicFile::map() { return map_file(os::File(draft_.release()), shown_); }

void AtomicFile::require(const Status& status) const {
  if (!status.ok()) fail("{}: {}", shown_.string(), status.message());
}

}  // namespace rushlight
