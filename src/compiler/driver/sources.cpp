#include <set>

#include "compiler/driver/simplified.h"
#include "compiler/import/aten/importer.h"
#include "compiler/import/aten/training.h"
#include "compiler/import/pt2/reader.h"
#include "compiler/interchange/pte/read/container.h"
#include "compiler/interchange/pte/read/reader.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight {

std::vector<aten::MethodSource> read_methods(std::span<const ModelSource> sources,
                                             const CompileOptions& options, FileStamps& stamps) {
  if (sources.empty()) fail("expected at least one model to compile, found none");
  std::vector<aten::MethodSource> methods;
  std::set<std::string> names;
  for (const std::filesystem::path& path : options.data_files) stamps.add(path);
  for (const ModelSource& source : sources) {
    const std::string origin = source.path.string();
    const SharedBytes file =
        source.contents.bytes.data() != nullptr ? source.contents : map_file(source.path);
    const bool is_pte = pte::has_signature(file.bytes);
    stamps.add(source.path);
    if (const auto beside = is_pte ? pte::data_file_beside(source.path) : std::nullopt)
      stamps.add(*beside);
    std::vector<aten::Program> programs = with_context(origin, [&] {
      return is_pte ? pte::read(file, source.path, options.data_files) : pt2::read(file);
    });
    if (programs.size() > 1 && !source.method.empty()) {
      fail(
          "{}: expected one program for method '{}', found {}; leave the name out to get a method "
          "for each",
          origin, source.method, programs.size());
    }
    for (aten::Program& program : programs) {
      std::string name = !source.method.empty()          ? source.method
                         : is_pte || programs.size() > 1 ? program.name
                                                         : "forward";
      if (!names.insert(name).second) {
        fail("{}: there is a method '{}' already; give each model a name of its own", origin, name);
      }
      methods.push_back({std::move(name), origin, std::move(program), options.allows_custom_ops});
    }
  }
  return methods;
}

std::vector<std::string> notes_on_sources(std::span<const aten::MethodSource> methods) {
  std::vector<std::string> notes;
  for (const aten::MethodSource& method : methods) {
    if (const std::optional<std::string> sign = aten::sign_of_training(method.program)) {
      notes.push_back(fmt::format(
          "{} was exported in training mode: {}. For inference, call .eval() on the module first",
          methods.size() > 1 ? fmt::format("method '{}'", method.name) : "the model", *sign));
    }
  }
  return notes;
}

}  // namespace rushlight
