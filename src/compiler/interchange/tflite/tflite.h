// Maps int8 networks onto TFLite's operators, and writes them as the TFLite models that NPU
// vendors' compilers take.
#pragma once

#include <string>
#include <vector>

#include "compiler/interchange/network/fused_ops.h"
#include "compiler/interchange/schemas/tflite_generated.h"

namespace rushlight::tflite {

struct Builtin {
  tflite_schema::Code code;
  int version;  ///< The operator's first version that supports int8.
};

/// None if the op has no int8 form. The writer picks variants for convolutions, clamps and padding.
std::optional<Builtin> builtin_for(const network::Op& op);

/// The activation that clamps as the op does, given that int8 saturates. None if there is none.
std::optional<tflite_schema::Activation> activation_for(const network::Op& op,
                                                        const Affine& qparams);

/// Whether TFLite's SAME pads an image of this height and width as the op does.
bool is_same_padding(const network::Op& op, const Shape& image);
bool has_padding(const network::Op& op);

/// Why TFLite has no int8 operator for the op, or empty. For an op that is still in floats, the
/// rules about qparams are skipped.
std::string why_unsupported(const network::FusedOp& fused);

/// The qparams that TFLite prescribes for the op's result, if any.
std::optional<Affine> fixed_qparams(const network::Op& op);
/// Whether TFLite requires the op's operands and result to have the same qparams.
bool shares_qparams(const network::Op& op);

/// Tensor i is named "MODULE#i", after the module that produces it.
std::vector<std::string> tensor_names(const network::Network& network);
std::vector<uint8_t> serialize(const network::Network& network,
                               const std::vector<std::string>& names);

}  // namespace rushlight::tflite
