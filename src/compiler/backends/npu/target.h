// An NPU, as a table of the operators that it has and of their limits.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/interchange/network/fused_ops.h"

namespace rushlight::npu {

enum class Vendor : uint8_t { kNxp, kArm };

/// A property of an operator that the hardware limits, such as its stride.
struct Quantity {
  std::string_view name;
  int64_t (*of)(const network::FusedOp& fused);
};

struct Limit {
  /// Comma-separated names from network::name_of. Empty means all operators.
  std::string_view operators;
  const Quantity* quantity;
  int64_t most;
};

struct Target {
  std::string_view name;
  Vendor vendor;
  std::string_view operators;
  std::span<const Limit> limits;
  /// Whether a mean's output must have its input's scale and zero point, as a pool's always must.
  bool mean_shares_qparams = false;
};

/// The first target is the default.
std::span<const Target> all_targets();
/// Throws Error, listing the names there are. An empty name gives the default.
const Target& find_target(std::string_view name);

bool shares_qparams(const Target& target, const network::Op& op);
/// Why the target could not run the op even in int8, or empty if it could.
std::string why_unsupported(const Target& target, const network::FusedOp& fused);

}  // namespace rushlight::npu
