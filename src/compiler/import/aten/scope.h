// Maps the names of one ATen graph to values while it is being translated.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>

#include "compiler/import/aten/alias.h"
#include "compiler/import/aten/program.h"

namespace rushlight::aten {

/// A complex tensor is two real ones. For a real tensor, `imaginary` is null.
struct Tensor {
  Alias* real = nullptr;
  Alias* imaginary = nullptr;
};

/// A Python bool: 0 or 1.
struct SymBool {
  SymInt holds;
};

/// A Python float, as a float64 tensor of rank 0. Only integers live in registers.
struct Real {
  Value value;
};

/// `std::monostate` is the result of a node that could not be translated.
using Item = std::variant<std::monostate, Tensor, SymInt, SymBool, Real>;

/// A node that could not be translated.
struct Problem {
  std::string target;
  std::string reason;  ///< Empty if the op has no translation at all.
  SourceLocation source;
};

/// The state of sharing.h, about the calls that may or may not alias their arguments.
struct Sharing {
  struct Pair {
    const Node* node;
    const Alias* argument;
    const Alias* result;
    int64_t since;  ///< How many accesses there had been when the call returned.
  };

  std::set<const Node*> undecided;
  std::vector<Pair> pairs;
  /// The calls whose aliasing an earlier translation found to be observable.
  std::set<const Node*> observable;
  /// The calls whose results depend on their arguments' strides.
  std::set<const Node*> stride_readers;
};

/// What all the graphs of one method share.
struct Translation {
  bool allows_custom_ops = false;
  AliasPool aliases;
  /// PyTorch's symbols for the sizes of the inputs, by name.
  std::map<std::string, SymInt> sizes;
  int data_symbol_count = 0;
  std::vector<Problem> problems;
  Sharing sharing;
  /// The kinds of device for which torch.autocast is on at the node that is being translated.
  std::set<std::string> autocast_devices;
  /// What the export asserts of a result's size although the op itself may give another.
  std::unordered_set<SymInt> false_assumptions;
};

class Scope {
 public:
  Scope(const Graph& source, rushlight::Graph& target, Translation& translation)
      : source_(source), target_(target), translation_(translation) {}

  /// Adds the source's nodes to the target. A node that fails is recorded as a problem, and the
  /// rest go on, so that one run finds every problem.
  void translate_nodes();

  void bind(const std::string& name, Item item) { items_[name] = std::move(item); }
  const Item& lookup(const std::string& name) const;
  /// What PyTorch recorded of a tensor. Throws Error if the file lacks it.
  const TensorMeta& meta_of(const std::string& name) const;
  /// A reference's item, or a literal number as one.
  Item item_of(const Argument& argument) const;
  /// A real tensor's contents, or a number as a tensor of rank 0.
  Value value_of(const Item& item) const;
  Tensor fresh_tensor(Value contents) const { return {translation_.aliases.fresh(contents)}; }
  /// The one element of `x`, an integer or bool tensor, as a size. `range` must be sure to hold.
  SymInt read_integer(Value x, Range range = {}) const;

  const Graph& source() const { return source_; }
  rushlight::Graph& target() const { return target_; }
  Translation& translation() const { return translation_; }

 private:
  void translate(const Node& node);
  bool reads_failed_result(const Argument& argument) const;

  const Graph& source_;
  rushlight::Graph& target_;
  Translation& translation_;
  std::unordered_map<std::string, Item> items_;
};

/// The names that an argument refers to, with lists flattened. Any other item gives an empty name.
std::vector<std::string> names_in(const Argument& argument);
/// The same for all of a node's outputs, and for all of its arguments.
std::vector<std::string> output_names(const Node& node);
std::vector<std::string> input_names(const Node& node);

}  // namespace rushlight::aten
