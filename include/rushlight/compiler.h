// Compiles `.pt2` and `.pte` files. Unlike the runtime, the compiler reports failures by exception.
#pragma once

#include <filesystem>
#include <functional>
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

/// A `.pt2` archive or a `.pte` program, and the method that it becomes.
struct ModelSource {
  /// If empty, "forward"; a .pte, or an archive of several programs, then keeps its own names.
  std::string method;
  std::filesystem::path path;
  /// If set, the archive itself; `path` then only names it in messages.
  SharedBytes contents;
  /// By qualified name, tensors that take the place of the archive's own, which may then be empty.
  /// Half-width floats may stand for a float32 weight, and are widened only as they are read.
  std::map<std::string, SharedTensor> tensors = {};
};

enum class FileFormat : uint8_t { kRush, kPte, kTflite };

/// By the path's extension.
std::optional<FileFormat> format_of(const std::filesystem::path& path);

/// For the backend "npu". docs/npu.md is the guide.
struct NpuOptions {
  /// "imxrt700", which is the default, "ethos-u55-128" or "ethos-u65-256".
  std::string target;
  /// If false, or if it is not installed, each partition's payload is a TFLite model.
  bool runs_vendor_compiler = true;
  /// For each partition, in seconds.
  double timeout = 600;
  /// Where to look for `vela` or `python3` before PATH.
  std::vector<std::filesystem::path> search_path;
  /// Whether the file also has a plan that runs the partitions on the CPU.
  bool simulates = true;
  /// If false, nodes whose outputs are known are not replaced by data.
  bool removes_known_outputs = true;
  /// Gives the simulation a method "npu_trace", which returns every tensor of the `.tflite`.
  bool adds_trace = false;
};

/// A pass that has run on one method, or a stage that has run on them all.
struct PassRecord {
  std::string_view method;
  std::string_view name;
  double seconds = 0;
  /// Prints the graph that a pass has made, or a shader. Empty for a stage.
  std::function<std::string()> graph;
  /// What kind of text that is: ".ir", ".glsl" or ".wgsl".
  std::string_view extension = ".ir";
};

struct CompileOptions {
  /// "cpu", "vulkan", "webgpu", "npu", "reference" or the path of a plug-in. With "webgpu,cpu" or
  /// "vulkan,cpu", the file also has a plan for the CPU, which runs where the GPU's cannot.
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
  NpuOptions npu;
  /// The `.ptd` files that hold a .pte's weights. By default, the one beside it.
  std::vector<std::filesystem::path> data_files;
  /// If false, a `torch.library` op is refused, and does not become a call by name.
  bool allows_custom_ops = true;
  /// What it will be saved as. Any other format takes longer, and is quantized otherwise than the
  /// report says.
  FileFormat format = FileFormat::kRush;
  /// It is called while saving too.
  std::function<void(const PassRecord& record)> on_pass;
  /// If true, all that a GPU can run goes there, whatever the estimates say.
  bool offloads_all = false;
  /// Whether to check the graph after each pass, which finds a fault in the compiler.
  bool verifies_ir = false;
};

/// The result of compiling. Its weights are still recipes over the mapped sources, and are
/// evaluated as they are written, which fails if a source has been written to. Copies are cheap.
class CompiledProgram {
 public:
  struct Contents;
  explicit CompiledProgram(std::shared_ptr<const Contents> contents);

  /// Writes a `.pte` or a `.tflite` by that extension, and otherwise a `.rush`. The path holds its
  /// old contents or the whole new file, never a part.
  void save(const std::filesystem::path& path) const;
  /// A `.rush`, aligned for Model::from_memory. Over 512 MiB, it is a mapped temporary file.
  SharedBytes serialize() const;
  /// The inputs that `method` was exported with. Throws if its archive holds none.
  std::vector<SharedTensor> sample_inputs(std::string_view method) const;
  /// False if its kind of file has none.
  bool has_sample_inputs(std::string_view method) const;
  /// What the user should hear of, though compiling has succeeded.
  std::span<const std::string> notes() const;
  /// None unless something was to be quantized.
  const std::optional<QuantizationReport>& report() const;

 private:
  std::shared_ptr<const Contents> contents_;
};

/// Throws Error.
CompiledProgram compile(std::span<const ModelSource> sources, const CompileOptions& options = {});

}  // namespace rushlight
