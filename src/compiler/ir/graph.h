// The semantic graph: pure operations on tensors, in SSA form and in execution order.
//
// A graph only grows. Passes build a new graph from an old one; see rewrite.h.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <variant>
#include <vector>

#include "compiler/ir/constant.h"
#include "compiler/ir/source_location.h"
#include "compiler/ir/sym_int.h"
#include "format/attributes.h"
#include "format/expression.h"

namespace rushlight {

class Graph;
struct Node;
struct OpDef;

/// Strides are no part of a type: lowering chooses them.
struct Type {
  DType dtype = DType::kF32;
  Shape shape;

  bool operator==(const Type&) const = default;
};

/// Such as "float32[s0, 3]".
std::string to_string(const Type& type);

/// A handle to a graph input or a node's result. Valid as long as its graph.
class Value {
 public:
  Value() = default;
  explicit operator bool() const { return data_ != nullptr; }
  bool operator==(const Value&) const = default;

  const Type& type() const { return data_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative `dim` counts from the end.
  const SymInt& size(int dim) const { return shape().at(dim < 0 ? dim + rank() : dim); }

  Graph& graph() const { return *data_->graph; }
  /// Counts up from 0 within the graph, for side tables.
  int id() const { return data_->id; }
  /// Null for a graph input.
  const Node* node() const { return data_->node; }
  /// The node, if it is an `op`.
  const Node* made_by(const OpDef& op) const;

 private:
  friend class Graph;
  struct Data {
    Type type;
    Graph* graph;
    const Node* node;
    int id;
  };
  explicit Value(const Data* data) : data_(data) {}

  const Data* data_ = nullptr;
};

using Values = std::vector<Value>;
using Expression = std::vector<Term>;
using Attribute =
    std::variant<SymInt, Shape, double, Combiner, Expression, ConstantPtr, std::string>;
using SourcePtr = std::shared_ptr<const SourceLocation>;

struct Node {
  const OpDef* op = nullptr;
  Values inputs;
  /// In the order that the op declares them.
  std::vector<Attribute> attributes;
  /// Nested graphs. They see the symbols around them, but values only through their own inputs.
  std::vector<std::shared_ptr<const Graph>> regions;
  Values outputs;
  SourcePtr source;

  bool is(const OpDef& other) const { return op == &other; }

  const Attribute& attribute(std::string_view name) const;
  void set(std::string_view name, Attribute value);
  template <class T>
  const T& get(std::string_view name) const {
    return std::get<T>(attribute(name));
  }
  /// An integer, or a list of them, that must be constant.
  int64_t integer(std::string_view name) const { return get<SymInt>(name).value(); }
  int dim() const { return static_cast<int>(integer("dim")); }
  Dims dims(std::string_view name) const;
};

/// Something that must hold at run time. Each "{}" in the message stands for one of the values.
struct Condition {
  SymInt holds;
  std::string message;
  Shape values;
  bool blames_input = false;
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Value add_input(Type type);
  /// Appends `node` and gives it results of the types that its op infers. Whatever the op needs of
  /// its sizes is required first. Throws Error if the operands do not fit the op.
  const Values& add(Node node);
  /// The same for an op with one result.
  Value add(const OpDef& op, Values inputs, std::vector<Attribute> attributes = {});
  /// Appends a check, unless the condition is sure to hold or has been checked already.
  /// Throws Error if it is sure to fail.
  void require(const Condition& condition);
  void set_outputs(Values outputs) { outputs_ = std::move(outputs); }

  /// Where the nodes that are added from now on come from.
  void set_source(SourcePtr source) { source_ = std::move(source); }
  const SourcePtr& source() const { return source_; }

  const Values& inputs() const { return inputs_; }
  const std::deque<Node>& nodes() const { return nodes_; }
  const Values& outputs() const { return outputs_; }
  size_t value_count() const { return values_.size(); }

 private:
  Value add_value(Type type, const Node* node);

  Values inputs_;
  std::deque<Node> nodes_;
  Values outputs_;
  std::deque<Value::Data> values_;
  std::unordered_set<SymInt> checked_;
  SourcePtr source_ = std::make_shared<SourceLocation>();
};

using GraphPtr = std::shared_ptr<const Graph>;

inline const Node* Value::made_by(const OpDef& op) const {
  return node() != nullptr && node()->is(op) ? node() : nullptr;
}

}  // namespace rushlight
