#include "support/zip.h"

#include <algorithm>
#include <clocale>
#include <cstdint>
#include <cstring>
#include <memory>

#include <archive.h>
#include <archive_entry.h>
#include <libdeflate.h>

#include "support/bytes.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

constexpr std::string_view kLocalHeaderSignature = "PK\3\4";
constexpr std::string_view kEndRecordSignature = "PK\5\6";  // An empty archive has nothing else.
constexpr size_t kLocalHeaderSize = 30;
constexpr uint64_t kMaxDeflateRatio = 1032;

/// libarchive converts names to the locale's character set, and loses those that do not fit.
class ScopedUtf8Locale {
 public:
  ScopedUtf8Locale() : previous_(uselocale(utf8())) {}
  ~ScopedUtf8Locale() { uselocale(previous_); }
  ScopedUtf8Locale(const ScopedUtf8Locale&) = delete;
  ScopedUtf8Locale& operator=(const ScopedUtf8Locale&) = delete;

 private:
  /// Null, which leaves the locale as it is, on a system that has neither name.
  static locale_t utf8() {
    static const locale_t locale = [] {
      const locale_t standard = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
      return standard ? standard : newlocale(LC_CTYPE_MASK, "UTF-8", nullptr);
    }();
    return locale;
  }

  locale_t previous_;
};

std::string_view last_error(archive* reader) {
  const char* text = archive_error_string(reader);
  return text ? text : "its data ends early";
}

[[noreturn]] void fail_damaged(std::string_view detail = "its directory is missing") {
  fail("the zip archive is truncated or damaged ({}); copy or save it again", detail);
}

[[noreturn]] void fail_member(archive* reader, std::string_view name) {
  const std::string_view detail = last_error(reader);
  fail("zip member '{}' is damaged ({}); copy or save the file again", name,
       detail.substr(0, detail.find('\n')));
}

/// Where the data of the member at the very start of the file begins.
uint64_t first_data_offset(std::span<const std::byte> bytes) {
  if (bytes.size() < kLocalHeaderSize) return 0;
  const auto u16 = [&](size_t at) {
    return std::to_integer<uint64_t>(bytes[at]) | std::to_integer<uint64_t>(bytes[at + 1]) << 8;
  };
  return kLocalHeaderSize + u16(26) + u16(28);  // The lengths of the name and the extra field.
}

SharedBytes read_bytes(archive* reader, std::string_view name, size_t size) {
  const SharedTensor memory = allocate_tensor(DType::kU8, std::array{static_cast<int64_t>(size)});
  if (archive_read_data(reader, memory.view.data, size) != static_cast<la_ssize_t>(size))
    fail_member(reader, name);
  return {bytes_of(memory.view), memory.owner};
}

SharedBytes inflate(archive* reader, std::string_view name, size_t size) {
  SharedBytes contents = read_bytes(reader, name, size);
  std::byte excess;
  // This read reaches the end of the member, which is when its checksum is compared.
  if (archive_read_data(reader, &excess, 1) != 0) fail_member(reader, name);
  return contents;
}

// torch puts a member's checksum right after it, or 0 if it was told to compute none. libarchive
// finds any checksum, but computes it several times as slowly.
void check_stored(archive* reader, std::string_view name, std::span<const std::byte> contents,
                  std::span<const std::byte> after) {
  uint32_t stored = 0;
  if (after.size() >= 2 * sizeof(stored) && std::memcmp(after.data(), "PK\7\10", 4) == 0) {
    std::memcpy(&stored, &after[4], sizeof(stored));
    if (stored == 0 || stored == libdeflate_crc32(0, contents.data(), contents.size())) return;
  }
  const void* block = nullptr;
  size_t size = 0;
  la_int64_t offset = 0;
  int status = ARCHIVE_OK;
  while (status == ARCHIVE_OK) status = archive_read_data_block(reader, &block, &size, &offset);
  if (status != ARCHIVE_EOF) fail_member(reader, name);
}

struct FileEntry {
  std::string name;
  uint64_t offset;
  uint64_t size;
  bool is_stored;
};

