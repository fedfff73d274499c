// The second level: kernel calls on buffers, in one flat list.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/module.h"
#include "compiler/ir/op_def.h"

namespace rushlight {

struct Buffer {
  enum class Space : uint8_t { kWeight, kState, kInput, kArena };

  Space space = Space::kArena;
  /// Which weight, state or input. For working memory, the planner sets the arena.
  int block = 0;
  /// Of working memory only. The planner sets the offset.
  SymInt bytes;
  SymInt offset;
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

struct Step {
  std::string_view backend;
  std::string_view kernel;
  std::vector<Placement> inputs;
  std::vector<Placement> outputs;
  KernelArguments arguments;
  SourcePtr source;
};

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

using Statement = std::variant<Step, Check, Read, Define, Reserve, If, Else, Loop, ExitUnless, End>;

struct LoweredMethod {
  Method signature;
  std::vector<Buffer> buffers;
  std::vector<Statement> statements;
  /// Row-major, in working memory.
  std::vector<Placement> results;
  // Set by the planner.
  int arena_count = 0;
  int64_t example_arena_bytes = 0;
};

/// A constant as the file holds it: row-major, or packed in panels.
struct Weight {
  ConstantPtr value;
  Layout layout = Layout::kStrided;
};

struct LoweredProgram {
  std::vector<LoweredMethod> methods;
  std::vector<State> states;
  std::vector<Weight> weights;
};

}  // namespace rushlight
