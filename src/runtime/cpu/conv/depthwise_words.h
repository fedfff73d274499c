// An int8 depthwise weight in panels for dot products, with four taps of one axis in each word.
#pragma once

#include "runtime/cpu/gemm/integer_tiles.h"

RUSHLIGHT_BEGIN_ISA

/// The taps that share a word.
enum class WordAxis : uint8_t { kDown = 2, kAcross = 3 };

/// A thread packs each strip when it first needs it.
class DepthwiseWords {
 public:
  DepthwiseWords() = default;
  DepthwiseWords(const TensorView& weight, WordAxis axis, ScratchLayout& layout);

  /// A panel's lines are in row-major order of the window, with a word in place of its four taps.
  const int8_t* strip(int64_t channel, Scratch& scratch) const;

 private:
  const TensorView* weight_ = nullptr;
  int axis_ = 0;
  int64_t sizes_[2] = {};  // Of the window, in words.
  ScratchLayout::Part<int8_t> words_;
  ScratchLayout::Part<bool> is_packed_;
};

RUSHLIGHT_END_ISA
