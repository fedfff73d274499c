// An NPU, as a table of the operators that it has and of their limits.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/interchange/network/units.h"

namespace rushlight::npu {

enum class Vendor : uint8_t { kNxp, kArm };

/// Something about an operator that can be too large.
struct Quantity {
  std::string_view name;
  int64_t (*of)(const network::Unit& unit);
};

struct Limit {
  /// As network::name_of has them, with commas between. Empty for all.
  std::string_view operators;
  const Quantity* quantity;
  int64_t most;
};

struct Target {
  std::string_view name;
  Vendor vendor;
  std::string_view operators;
  std::span<const Limit> limits;
  /// Whether a mean must be on its operand's steps, as a pool is everywhere.
  bool means_share_steps = false;
};

/// The default first.
std::span<const Target> all_targets();
/// Throws Error, listing the names there are. An empty name gives the default.
const Target& find_target(std::string_view name);

bool shares_steps(const Target& target, const network::Op& op);
/// Why the target could not run the unit even in int8, or empty.
std::string obstacle(const Target& target, const network::Unit& unit);

}  // namespace rushlight::npu
