// Compiles `.pt2` files. Unlike the runtime, the compiler reports failures by exception.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rushlight/error.h"
#include "rushlight/quantization.h"
#include "rushlight/shared.h"

namespace rushlight {

/// A `.pt2` archive and the method that it becomes.
struct ModelSource {
  /// If empty, "forward"; an archive of several programs then gives a method for each, by name.
  std::string method;
  std::filesystem::path path;
  /// If set, the archive itself; `path` then only names it in messages.
  SharedBytes contents;
};

struct CompileOptions {
  /// "cpu", "vulkan", "webgpu" or "reference". With "webgpu,cpu" or "vulkan,cpu", the file also
  /// has a plan for the CPU, which runs where the GPU's cannot.
  std::string backend = "cpu";
  /// If false, every step is the backend's own, however small, or compiling fails.
  bool fallback = true;
  /// If false, nothing is folded or fused: the graph runs as it was imported.
  bool optimize = true;
  /// Whether methods that mutate a buffer of the same name use one copy of it.
  bool share_state = false;
  QuantizationOptions quantization;
  /// How a GPU holds tensors: "auto", "buffer" or "texture".
  std::string gpu_storage = "auto";
  /// Bytes to store in the file by name, for Program::attachment.
  std::map<std::string, std::string> attachments;
};

/// The result of compiling. Its weights are still recipes over the mapped sources, and are
/// evaluated as they are written. Copies are cheap.
class CompiledProgram {
 public:
  struct Contents;
  explicit CompiledProgram(std::shared_ptr<const Contents> contents);

  /// Writes a `.rush` file. The path holds its old contents or the whole new file, never a part.
  void save(const std::filesystem::path& path) const;
  /// The same bytes in memory, aligned for Model::from_memory.
  SharedBytes serialize() const;
  /// The inputs that `method` was exported with. Throws if its archive holds none.
  std::vector<SharedTensor> sample_inputs(std::string_view method) const;
  /// None unless something was to be quantized.
  const std::optional<QuantizationReport>& report() const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Throws Error.
CompiledProgram compile(std::span<const ModelSource> sources, const CompileOptions& options = {});

}  // namespace rushlight
