// A loaded `.rush` file, which is safe to share between threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "rushlight/platform.h"
#include "rushlight/status.h"
#include "rushlight/tensor.h"

namespace rushlight {

namespace schema {
struct Method;
struct Program;
}  // namespace schema

namespace gpu {
class Executor;
}

struct Kernel;

/// The kernels of one backend.
struct KernelLibrary {
  std::string_view backend;
  const Kernel* kernels = nullptr;
  size_t count = 0;
  /// In place of the list, for kernels that the app supplies. A missing one has no function.
  Kernel (*find)(const KernelLibrary& library, std::string_view name) = nullptr;
  const void* context = nullptr;
  /// Whether its kernels have the elementwise op of this number. If null, they have all.
  bool (*evaluates)(int scalar_op) = nullptr;
};

/// Plain scalar kernels for every op.
KernelLibrary reference_kernels();

/// What a method accepts along one dimension of an input, or gives along one of an output.
struct DimInfo {
  int64_t min = 0;
  int64_t max = 0;      ///< INT64_MAX if unbounded.
  int64_t example = 0;  ///< The size that the model was exported with.
};

struct InputInfo {
  std::string_view name;
  DType dtype = DType::kF32;
  int rank = 0;
  std::array<DimInfo, kMaxRank> dims;
  bool is_mutated = false;  ///< The method writes to this input.
};

struct OutputInfo {
  std::string_view name;
  DType dtype = DType::kF32;
  /// Such as "[s0, 1000]", for people to read.
  std::string_view shape;
  int rank = 0;
  std::array<DimInfo, kMaxRank> dims;
};

/// One kernel call. Size arithmetic, checks and views are not steps.
struct StepInfo {
  std::string_view kernel;  ///< With whatever was fused into it, as in "conv2d+relu".
  std::string_view
      backend;  ///< Whose kernel runs it: "cpu", "reference", "custom", "npu" or a GPU's.
  std::string_view module;  ///< Such as "layer1.0.conv1"; empty for the root module.
  std::string_view line;    ///< Such as "resnet.py:92"; empty if the export recorded none.
  std::string_view reason;  ///< Why it is not on the GPU or NPU, in a program compiled for one.
  std::string_view result;  ///< Such as "float32[s0, 64, 56, 56]".
  std::span<const uint32_t> after;  ///< The steps whose results it reads.
  int64_t weight_bytes = 0;
  /// The working memory that is in use while it runs, at the example sizes.
  int64_t live_bytes = 0;
};

/// One entry point of a program. Valid as long as the program's file.
class MethodInfo {
 public:
  std::string_view name() const;
  int input_count() const;
  InputInfo input(int index) const;
  int output_count() const;
  OutputInfo output(int index) const;
  int step_count() const;
  StepInfo step(int index) const;
  /// How many runs of steps are on the GPU, each as one submission, or how many steps on an NPU.
  int partition_count() const;
  /// Working memory for a call at the example sizes.
  int64_t arena_bytes() const;
  /// Whether its kernels give up to 8 tokens, bit for bit, the results that each would get alone.
  bool has_independent_rows() const;
  /// JSON that maps the module's nested arguments and results to the flat inputs and outputs.
  /// docs/format.md describes it.
  std::string_view call_structure() const;

 private:
  friend class Program;
  MethodInfo(const schema::Program& program, const schema::Method& method)
      : program_(&program), method_(&method) {}

  const schema::Program* program_;
  const schema::Method* method_;
};

class Program {
 public:
  /// Checks `file` and finds each of its kernels in `libraries`. Weights are used where they lie,
  /// and each is compared with its checksum in the first call that reads it. The file's bytes and
  /// the allocator must outlive the program.
  static Result<Program> load(const File& file, std::span<const KernelLibrary> libraries,
                              Allocator& allocator);

  /// Whether the file has a second plan, for where the GPU's or the NPU's cannot run.
  bool has_cpu_plan() const;
  /// That plan, or this one again if it needs neither. It may outlive this one.
  Result<Program> load_cpu_plan(std::span<const KernelLibrary> libraries,
                                Allocator& allocator) const;
  /// Compares all the weights with their checksums now, which reads the whole file.
  Status verify_weights() const;
  /// Spares calls the comparison. Call it before there is a session.
  void trust_weights() { trusts_weights_ = true; }

  int method_count() const;
  MethodInfo method(int index) const;
  /// The index of the method, or an error that lists the names there are.
  Result<int> find_method(std::string_view name) const;

  /// Named bytes that were stored beside the methods, such as a tokenizer.
  int attachment_count() const;
  std::string_view attachment_name(int index) const;
  /// Valid as long as the file. Each call compares the bytes with their checksum.
  Result<std::string_view> attachment(std::string_view name) const;

  /// The GPU backend that some of the steps need, or empty.
  std::string_view device_backend() const;
  /// The NPU that it was compiled for, or empty. In the plan for the CPU, that NPU is simulated.
  std::string_view npu_target() const;
  /// Whether this plan has steps for an NpuDriver.
  bool needs_npu() const;
  int format_version() const;
  int64_t file_bytes() const { return static_cast<int64_t>(bytes_.size()); }
  int64_t weight_bytes() const;
  int64_t state_bytes() const;
  /// What a FixedAllocator needs for this program and one session on the reference kernels, to call
  /// each method at its example sizes with row-major inputs. A 32-bit target needs a little less.
  int64_t session_bytes() const;

 private:
  friend class Interpreter;
  friend class Session;
  friend class gpu::Executor;
  Program() = default;
  /// A program for one of this file's plans.
  Result<Program> link(const schema::Program& root, std::span<const KernelLibrary> libraries,
                       Allocator& allocator) const;

  std::span<const std::byte> segment(uint32_t index) const;
  bool is_verified(uint32_t segment) const {
    return trusts_weights_ || verified_[segment].load(std::memory_order_relaxed);
  }
  /// Compares a segment with its checksum, unless an earlier comparison has succeeded.
  Status verify_segment(uint32_t index, Executor& executor) const;
  /// As FileMonitor::check.
  Result<uint64_t> check_file() const;

  std::span<const std::byte> bytes_;
  FileMonitor* monitor_ = nullptr;
  const schema::Program* root_ = nullptr;
  Block tables_;  // One Kernel for each that the file names, and then `verified_`.
  std::atomic<bool>* verified_ = nullptr;  // One for each segment.
  bool trusts_weights_ = false;
};

}  // namespace rushlight