// Calls `visit(reader, entry)` for each file, with the reader at its data.
void for_each_file(std::span<const std::byte> all, const auto& visit) {
  if (!has_zip_signature(all)) fail("expected a zip archive, which starts with \"PK\"");
  // An archive of nothing is only its end record, which libarchive would call damaged.
  if (text_of(all).starts_with(kEndRecordSignature)) return;
  const ScopedUtf8Locale locale;
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                     archive_read_free);
  archive* reader = owner.get();
  archive_read_support_format_zip_seekable(reader);
  if (archive_read_open_memory(reader, all.data(), all.size()) != ARCHIVE_OK) fail_damaged();

  archive_entry* entry = nullptr;
  for (bool first = true;; first = false) {
    const int status = archive_read_next_header(reader, &entry);
    if (status == ARCHIVE_EOF) break;
    if (status < ARCHIVE_WARN || !archive_entry_pathname(entry)) {
      fail_damaged(last_error(reader));
    }
    // After a header, libarchive has consumed exactly the bytes before the member's data.
    const auto offset = static_cast<uint64_t>(archive_filter_bytes(reader, 0));
    // Otherwise the directory that was found belongs to a zip stored inside a truncated one.
    if (first && offset != first_data_offset(all)) fail_damaged();
    if (archive_entry_filetype(entry) != AE_IFREG) continue;

    const std::string name = archive_entry_pathname(entry);
    if (archive_entry_is_encrypted(entry)) fail("zip member '{}' is encrypted", name);
    const auto size = static_cast<uint64_t>(archive_entry_size(entry));
    const bool stored = std::string_view(archive_format_name(reader)).ends_with("(uncompressed)");
    if (offset > all.size() || (stored ? size : size / kMaxDeflateRatio) > all.size() - offset) {
      fail("zip member '{}' claims {} bytes, more than the archive holds", name, size);
    }
    visit(reader, FileEntry{name, offset, size, stored});
  }
}

void check_inflation(std::span<const std::byte> all) {
  uint64_t inflated = 0;
  for_each_file(all, [&](archive*, const FileEntry& file) {
    inflated += file.is_stored ? 0 : file.size;
    if (inflated <= max_inflated_bytes(all.size())) return;
    fail(
        "expected a zip archive that inflates to at most {} bytes, found more; save it without "
        "compression",
        max_inflated_bytes(all.size()));
  });
}

}  // namespace

ZipArchive::ZipArchive(const SharedBytes& bytes, Place place) {
  if (place == Place::kOutermost) check_inflation(bytes.bytes);
  read(bytes, place);
}

ZipArchive::ZipArchive(const SharedBytes& bytes, const Validator& validate) {
  std::vector<ZipMember> heads;
  std::vector<uint64_t> sizes;
  uint64_t total = 0;
  for_each_file(bytes.bytes, [&](archive* reader, const FileEntry& file) {
    total += file.size;
    // Only members that overlap can pass this.
    if (total / kMaxDeflateRatio > bytes.bytes.size())
      fail_damaged("its members claim more bytes than it holds");
    heads.push_back(
        {file.name, read_bytes(reader, file.name, std::min<uint64_t>(file.size, kHeadBytes))});
    sizes.push_back(file.size);
  });
  validate(heads, sizes);
  read(bytes, Place::kOutermost);
}

void ZipArchive::read(const SharedBytes& bytes, Place place) {
  const std::span<const std::byte> all = bytes.bytes;
  for_each_file(all, [&](archive* reader, const FileEntry& file) {
    const auto& [name, offset, size, is_stored] = file;
    if (place == Place::kNested && !is_stored)
      fail("expected no compression in a zip archive inside another, found it in '{}'", name);
    if (place == Place::kOutermost && is_stored)
      check_stored(reader, name, all.subspan(offset, size), all.subspan(offset + size));
    index_[name] = members_.size();
    members_.push_back({name, is_stored ? SharedBytes{all.subspan(offset, size), bytes.owner}
                                        : inflate(reader, name, size)});
  });
}

const SharedBytes* ZipArchive::find(std::string_view name) const {
  const auto found = index_.find(std::string(name));
  return found == index_.end() ? nullptr : &members_[found->second].contents;
}

const SharedBytes& ZipArchive::at(std::string_view name) const {
  const SharedBytes* contents = find(name);
  if (!contents) fail("the archive has no member '{}'", name);
  return *contents;
}

bool has_zip_signature(std::span<const std::byte> bytes) {
  const std::string_view text = text_of(bytes);
  return text.starts_with(kLocalHeaderSignature) || text.starts_with(kEndRecordSignature);
}

}  // namespace rushlight
