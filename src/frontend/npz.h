// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "rushlight/shared.h"

namespace rushlight {

struct NpzMember {
  std::string key;
  SharedBytes npy;
  std::vector<int64_t> shape;  ///< Set only for `validate`.
};

/// In the order of the archive, which may be compressed. Before anything is inflated, `validate`
/// gets the keys and shapes, and must throw if they are unusable. Nothing else bounds the memory.
/// The caller adds the file's name to a failure's message.
std::vector<NpzMember> read_npz(const SharedBytes& file,
                                const std::function<void(std::vector<NpzMember>)>& validate);

/// Writes row-major tensors as `output_0`, `output_1` and so on; bfloat16 as float32, which holds
/// it exactly. The path holds its old contents or the whole new file, never a part.
void write_npz(const std::filesystem::path& path, std::span<const TensorView> outputs);

}  // namespace rushlight
