// Turns calls with positional arguments, as a method's and a Vulkan blob's are, into ATen nodes.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/aten/op_table.h"
#include "compiler/ir/constant.h"

namespace rushlight::pte {

using Arguments = std::vector<aten::Argument>;

/// Allocates the value names of one method, and records the metadata of its tensors.
class Names {
 public:
  explicit Names(aten::Program& program) : program_(program) {}

  aten::Argument scalar();
  aten::Argument tensor(aten::TensorMeta meta);
  /// `contents` may be strided. Whatever writes to it makes it state of this name.
  aten::Argument attribute(const std::string& name, const SharedTensor& contents);
  /// Null if the argument is not a tensor.
  const aten::TensorMeta* meta_of(const aten::Argument& argument) const;

 private:
  aten::Program& program_;
  int count_ = 0;
};

/// `sizes` are upper bounds, unless the tensor `is_fixed`. `order` may be empty for row-major.
aten::TensorMeta meta_for(DType dtype, const std::vector<int64_t>& sizes, bool is_fixed,
                          Dims order = {});

/// Converts a c10::ScalarType number. Throws Error if Rushlight lacks the dtype.
DType dtype_numbered(int64_t number);

/// Maps an out variant, such as "aten::add" with "out", to its functional op: "aten.add.Tensor".
std::string plain_target(std::string name, const std::string& overload);

/// Whether the op has a translation, here or in the op table.
bool is_known(const std::string& target);

/// Without `has_placement`, the arguments lack a creation op's dtype, layout, device and pinning.
aten::Node make_call(std::string target, Arguments arguments, Arguments outputs,
                     const SourceLocation& source, bool has_placement = true);

/// The ops that only ExecuTorch's Vulkan backend has.
aten::OpRows vulkan_ops();

}  // namespace rushlight::pte
