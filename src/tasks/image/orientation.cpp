#include <algorithm>
#include <cstring>
#include <memory>
#include <new>
#include <optional>

#include <libexif/exif-data.h>
#include <libexif/exif-utils.h>

#include "tasks/image/codecs.h"

namespace rushlight::tasks {
namespace {

std::optional<int64_t> exif_orientation(std::string_view tiff) {
  if (tiff.empty()) return std::nullopt;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(exif_data_new(), exif_data_unref);
  if (!exif) throw std::bad_alloc();
  // Or it would add the tags that are missing.
  exif_data_unset_option(exif.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  // The library reads no further than a JPEG's segment can reach.
  const std::string block = std::string(kExifPrefix).append(tiff.substr(0, 0xFFFF));
  exif_data_load_data(exif.get(), reinterpret_cast<const uint8_t*>(block.data()), block.size());
  const ExifEntry* entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->components != 1) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(exif.get());
  if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG) return exif_get_long(entry->data, order);
  return std::nullopt;
}

int64_t xmp_orientation(std::string_view xmp) {
  for (const std::string_view start : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t at = xmp.find(start);
    if (at != std::string_view::npos && at + start.size() < xmp.size())
      return xmp[at + start.size()] - '0';
  }
  return 1;
}

}  // namespace

Image upright(StoredImage stored) {
  const int64_t orientation = exif_orientation(stored.exif).value_or(xmp_orientation(stored.xmp));
  if (orientation < 2 || orientation > 8) return std::move(stored.image);

  // The steps through the stored pixels for one pixel to the right, and for one down.
  const Image& from = stored.image;
  Image to = {from.width, from.height, std::vector<uint8_t>(from.pixels.size())};
  int64_t right = 3;
  int64_t down = int64_t{3} * from.width;
  if (orientation >= 5) {
    std::swap(right, down);
    std::swap(to.width, to.height);
  }
  const uint8_t* corner = from.pixels.data();
  const auto reverse = [&](int64_t& step, int count) {
    corner += step * (count - 1);
    step = -step;
  };
  if (orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7)
    reverse(right, to.width);
  if (orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8)
    reverse(down, to.height);

  // In tiles, so that reading down a column finds its rows in the cache.
  constexpr int kTile = 64;
  for (int top = 0; top < to.height; top += kTile) {
    for (int left = 0; left < to.width; left += kTile) {
      const int count = std::min(kTile, to.width - left);
      for (int y = top; y < std::min(top + kTile, to.height); ++y) {
        uint8_t* target = &to.pixels[3 * (int64_t{y} * to.width + left)];
        const uint8_t* source = corner + y * down + left * right;
        for (int x = 0; x < count; ++x) std::memcpy(target + 3 * x, source + x * right, 3);
      }
    }
  }
  return to;
}

}  // namespace rushlight::tasks
