// Writes an int8 network as a TFLite model, which is what an NPU's own compiler takes.
#pragma once

#include <string>
#include <vector>

#include "compiler/interchange/network/units.h"

namespace rushlight::tflite {

/// Why TFLite has no int8 operator for the unit, or empty. A unit that is still in floats is judged
/// by what does not depend on its steps.
std::string obstacle(const network::Unit& unit);

/// The steps that TFLite demands of the op's result, if it does.
std::optional<Affine> fixed_steps(const network::Op& op);
/// Whether TFLite demands that the op's operands and result be on the same steps.
bool shares_steps(const network::Op& op);

/// "MODULE#i" for tensor i, after the module that makes it.
std::vector<std::string> tensor_names(const network::Network& network);
std::vector<uint8_t> serialize(const network::Network& network,
                               const std::vector<std::string>& names);

}  // namespace rushlight::tflite
