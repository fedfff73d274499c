#include <set>

#include "compiler/driver/simplified.h"
#include "compiler/import/aten/importer.h"
#include "compiler/import/aten/training.h"
#include "compiler/import/pt2/reader.h"
#include "compiler/interchange/pte/read/container.h"
#include "compiler/interchange/pte/read/reader.h"
#include "compiler/ir/widened.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight {
namespace {

void supply_tensors(const std::map<std::string, SharedTensor>& tensors, aten::Program& program) {
  for (aten::Attribute& attribute : program.attributes) {
    const auto found = tensors.find(attribute.qualified_name);
    const auto recorded = program.graph.tensors.find(attribute.value_name);
    if (found == tensors.end() || recorded == program.graph.tensors.end()) continue;
    const ConstantPtr given = stored_constant(found->second);
    const DType dtype = given->dtype();
    const std::optional<aten::ScalarType>& wanted = recorded->second.dtype;
    const bool is_narrower =
        wanted && wanted->real == DType::kF32 && (dtype == DType::kF16 || dtype == DType::kBF16);
    attribute.supplied = is_narrower ? widened_weight(given) : given;
    attribute.tensor = {};
  }
}

}  // namespace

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
      supply_tensors(source.tensors, program);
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
