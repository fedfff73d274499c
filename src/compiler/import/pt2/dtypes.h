// The three ways in which an archive names a dtype.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "compiler/import/aten/program.h"

namespace rushlight::pt2 {

struct TorchDType {
  std::string name;                      ///< Such as "float32".
  std::optional<aten::ScalarType> type;  ///< None if Rushlight lacks it.
};

/// By the export schema's number, which is not c10's.
TorchDType dtype_from_schema(int64_t number);
/// By a pickled global: "torch.float32" or "torch.FloatStorage".
TorchDType dtype_from_pickle(std::string_view global);

}  // namespace rushlight::pt2
