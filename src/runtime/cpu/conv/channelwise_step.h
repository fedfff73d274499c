// The outer loops of the int8 convolutions in which a strip of output channels reads only the same
// strip of the input: depthwise ones, and those in narrow groups.
#pragma once

#include "runtime/cpu/conv/patch.h"
#include "runtime/cpu/gemm/requantize.h"

RUSHLIGHT_BEGIN_ISA

/// An item is one strip of one block of pixels.
class ChannelwiseStep : public Step {
 public:
  void run(Range items, Scratch& scratch) const final {
    const TensorView& out = op_.out;
    int64_t strip = items.begin % strips_;
    for (int64_t index = items.begin / strips_, left = items.size(); left > 0; ++index, strip = 0) {
      const int64_t band = index / blocks_across_;
      const int64_t y = band % blocks_down_ * height_, x = index % blocks_across_ * width_;
      const PixelBlock block = {band / blocks_down_, y, x, std::min(height_, out.sizes[2] - y),
                                std::min(width_, out.sizes[3] - x)};
      for (; strip < strips_ && left > 0; ++strip, --left) {
        const int64_t channel = strip * kIntegerStrip;
        convolve(block, channel, std::min(kIntegerStrip, out.sizes[1] - channel), scratch);
      }
    }
  }

 protected:
  ChannelwiseStep(const Op::Layer& op, const Requantizer& requantizer)
      : op_(op), requantizer_(requantizer), strips_(ceil_div(op.out.sizes[1], kIntegerStrip)) {}
  ~ChannelwiseStep() = default;

  /// The constructor of a derived class calls this once, with the size of a block.
  void plan(int64_t height, int64_t width, const Planner& planner) {
    height_ = height;
    width_ = width;
    blocks_down_ = ceil_div(op_.out.sizes[2], height);
    blocks_across_ = ceil_div(op_.out.sizes[3], width);
    joins_lines_ = blocks_across_ == 1 && requantizer_.epilogue().has_even_pixels();
    tasks = planner.ranges_of(op_.out.sizes[0] * blocks_down_ * blocks_across_ * strips_);
  }

  virtual void convolve(const PixelBlock& block, int64_t channel, int64_t columns,
                        Scratch& scratch) const = 0;

  bool is_depthwise() const { return op_.weight.sizes[1] == 1; }

  /// Calls `function(out, line, pixels)` for runs of evenly spaced outputs that cover the block.
  template <class Function>
  void for_each_run(const PixelBlock& block, int64_t channel, const Function& function) const {
    const int64_t lines = joins_lines_ ? block.height : 1;
    for (int64_t line = 0; line < block.height; line += lines) {
      function(requantizer_.epilogue().pixels(block.batch, block.y + line, block.x, channel), line,
               lines * block.width);
    }
  }

  const Op::Layer& op_;
  const Requantizer& requantizer_;
  int64_t height_ = 0, width_ = 0;

 private:
  int64_t strips_;
  int64_t blocks_down_ = 0, blocks_across_ = 0;
  bool joins_lines_ = false;
};

RUSHLIGHT_END_ISA
