// Maps int8 networks onto TFLite's operators, and writes them as the TFLite models that NPU
// vendors' compilers take.
#pragma once

#include <string>
#include <vector>

#include "compiler/interchange/network/units.h"
#include "compiler/interchange/schemas/tflite_generated.h"

namespace rushlight::tflite {

struct Builtin {
  tflite_schema::Code code;
  int version;  ///< The first that has int8.
};

/// None if it has no int8 form. A convolution's, a clamp's and a padding's have variants.
std::optional<Builtin> builtin_for(const network::Op& op);

/// The activation that clamps as the op does, given that int8 saturates. None if there is none.
std::optional<tflite_schema::Activation> activation_for(const network::Op& op, const Affine& steps);

/// Whether TFLite's SAME pads an image of this height and width as the op does.
bool pads_the_same(const network::Op& op, const Shape& image);
bool has_padding(const network::Op& op);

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
