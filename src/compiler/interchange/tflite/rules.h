// How a network's ops map onto TFLite's.
#pragma once

#include "compiler/interchange/network/network.h"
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

}  // namespace rushlight::tflite
