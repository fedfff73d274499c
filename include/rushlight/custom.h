// Kernels that an app supplies, for the `torch.library` operators in its model.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "rushlight/program.h"

namespace rushlight {

/// An operator's arguments by kind, each kind in order and with lists spelled out. An export leaves
/// out the arguments that have their default values.
struct CustomCall {
  /// Row-major, and not to be written to.
  std::span<const TensorView> inputs;
  /// Row-major, and of the sizes that the operator's fake implementation gave. Fill each.
  std::span<const TensorView> outputs;
  /// A bool is 0 or 1.
  std::span<const int64_t> integers;
  std::span<const double> reals;
  /// JSON that names the arguments, and has the strings. docs/embedding.md describes it.
  std::string_view arguments;
};

struct CustomOp {
  /// Such as "mylib::blur", or with an overload "mylib::blur.sized".
  std::string_view name;
  Status (*run)(void* context, const CustomCall& call) = nullptr;
  void* context = nullptr;
  /// The runtime hashes the inputs before and after each call, and fails the call if they changed.
  /// Turn this off only if `run` makes that check itself, or cannot write to them.
  bool checks_inputs = true;
};

/// For Program::load. `ops` must outlive the program. Model takes them in its options.
KernelLibrary custom_kernels(std::span<const CustomOp> ops);

}  // namespace rushlight
