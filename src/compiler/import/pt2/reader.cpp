#include "compiler/import/pt2/reader.h"

#include "compiler/import/pt2/archive.h"
#include "compiler/import/pt2/schema.h"
#include "compiler/import/pt2/signature.h"
#include "support/bytes.h"
#include "support/error.h"

namespace rushlight::pt2 {
namespace {

/// Minor versions only add fields.
constexpr int64_t kSchemaMajorVersion = 8;

void check_schema_version(JsonValue root) {
  const JsonValue version = root["schema_version"];
  const int64_t major =
      (version.kind() == JsonValue::Kind::kObject ? version["major"] : version).integer();
  if (major != kSchemaMajorVersion) {
    fail("expected export schema version {}, found version {}; {}", kSchemaMajorVersion, major,
         major < kSchemaMajorVersion ? "export the model again with torch 2.6 or later"
                                     : "update Rushlight, or export with an earlier torch");
  }
}

/// Reads everything that the program's JSON holds.
Signature read_description(std::string_view text, aten::Program& program) {
  const JsonDocument document(text);
  const JsonValue root = document.root();
  check_schema_version(root);
  const JsonValue graph_module = root["graph_module"];
  program.graph = read_graph(graph_module["graph"]);
  Signature signature = read_signature(graph_module, program);
  program.ranges = read_ranges(root["range_constraints"], program);
  if (const std::optional<JsonValue> guards = root.find("guards_code")) {
    program.guards = read_guards(*guards, signature.parameters);
  }
  read_findings(graph_module, program);
  return signature;
}

aten::Program read_program(const ZipArchive& zip, const ProgramLayout& layout) {
  aten::Program program{.name = layout.name};
  Signature signature = with_context(
      layout.graph, [&] { return read_description(text_of(zip.at(layout.graph).bytes), program); });
  load_attributes(zip, layout, signature.attributes, program);

  const SharedBytes* samples = zip.find(layout.sample_inputs);
  program.sample_inputs = [saved = samples ? *samples : SharedBytes(),
                           parameters = std::move(signature.parameters)] {
    return read_sample_inputs(saved, parameters);
  };
  return program;
}

}  // namespace

std::vector<aten::Program> read(const SharedBytes& archive) {
  if (!has_zip_signature(archive.bytes)) reject_file(text_of(archive.bytes));
  const ZipArchive zip(archive);
  std::vector<aten::Program> programs;
  for (const ProgramLayout& layout : find_programs(zip)) {
    programs.push_back(read_program(zip, layout));
  }
  if (programs.empty()) reject_archive(zip);
  return programs;
}

}  // namespace rushlight::pt2
