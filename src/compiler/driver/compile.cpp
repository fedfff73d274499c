// The compiler's public face. artifact.h has its stages.
#include "compiler/driver/artifact.h"
#include "compiler/driver/simplified.h"
#include "compiler/write/rush_writer.h"
#include "rushlight/compiler.h"

namespace rushlight {

struct CompiledProgram::Contents {
  Contents(std::vector<aten::MethodSource> methods, FileStamps files, const CompileOptions& options)
      : notes(notes_on_sources(methods)),
        stamps(std::move(files)),
        simplified(std::move(methods), options),
        artifact(simplified, options.format) {
    notes.insert(notes.end(), artifact.notes.begin(), artifact.notes.end());
    simplified.options.quantization.progress = nullptr;
  }

  /// Calls `use` with the artifact for `format`, which is made now unless it is the first. Weights
  /// are read from the sources only then, so it fails if those have changed.
  void with_artifact(FileFormat format, const std::function<void(const Artifact&)>& use) const {
    stamps.require_unchanged();
    with_internal_errors_reported(
        [&] { format == artifact.format ? use(artifact) : use(Artifact(simplified, format)); });
    stamps.require_unchanged();
  }

  std::vector<std::string> notes;
  FileStamps stamps;
  Simplified simplified;
  Artifact artifact;
};

std::optional<FileFormat> format_of(const std::filesystem::path& path) {
  if (path.extension() == ".pte") return FileFormat::kPte;
  if (path.extension() == ".tflite") return FileFormat::kTflite;
  return path.extension() == ".rush" ? std::optional(FileFormat::kRush) : std::nullopt;
}

CompiledProgram compile(std::span<const ModelSource> sources, const CompileOptions& options) {
  std::shared_ptr<const CompiledProgram::Contents> contents;
  with_internal_errors_reported([&] {
    FileStamps stamps;
    std::vector<aten::MethodSource> methods = read_methods(sources, options, stamps);
    contents = std::make_shared<CompiledProgram::Contents>(std::move(methods), stamps, options);
  });
  return CompiledProgram(contents);
}

CompiledProgram::CompiledProgram(std::shared_ptr<const Contents> contents)
    : contents_(std::move(contents)) {}

void CompiledProgram::save(const std::filesystem::path& path) const {
  AtomicFile file(path);
  contents_->with_artifact(
      format_of(path).value_or(FileFormat::kRush),
      [&](const Artifact& artifact) { artifact.write(contents_->simplified, file); });
  file.commit();
}

SharedBytes CompiledProgram::serialize() const {
  SharedBytes bytes;
  contents_->with_artifact(FileFormat::kRush, [&](const Artifact& artifact) {
    bytes = write_rush_bytes(artifact.program);
  });
  return bytes;
}

bool CompiledProgram::has_sample_inputs(std::string_view method) const {
  const auto found = contents_->simplified.origins.find(method);
  return found != contents_->simplified.origins.end() && found->second.examples != nullptr;
}

std::vector<SharedTensor> CompiledProgram::sample_inputs(std::string_view method) const {
  return contents_->simplified.examples_of(method);
}

const std::optional<QuantizationReport>& CompiledProgram::report() const {
  return contents_->artifact.report;
}

std::span<const std::string> CompiledProgram::notes() const { return contents_->notes; }

}  // namespace rushlight
