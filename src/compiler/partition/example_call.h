// A node as the call that its kernel would get, for the rules that compiler and runtime share.
#pragma once

#include <vector>

#include "compiler/ir/op_def.h"
#include "format/record.h"

namespace rushlight {

/// The tensors have no data, and every stride is 1: lowering can give a kernel any order it needs.
struct ExampleCall {
  /// `size_of` says what a size that varies is taken to be.
  ExampleCall(const Node& node, int64_t (*size_of)(const SymInt& size));

  Record record() const {
    return {inputs, outputs, integers, arguments.reals, arguments.expression};
  }

  /// How many of the node's leading inputs the kernel does not get.
  size_t skipped_inputs;
  KernelArguments arguments;
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
  std::vector<int64_t> integers;
};

}  // namespace rushlight
