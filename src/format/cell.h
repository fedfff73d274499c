// The cells of the `recurrence` op. The numbers are stored in files.
#pragma once

#include <cstdint>

namespace rushlight {

/// At each step, x is that step's gate inputs and r is `weight . h + bias`. Both hold one run of
/// H units for each gate, in PyTorch's order. The state is h, and in an LSTM c after it.
enum class Cell : int64_t {
  kTanh,  ///< h = tanh(x + r)
  kRelu,  ///< h = relu(x + r)
  /// n = tanh(x2 + sigmoid(x0 + r0) * r2), and h = n + sigmoid(x1 + r1) * (h - n)
  kGru,
  /// With g = x + r: c = sigmoid(g1) * c + sigmoid(g0) * tanh(g2), and h = sigmoid(g3) * tanh(c),
  /// times the projection if there is one.
  kLstm,
};

constexpr int64_t gate_count(Cell cell) {
  return cell == Cell::kLstm ? 4 : cell == Cell::kGru ? 3 : 1;
}

}  // namespace rushlight
