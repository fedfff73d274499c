// Antialiased resizing, with the same results as the libraries that models are evaluated with.
#pragma once

#include <cstdint>
#include <span>

#include "rushlight/image.h"

namespace rushlight::tasks {

enum class ResizeFilter : uint8_t { kNearest, kBilinear, kBicubic, kLanczos };

/// Whose rounding to reproduce. All but the last round to bytes after each of the two passes.
enum class ResizeArithmetic : uint8_t {
  kTorch,     ///< Of a uint8 tensor, with weights of 16 bits.
  kPillow,    ///< With weights of 22 fractional bits. A tall image's height is reduced first.
  kPillow12,  ///< The same, but always with the width first, as before Pillow 13.
  kFloat,     ///< Of a float tensor.
};

enum class Channels : uint8_t { kRgb, kBgr, kGrey };

constexpr int channel_count(Channels channels) { return channels == Channels::kGrey ? 1 : 3; }

/// An axis is resized to `size`, and then `count` pixels from `first` on are kept. Those may lie
/// past either end, and are then 0.
struct ResizedAxis {
  int64_t size = 0;
  int64_t first = 0;
  int64_t count = 0;
};

struct Resizing {
  Channels channels = Channels::kRgb;
  ResizeFilter filter = ResizeFilter::kNearest;
  ResizeArithmetic arithmetic = ResizeArithmetic::kTorch;
  ResizedAxis x, y;
};

/// Writes a plane for each channel, on the scale of 0 to 255. Only what is kept is computed.
/// `planes` must hold zeros.
void resize(const Image& image, const Resizing& resizing, std::span<float> planes);

}  // namespace rushlight::tasks
