#include "frontend/npz.h"

#include <exception>

#include <archive.h>
#include <archive_entry.h>

#include "frontend/errors.h"
#include "frontend/npy.h"
#include "support/atomic_file.h"
#include "support/tensors.h"
#include "support/zip.h"

namespace rushlight {
namespace {

constexpr std::string_view kSuffix = ".npy";

/// Stores members without compression, as numpy.savez does.
class ZipWriter {
 public:
  explicit ZipWriter(const std::filesystem::path& path) : path_(path), file_(path) {
    if (zip_ == nullptr) throw std::bad_alloc();
    expect_success(archive_write_set_format_zip(zip_.get()));
    expect_success(archive_write_zip_set_compression_store(zip_.get()));
    expect_success(archive_write_set_bytes_per_block(zip_.get(), 0));
    expect_success(archive_write_open(zip_.get(), this, nullptr, forward_to_file, nullptr));
  }

  void add(const std::string& name, std::span<const std::byte> head,
           std::span<const std::byte> body) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              archive_entry_free);
    if (entry == nullptr) throw std::bad_alloc();
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(head.size() + body.size()));
    expect_success(archive_write_header(zip_.get(), entry.get()));
    append(head);
    append(body);
  }

  void commit() {
    expect_success(archive_write_close(zip_.get()));
    file_.commit();
  }

 private:
  // An exception must not pass through C code, so it waits in `failure_`.
  static la_ssize_t forward_to_file(archive*, void* context, const void* data, size_t size) {
    auto& self = *static_cast<ZipWriter*>(context);
    try {
      self.file_.write({static_cast<const std::byte*>(data), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      self.failure_ = std::current_exception();
      return -1;
    }
  }

  void append(std::span<const std::byte> bytes) {
    // libarchive takes at most INT_MAX bytes in a call, and says how many.
    while (!bytes.empty()) {
      const la_ssize_t taken = archive_write_data(zip_.get(), bytes.data(), bytes.size());
      expect_success(taken > 0 ? ARCHIVE_OK : ARCHIVE_FATAL);
      bytes = bytes.subspan(taken);
    }
  }

  void expect_success(int status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status == ARCHIVE_OK) return;
    const char* reason = archive_error_string(zip_.get());
    fail("{}: cannot write it: {}", path_.string(), reason != nullptr ? reason : "no reason given");
  }

  std::filesystem::path path_;
  AtomicFile file_;
  std::exception_ptr failure_;
  // Last, because freeing it may write to the file.
  std::unique_ptr<archive, decltype(&archive_write_free)> zip_{archive_write_new(),
                                                               archive_write_free};
};

std::string key_of(const ZipMember& member) {
  if (!member.name.ends_with(kSuffix))
    fail("expected a .npz, which holds only .npy files, found a zip that holds '{}'", member.name);
  return member.name.substr(0, member.name.size() - kSuffix.size());
}

}  // namespace

std::vector<NpzMember> read_npz(const SharedBytes& file,
                                const std::function<void(std::vector<NpzMember>)>& vet) {
  const ZipArchive zip(file, [&](const auto& heads, std::span<const uint64_t> sizes) {
    std::vector<NpzMember> arrays;
    for (size_t i = 0; i < heads.size(); ++i) {
      NpzMember& array = arrays.emplace_back(NpzMember{key_of(heads[i])});
      array.shape = naming(fmt::format("array '{}'", array.key),
                           [&] { return read_npy_shape(heads[i].contents.bytes, sizes[i]); });
    }
    vet(std::move(arrays));
  });
  std::vector<NpzMember> members;
  for (const ZipMember& member : zip.members())
    members.push_back({key_of(member), member.contents});
  return members;
}

void write_npz(const std::filesystem::path& path, std::span<const TensorView> outputs) {
  ZipWriter zip(path);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SharedTensor tensor = outputs[i].dtype == DType::kBF16
                                    ? converted(outputs[i], DType::kF32)
                                    : SharedTensor{outputs[i], nullptr};
    const std::string header = npy_header(tensor.view);
    zip.add(fmt::format("output_{}{}", i, kSuffix), std::as_bytes(std::span(header)),
            bytes_of(tensor.view));
  }
  zip.commit();
}

}  // namespace rushlight
