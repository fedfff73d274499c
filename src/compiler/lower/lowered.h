// The lowered IR: kernel calls on buffers, in one flat list.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/ir/op_def.h"
#include "format/gpu.h"

namespace rushlight {

struct Buffer {
  enum class Space : uint8_t { kSegment, kState, kInput, kArena };

  Space space = Space::kArena;
  /// Which weight, state or input. For working memory, the planner sets the arena, or on the
  /// device the slot.
  int block = 0;
  /// Of working memory only. The planner sets the offset.
  SymInt bytes;
  SymInt offset;
  /// A buffer on the device has a memory to itself, so its offset stays 0.
  bool is_on_device = false;
  gpu::Storage storage = gpu::Storage::kBuffer;
  /// How many bindings it is expected to need, and how many it can have if it grows.
  int pages = 1;
  int max_pages = 1;
  DType dtype = DType::kF32;
};

/// A tensor's place in a buffer.
struct Placement {
  int buffer = -1;
  DType dtype = DType::kF32;
  Layout layout = Layout::kStrided;
  Strided where;
  /// Whether two indices may reach one element, so that it cannot be written to.
  bool may_overlap = false;

  bool is_same_as(const Placement& other) const {
    return buffer == other.buffer && dtype == other.dtype && where.is_same_as(other.where);
  }
};

inline std::span<const SymInt> sizes_of(const Placement& tensor) { return tensor.where.sizes; }

/// How a step runs on the device. format/rush.fbs has the details.
struct Dispatch {
  int shader = 0;
  int paged_shader = 0;
  std::vector<int> buffers;
  Shape parameters;
  std::vector<Expression> uniforms;
  Shape sizes;
  gpu::Geometry geometry = gpu::Geometry::kElements;
  gpu::Extent<SymInt> extent;
  SymInt rounds = 1;
};

struct Step {
  std::string_view backend;
  std::string_view kernel;
  std::vector<Placement> inputs;
  std::vector<Placement> outputs;
  KernelArguments arguments;
  SourcePtr source;
  /// Why it is not on the device that the program is for.
  std::string reason;
  /// Set for a step on the device, and filled in when its shader is generated.
  std::shared_ptr<Dispatch> dispatch;
  /// Shown in profiles in place of the kernel's name.
  std::string label;
  /// Set by the planner, for the example sizes.
  int64_t live_bytes = 0;
};

/// Pairs the elements of `host`, in row-major order, with the first elements of a device buffer.
struct Transfer {
  Placement host;
  Placement device;
  bool is_upload = false;
};

/// Ends a run of transfers and device steps: the device runs them here, as one partition.
struct Submit {};

struct Check {
  Condition condition;
  SourcePtr source;
};

/// Binds a symbol to the element of a tensor.
struct Read {
  SymInt symbol;
  Placement scalar;
};

/// Gives a name to an expression, so that those built on it stay small.
struct Define {
  SymInt symbol;
  SymInt value;
};

struct Reserve {
  int arena;
  SymInt bytes;
};

/// For the slot that `buffer` is in.
struct ReserveSlot {
  int buffer;
  SymInt bytes;
};

// Regions nest: If ... Else ... End, and Loop ... ExitUnless ... End.
struct If {
  SymInt condition;
};
struct Else {};
struct Loop {};
struct ExitUnless {
  Placement condition;
};
struct End {};

using Statement = std::variant<Step, Transfer, Submit, Check, Read, Growth, Define, Reserve,
                               ReserveSlot, If, Else, Loop, ExitUnless, End>;

inline bool is_device_work(const Statement& statement) {
  const auto* step = std::get_if<Step>(&statement);
  return step != nullptr ? step->dispatch != nullptr : std::holds_alternative<Transfer>(statement);
}

struct LoweredMethod {
  Method signature;
  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  /// Row-major, in working memory.
  std::vector<Placement> results;
  /// Whether cpu_kernel::kIndependentRows holds for each of its kernels.
  bool has_independent_rows = true;
  // Set by the planner.
  int arena_count = 0;
  int64_t example_arena_bytes = 0;
};

/// A constant as the file holds it: row-major, or packed in panels.
struct Weight {
  ConstantPtr value;
  Layout layout = Layout::kStrided;
};

struct Binding {
  gpu::Storage storage = gpu::Storage::kBuffer;
  bool is_written = false;
  int pages = 1;

  auto operator<=>(const Binding&) const = default;
};

struct CompiledShader {
  std::vector<uint8_t> code;
  std::vector<Binding> bindings;
};

struct LoweredProgram {
  std::vector<LoweredMethod> methods;
  std::vector<State> states;
  std::vector<Weight> weights;
  /// Each is a name and a position in `weights`.
  std::vector<std::pair<std::string, int>> attachments;
  std::string_view backend;
  std::string npu_target;
  std::vector<CompiledShader> shaders;
  /// The same methods, for where the device is missing. May be null.
  std::shared_ptr<const LoweredProgram> cpu_plan;
};

}  // namespace rushlight
