#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/dtypes.h"

namespace rushlight::pt2 {

/// Makes tensors over stored bytes. A storage that must be copied to align it is copied once, so
/// the tensors that view it still share memory.
class StoragePool {
 public:
  /// Throws Error if the dtype is not supported or the view does not lie in `storage`.
  aten::StoredTensor view(const SharedBytes& storage, const TorchDType& dtype,
                          std::vector<int64_t> sizes, std::vector<int64_t> strides, int64_t offset);

 private:
  std::map<std::pair<const std::byte*, size_t>, SharedBytes> storages_;
};

/// Throws the Error for a tensor that was saved without its contents.
[[noreturn]] void fail_no_data();

}  // namespace rushlight::pt2
