// A program of ATen calls, as a container holds it and before any translation.
#pragma once

#include <complex>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "compiler/ir/constant.h"
#include "compiler/ir/source_location.h"
#include "rushlight/shared.h"

namespace rushlight::aten {

/// A dtype. A complex one is described by the dtype of its parts.
struct ScalarType {
  DType real = DType::kF32;
  bool is_complex = false;

  bool operator==(const ScalarType&) const = default;
};

enum class MemoryFormat : uint8_t { kContiguous, kChannelsLast, kPreserve };

/// A parsed size expression or guard.
struct Formula {
  enum class Kind : uint8_t {
    kInteger,  ///< `integer`; a truth value is 0 or 1.
    kReal,     ///< `real`.
    kSymbol,   ///< `text` is its name.
    kSizeOf,   ///< Dimension `integer` of the graph input called `text`.
    kValueOf,  ///< The integer graph input called `text`.
    // These take any number of operands,
    kAdd,
    kMul,
    kMin,
    kMax,
    kAnd,
    kOr,
    // these two,
    kFloorDiv,
    kTrueDiv,
    kMod,
    kPow,
    kEq,
    kLt,
    kLe,
    // and this one.
    kNot,
    kOther,  ///< Anything else; `text` names it.
  };

  Kind kind = Kind::kInteger;
  int64_t integer = 0;
  std::string text;
  std::vector<Formula> operands;
  double real = 0;
};

struct RecordedSize {
  Formula formula;
  std::optional<int64_t> hint;  ///< Its value in the example; none if it depends on data.
};

/// What PyTorch recorded of a tensor while tracing.
struct TensorMeta {
  std::optional<ScalarType> dtype;  ///< None for a dtype that Rushlight lacks, such as float8.
  std::string dtype_name;           ///< For messages.
  std::vector<RecordedSize> sizes;
  std::vector<RecordedSize> strides;
  RecordedSize storage_offset;
  /// Whether a call must fail if the tensor does not have the sizes of the hints.
  bool is_enforced = false;
};

/// The name of a tensor or of a symbolic scalar in the enclosing graph.
struct Reference {
  std::string name;
};

/// An argument whose value does not affect results: a device, or the strided layout.
struct Ignored {};

/// An argument of a kind that Rushlight lacks, such as a custom object or a sparse layout.
struct Unsupported {
  std::string what;
};

struct Graph;
struct Op;

/// `std::monostate` is None. Every kind of list, whatever it holds, is a vector of arguments.
struct Argument {
  std::variant<std::monostate, bool, int64_t, double, std::complex<double>, std::string, Reference,
               ScalarType, MemoryFormat, Ignored, Unsupported, std::vector<Argument>,
               std::shared_ptr<const Graph>>
      value;
};

struct NamedArgument {
  std::string name;  ///< Empty for the positional arguments of a higher-order op.
  Argument argument;
};

struct Node {
  /// Without "torch.ops.": "aten.add.Tensor", "higher_order.cond", "_operator.mul".
  std::string target;
  std::vector<NamedArgument> inputs;
  /// References, None, or one list of references.
  std::vector<Argument> outputs;
  SourceLocation source;
  /// If set, it translates the node in place of the op table's row.
  std::shared_ptr<const Op> op;
  /// The Python function that the model called, which a decomposed op remembers: "dropout2d".
  /// Empty if the file does not say.
  std::string function;
};

struct Graph {
  std::vector<Argument> inputs;
  std::vector<Node> nodes;
  std::vector<Argument> outputs;
  std::unordered_map<std::string, TensorMeta> tensors;
  std::unordered_map<std::string, RecordedSize> integers;
};

/// A view of a stored block of bytes, checked to lie inside it. Tensors that share memory in
/// PyTorch have the same `storage.bytes.data()`.
struct StoredTensor {
  SharedBytes storage;  ///< Aligned for the dtype.
  ScalarType dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t offset = 0;  ///< In elements, like the strides.
};

/// A graph input that the program itself supplies: a parameter, buffer or tensor constant.
struct Attribute {
  std::string value_name;      ///< Its name in the graph.
  std::string qualified_name;  ///< Such as "layer1.0.conv1.weight".
  StoredTensor tensor;
  /// If set, its value. `tensor` is then empty, and it shares memory with no other attribute.
  ConstantPtr supplied = {};
};

/// A graph input that the caller supplies. Arguments frozen at export are not among these.
struct UserInput {
  enum class Kind : uint8_t { kTensor, kInteger, kReal, kBoolean };

  std::string value_name;
  Kind kind = Kind::kTensor;
  /// Whether the module is known to act otherwise on a tensor that is not laid out as the example.
  bool has_fixed_layout = false;
};

/// In a functionalized program, a graph output that is the new contents of a graph input.
struct Mutation {
  std::string input_name;
  std::string output_name;
};

struct SymbolRange {
  std::optional<int64_t> min;
  std::optional<int64_t> max;
};

/// A condition on the inputs that was assumed while tracing.
struct Guard {
  Formula condition;
  std::string text;  ///< As a person would write it: "x.shape[1] % 4 == 0".
  /// If given, a failed call says this in place of the condition.
  std::string reason;
};

/// What is known of the module's mode, which an export does not record.
enum class Mode : uint8_t {
  kUnknown,
  kEval,      ///< No part of the module was in training mode.
  kTraining,  ///< A part was, and that changed the results.
};

struct Program {
  std::string name;  ///< Its name in the archive; "model" if it was saved alone.
  Graph graph;
  std::vector<Attribute> attributes;
  /// False if attributes with the same storage only start out equal.
  bool attributes_may_alias = true;
  /// In the order of the method's inputs.
  std::vector<UserInput> inputs;
  /// The graph's names for the method's outputs, in order: tensors and symbolic scalars.
  std::vector<std::string> outputs;
  std::vector<Mutation> mutations;
  std::map<std::string, SymbolRange> ranges;
  std::vector<Guard> guards;
  Mode mode = Mode::kUnknown;
  /// The JSON that docs/format.md describes. Literal arguments and results live only here.
  std::string call_structure;
  /// One tensor for each of `inputs`; a number is a tensor of rank 0. Reads them on demand, and
  /// throws Error if there are none.
  std::function<std::vector<SharedTensor>()> sample_inputs;
};

}  // namespace rushlight::aten
