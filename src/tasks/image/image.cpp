#include "rushlight/image.h"

#include <algorithm>

#include "support/bytes.h"
#include "support/error.h"
#include "tasks/image/codecs.h"

namespace rushlight {

std::string_view tasks::image_format(std::span<const std::byte> file) {
  using namespace std::string_view_literals;
  struct Signature {
    std::string_view format;
    std::string_view start;  // A '?' stands for any byte.
  };
  static constexpr Signature kSignatures[] = {
      {"JPEG", "\xFF\xD8\xFF"},
      {"PNG", "\x89PNG"},
      {"AVIF", "????ftypavi"},
      {"BMP", "BM????\0\0\0\0"sv},
      {"GIF", "GIF8"},
      {"HEIC", "????ftyphe"},
      {"HEIF", "????ftypmif1"},
      {"JPEG 2000", "\0\0\0\x0CjP  "sv},
      {"JPEG XL", "\0\0\0\x0CJXL "sv},
      {"JPEG XL", "\xFF\x0A"},
      {"PDF", "%PDF"},
      {"SVG", "<svg"},
      {"TIFF", "II*\0"sv},
      {"TIFF", "MM\0*"sv},
      {"WebP", "RIFF????WEBP"},
  };
  const auto fits = [](char wanted, char found) { return wanted == '?' || wanted == found; };
  for (const auto& [format, start] : kSignatures) {
    if (std::ranges::equal(start, text_of(file).substr(0, start.size()), fits)) return format;
  }
  return {};
}

Image decode_image(std::span<const std::byte> file) {
  const std::string_view format = tasks::image_format(file);
  if (format == "JPEG") return tasks::upright(tasks::decode_jpeg(file));
  if (format == "PNG") return tasks::upright(tasks::decode_png(file));
  if (!format.empty()) fail("{} is not supported; convert it to JPEG or PNG", format);
  fail("expected a JPEG or a PNG, found {}", file.empty() ? "an empty file" : "something else");
}

Image read_image(const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  return with_context(path.string(), [&] { return decode_image(file.bytes); });
}

}  // namespace rushlight
