#include "support/bytes.h"

#include "os/memory.h"
#include "support/atomic_file.h"
#include "support/error.h"
#include "support/tensors.h"

namespace rushlight {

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
  const auto mapping = std::make_shared<os::Mapping>();
  with_context(path.string(), [&] { require_ok(mapping->map(value_of(std::move(file)))); });
  return {mapping->bytes(), mapping};
}

SharedBytes map_file(const std::filesystem::path& path) {
  return map_file(os::File::open(path.c_str()), path);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace rushlight
