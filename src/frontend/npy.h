// NumPy's .npy format, as numpy.lib.format documents it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rushlight/shared.h"

namespace rushlight {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyArray {
  /// In native byte order. A view of the file where possible, so it may be read-only, unaligned
  /// or column-major.
  SharedTensor tensor;
  /// The dtype in the file. uint16, uint32 and uint64 are held as int64.
  std::string stored_dtype;
};

/// Reads versions 1 to 3. The caller adds the file's name to a failure's message.
NpyArray read_npy(const SharedBytes& file);

/// The shape in the header that `head` starts with. Fails if a file of `size` bytes would hold more
/// than that array.
std::vector<int64_t> read_npy_shape(std::span<const std::byte> head, uint64_t size);

/// What precedes the bytes of a row-major tensor in its file. NumPy has no bfloat16.
std::string npy_header(const TensorView& tensor);

}  // namespace rushlight
