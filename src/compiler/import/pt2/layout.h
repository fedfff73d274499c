// Where each version of PyTorch puts the parts of a program in its archive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/zip.h"

namespace rushlight::pt2 {

/// The member that describes a program's weights, or its constants.
struct TensorIndex {
  std::string member;
  /// If set, `member` is JSON that names raw payloads in this folder. If not, it is a pickled dict.
  std::optional<std::string> payload_folder;
};

/// The names of a program's members. Only `graph` is known to exist.
struct ProgramLayout {
  std::string name;
  std::string graph;
  TensorIndex weights;
  TensorIndex constants;
  std::string sample_inputs;
};

/// Sorted by name; empty if the archive holds no program.
std::vector<ProgramLayout> find_programs(const ZipArchive& zip);

}  // namespace rushlight::pt2
