#include <algorithm>

#include <fmt/core.h>

#include "compiler/import/pt2/archive.h"
#include "compiler/import/pt2/saved_object.h"

namespace rushlight::pt2 {
namespace {

/// torch 2.8 pickles the tensors; later versions store them raw.
TensorIndex find_tensors(const ZipArchive& zip, std::string_view root, std::string_view kind,
                         std::string_view program) {
  const std::string folder = fmt::format("{}data/{}/", root, kind);
  std::string pickled = fmt::format("{}{}.pt", folder, program);
  if (zip.find(pickled)) return {std::move(pickled)};
  return {fmt::format("{}{}_{}_config.json", folder, program, kind), folder};
}

}  // namespace

std::vector<ProgramLayout> find_programs(const ZipArchive& zip) {
  if (const char* graph = "serialized_exported_program.json"; zip.find(graph)) {  // Before 2.8.
    return {{"model",
             graph,
             {"serialized_state_dict.pt"},
             {"serialized_constants.pt"},
             "serialized_example_inputs.pt"}};
  }

  constexpr std::string_view kFolder = "models/";
  constexpr std::string_view kExtension = ".json";
  std::vector<ProgramLayout> programs;
  for (const ZipMember& member : zip.members()) {
    // Everything lies in one folder, named after the file as it was first saved.
    const std::string root = member.name.substr(0, member.name.find('/') + 1);
    std::string_view name = std::string_view(member.name).substr(root.size());
    if (!name.starts_with(kFolder) || !name.ends_with(kExtension)) continue;
    name = name.substr(kFolder.size(), name.size() - kFolder.size() - kExtension.size());
    check_byte_order(zip, root);
    programs.push_back({std::string(name), member.name, find_tensors(zip, root, "weights", name),
                        find_tensors(zip, root, "constants", name),
                        fmt::format("{}data/sample_inputs/{}.pt", root, name)});
  }
  std::ranges::sort(programs, {}, &ProgramLayout::name);
  return programs;
}

}  // namespace rushlight::pt2
