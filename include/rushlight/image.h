// Photos for the models that take them. Failures throw Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "rushlight/error.h"

namespace rushlight {

struct Image {
  int width = 0;
  int height = 0;
  /// Red, green and blue for each pixel, in rows from the top.
  std::vector<uint8_t> pixels;
};

/// JPEG or PNG, turned upright as its EXIF data says. These two need `rushlight::tasks`.
Image read_image(const std::filesystem::path& path);
Image decode_image(std::span<const std::byte> file);

}  // namespace rushlight
