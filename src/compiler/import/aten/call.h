// The arguments of one ATen call, by name and with defaults filled in.
#pragma once

#include "compiler/import/aten/op_table.h"
#include "compiler/ops/elementwise.h"

namespace rushlight::aten {

/// Which half of complex tensors an OnComplex::kEachPart row is working on.
enum class Part : uint8_t { kReal, kImaginary };

/// Each accessor throws Error if the argument is not of the kind that it asks for.
class Call {
 public:
  Call(Scope& scope, const Node& node, const OpMatch& match, Part part = Part::kReal);

  rushlight::Graph& graph() const { return scope_.target(); }
  Scope& scope() const { return scope_; }
  const Node& node() const { return node_; }

  const Argument& argument(std::string_view name) const;
  /// Whether the op has such a parameter, and it is not None.
  bool has(std::string_view name) const;
  /// Whether it is a tensor, as opposed to a number.
  bool is_tensor(std::string_view name) const;

  /// The first argument, a tensor.
  Value self() const;
  /// A tensor, or a number as a tensor of rank 0: bool, int64 or float64.
  Value tensor(std::string_view name) const;
  /// The same, converted to `dtype`.
  Value tensor(std::string_view name, DType dtype) const { return cast(tensor(name), dtype); }
  /// Null for None.
  Value optional_tensor(std::string_view name) const;
  /// A None in the list is null, except in the parameter "tensors", where it is an error.
  Values tensors(std::string_view name) const;
  /// A tensor or a number. If it is real, the imaginary part is zeros.
  Complex complex(std::string_view name) const;

  /// An integer or bool that may be symbolic, and a list of them. With `count`, a single integer
  /// stands for that many.
  SymInt size(std::string_view name) const;
  Shape sizes(std::string_view name) const;
  Shape sizes(std::string_view name, int count) const;

  // These must be known at compile time, though they may be written symbolically.
  int64_t integer(std::string_view name) const;
  bool flag(std::string_view name) const { return integer(name) != 0; }
  double real(std::string_view name) const;
  std::vector<double> reals(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  /// A dimension of a tensor of `rank`, with a negative one counted from the end. As in PyTorch,
  /// rank 0 counts as rank 1.
  int dim(std::string_view name, int rank) const;
  int dim(std::string_view name = "dim") const { return dim(name, self().rank()); }
  Dims dims(std::string_view name, int rank) const;

  /// The dtype that PyTorch recorded for an output, or for its parts if it is complex.
  DType result_dtype(size_t index = 0) const;
  const TensorMeta& result_meta(size_t index = 0) const;
  const TensorMeta& meta(std::string_view name) const;
  size_t result_count() const { return output_names(node_).size(); }
  /// PyTorch's own strides at the example sizes, which decide what shares memory.
  Strided eager_layout(std::string_view name) const;
  Strided eager_result_layout() const;

  /// The dtype in which PyTorch combines two tensors or numbers.
  DType promoted_dtype(std::string_view first, std::string_view second) const;

  /// Writes to a tensor argument, as batch norm does to its running statistics.
  void write(std::string_view name, Value contents) const;
  /// Fails the call at run time, or the compilation, unless `holds`.
  void require(const SymInt& holds, std::string message, Shape values = {}) const;

  /// The tensor behind an argument, or behind the first one.
  const Tensor& tensor_item(std::string_view name) const;
  const Tensor& self_item() const { return tensor_item(op_.parameters.at(0).name); }

 private:
  Value part_of(const Argument& argument, Part part) const;
  SymInt size_of(const Argument& argument, std::string_view name) const;
  const std::vector<Argument>& list(std::string_view name) const;

  Scope& scope_;
  const Node& node_;
  const Op& op_;
  Part part_;
  std::vector<const Argument*> arguments_;  // One for each parameter.
  const Argument* out_ = nullptr;           // For Variant::kOut.
};

/// Counts a negative `dim` from the end, and checks it.
int wrap_dim(int64_t dim, int rank);
/// torch.promote_types. Most ops do not need it, since the file records the dtype of each result.
DType promote_types(DType a, DType b);

}  // namespace rushlight::aten
