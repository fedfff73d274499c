#include "frontend/npz.h"

#include <cstring>

#include <archive.h>
#include <archive_entry.h>

#include "frontend/npy.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/tensors.h"
#include "support/zip.h"

namespace rushlight {
namespace {

constexpr std::string_view kSuffix = ".npy";

std::string key_of(const ZipMember& member) {
  if (!member.name.ends_with(kSuffix))
    fail("expected a .npz, which holds only .npy files, found a zip that holds '{}'", member.name);
  return member.name.substr(0, member.name.size() - kSuffix.size());
}

}  // namespace

std::vector<NpzMember> read_npz(const SharedBytes& file,
                                const std::function<void(std::vector<NpzMember>)>& validate) {
  const ZipArchive zip(file, [&](const auto& heads, std::span<const uint64_t> sizes) {
    std::vector<NpzMember> arrays;
    for (size_t i = 0; i < heads.size(); ++i) {
      NpzMember& array = arrays.emplace_back(NpzMember{key_of(heads[i])});
      array.shape = with_context(fmt::format("array '{}'", array.key),
                                 [&] { return read_npy_shape(heads[i].contents.bytes, sizes[i]); });
    }
    validate(std::move(arrays));
  });
  std::vector<NpzMember> members;
  for (const ZipMember& member : zip.members())
    members.push_back({key_of(member), member.contents});
  return members;
}

void write_npz(const std::filesystem::path& path, std::span<const TensorView> outputs) {
  AtomicFile file(path);
  const std::unique_ptr<archive, decltype(&archive_write_free)> owner(archive_write_new(),
                                                                      archive_write_free);
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  if (owner == nullptr || entry == nullptr) throw std::bad_alloc();
  archive* zip = owner.get();
  const auto check = [&](bool is_ok) {
    if (is_ok) return;
    // libarchive's text for a system error is only "Write error".
    const int code = archive_errno(zip);
    const char* reason = code > 0 ? std::strerror(code) : archive_error_string(zip);
    fail("{}: cannot write it: {}", path.string(), reason != nullptr ? reason : "no reason given");
  };
  // libarchive takes at most INT_MAX bytes in a call, and returns how many it took.
  const auto append = [&](std::span<const std::byte> bytes) {
    for (la_ssize_t taken = 0; !bytes.empty(); bytes = bytes.subspan(taken)) {
      taken = archive_write_data(zip, bytes.data(), bytes.size());
      check(taken > 0);
    }
  };
  // Members are stored without compression, as numpy.savez stores them.
  check(archive_write_set_format_zip(zip) == ARCHIVE_OK &&
        archive_write_zip_set_compression_store(zip) == ARCHIVE_OK &&
        archive_write_set_bytes_per_block(zip, 0) == ARCHIVE_OK &&
        archive_write_open_fd(zip, file.descriptor()) == ARCHIVE_OK);
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SharedTensor tensor = outputs[i].dtype == DType::kBF16
                                    ? converted(outputs[i], DType::kF32)
                                    : SharedTensor{outputs[i], nullptr};
    const std::string header = npy_header(tensor.view);
    archive_entry_set_pathname(entry.get(), fmt::format("output_{}{}", i, kSuffix).c_str());
    archive_entry_set_size(entry.get(), std::ssize(header) + std::ssize(bytes_of(tensor.view)));
    check(archive_write_header(zip, entry.get()) == ARCHIVE_OK);
    append(std::as_bytes(std::span(header)));
    append(bytes_of(tensor.view));
  }
  check(archive_write_close(zip) == ARCHIVE_OK);
  file.commit();
}

}  // namespace rushlight
