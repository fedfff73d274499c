// Finds a program's members in its archive, wherever its version of PyTorch put them, and reads
// those that are not JSON. It also says what a file is when it is not a .pt2.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/import/aten/program.h"
#include "compiler/import/pt2/signature.h"
#include "rushlight/shared.h"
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

/// Sets the attributes of `program`, which must have its graph and mutations. One that cannot be
/// loaded is an error if the graph uses it; otherwise it is removed from the graph's inputs.
void load_attributes(const ZipArchive& zip, const ProgramLayout& layout,
                     std::span<const AttributeSpec> specs, aten::Program& program);

/// One tensor for each input, from the pickled `(args, kwargs)` that the program was exported with.
/// Throws Error.
std::vector<SharedTensor> read_sample_inputs(const SharedBytes& saved,
                                             const Parameters& parameters);

/// Throws the Error for a file that is not a zip archive.
[[noreturn]] void reject_file(std::string_view contents);

/// Throws the Error for a zip archive that holds no exported program.
[[noreturn]] void reject_archive(const ZipArchive& zip);

}  // namespace rushlight::pt2
