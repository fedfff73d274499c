#include "support/bytes.h"

#include "runtime/host/mapping.h"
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

SharedBytes shared_bytes_of(Result<Mapping> mapping) {
  const auto file = std::make_shared<Mapping>(value_of(std::move(mapping)));
  file->close();
  return {file->bytes(), file};
}

SharedBytes map_file(const std::filesystem::path& path) {
  return shared_bytes_of(Mapping::open(path.c_str()));
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace rushlight
