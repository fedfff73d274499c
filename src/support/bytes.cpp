#include "support/bytes.h"

#include "os/memory.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight {
namespace {

// By this, an owner is known to be a mapping.
struct Unmap {
  void operator()(const os::Mapping* mapping) const { delete mapping; }
};

}  // namespace

SharedBytes copy_of(std::span<const std::byte> bytes) {
  const SharedTensor copy =
      copy_of(TensorView::dense(bytes.data(), DType::kU8, {std::ssize(bytes)}));
  return {bytes_of(copy.view), copy.owner};
}

SharedBytes aligned(const SharedBytes& bytes, size_t alignment) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.bytes.data()) % alignment == 0;
  return is_aligned ? bytes : copy_of(bytes.bytes);
}

SharedBytes map_file(Result<os::File> file, const std::filesystem::path& path) {
  const std::shared_ptr<os::Mapping> mapping(new os::Mapping(), Unmap());
  with_context(path.string(), [&] { require_ok(mapping->map(value_of(std::move(file)))); });
  return {mapping->bytes(), mapping};
}

SharedBytes map_file(const std::filesystem::path& path) {
  return map_file(os::File::open(path.c_str()), path);
}

void release_pages(const SharedBytes& part) {
  if (std::get_deleter<Unmap>(part.owner) != nullptr && !part.bytes.empty())
    static_cast<const os::Mapping*>(part.owner.get())->release_pages(part.bytes);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace rushlight
