#pragma once

#include <cmath>
#include <numbers>

namespace rushlight::tasks {

/// A second-order filter that passes its centre frequency unchanged, and no constant offset.
class BandPass {
 public:
  /// The band is `hertz / q` wide.
  BandPass(double hertz, double q, int sample_rate) {
    constexpr double kHighest = 0.45;  // Of the rate, so that it stays stable at any.
    const double angle = 2 * std::numbers::pi * std::fmin(hertz / sample_rate, kHighest);
    const double alpha = std::sin(angle) / (2 * q);
    gain_ = alpha / (1 + alpha);
    a1_ = -2 * std::cos(angle) / (1 + alpha);
    a2_ = (1 - alpha) / (1 + alpha);
  }

  double operator()(double sample) {
    // In digital silence the state would decay into subnormal numbers, which are slow.
    constexpr double kBias = 1e-20;
    const double output = gain_ * sample + first_ + kBias;
    first_ = second_ - a1_ * output;
    second_ = -gain_ * sample - a2_ * output;
    return output;
  }

 private:
  double gain_;
  double a1_;
  double a2_;
  double first_ = 0;
  double second_ = 0;
};

}  // namespace rushlight::tasks
