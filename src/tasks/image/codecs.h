// The parts of decode_image.
#pragma once

#include <csetjmp>
#include <span>
#include <string>
#include <string_view>

#include "rushlight/image.h"

namespace rushlight::tasks {

/// An image as its file holds it, with the metadata that may say which way is up.
struct StoredImage {
  Image image;
  /// From the TIFF header on.
  std::string exif;
  std::string xmp;
};

/// What precedes the TIFF header in a JPEG.
inline constexpr std::string_view kExifPrefix("Exif\0\0", 6);

/// Such as "JPEG" or "WebP", by the file's first bytes. Empty if it is not known to be an image.
std::string_view image_format(std::span<const std::byte> file);

StoredImage decode_jpeg(std::span<const std::byte> file);
StoredImage decode_png(std::span<const std::byte> file);

/// Applies the orientation in the EXIF data, or else the one in the XMP data.
Image upright(StoredImage stored);

/// Returns false if `work` ends in a longjmp to `on_error`, which is how both libraries fail. The
/// jump runs no destructor, so `work` may hold no object that has one while it calls them.
template <class Work>
bool completes(std::jmp_buf& on_error, const Work& work) {
  if (setjmp(on_error) != 0) return false;
  work();
  return true;
}

}  // namespace rushlight::tasks
