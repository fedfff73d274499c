#include <algorithm>
#include <charconv>
#include <new>

#include <png.h>

#include "tasks/image/codecs.h"
#include "tasks/image/image_size.h"

namespace rushlight::tasks {
namespace {

/// Each may inflate to 8 MB. Any further ones are skipped.
constexpr int kMaxTextChunks = 64;

/// ImageMagick stores EXIF data as text: three lines of heading, and then lines of hex digits.
std::string from_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string bytes;
  while (text.size() >= 2) {
    uint8_t byte = 0;
    const std::string_view pair = text.substr(0, 2);
    const bool is_byte =
        std::from_chars(pair.data(), pair.data() + pair.size(), byte, 16).ec == std::errc();
    if (is_byte) bytes += static_cast<char>(byte);
    text.remove_prefix(is_byte ? 2 : 1);
  }
  return bytes;
}

class PngDecoder {
 public:
  explicit PngDecoder(std::span<const std::byte> file) : unread_(file) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredImage decode() {
    if (!completes(on_error_, [this] { read(); })) fail("{}", failure_);
    keep_metadata();
    return std::move(stored_);
  }

 private:
  static PngDecoder& of(png_structp png) {
    return *static_cast<PngDecoder*>(png_get_error_ptr(png));
  }

  [[noreturn]] static void give_up(png_structp png, const char* reason) {
    of(png).failure_ = fmt::format("cannot decode the PNG: {}", reason);
    std::longjmp(of(png).on_error_, 1);
  }

  static void take(png_structp png, png_bytep bytes, size_t count) {
    PngDecoder& self = of(png);
    if (count > self.unread_.size()) {
      self.failure_ = "the PNG is cut off";
      std::longjmp(self.on_error_, 1);
    }
    std::copy_n(self.unread_.begin(), count, reinterpret_cast<std::byte*>(bytes));
    self.unread_ = self.unread_.subspan(count);
  }

  void read() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up,
                                  [](png_structp /*png*/, const char* /*warning*/) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    png_set_read_fn(png_, nullptr, take);
    // By default a damaged chunk of metadata is dropped, and the orientation with it.
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_set_chunk_cache_max(png_, kMaxTextChunks);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours has the clearer message.
    png_read_info(png_, info_);
    check_image_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_));
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    read_rows();
    png_read_end(png_, info_);
  }

  void read_rows() {
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    Image& image = stored_.image;
    image.width = static_cast<int>(png_get_image_width(png_, info_));
    image.height = static_cast<int>(png_get_image_height(png_, info_));
    const size_t row_bytes = size_t{3} * image.width;
    if (png_get_rowbytes(png_, info_) != row_bytes) png_error(png_, "it does not convert to RGB");
    // Pages are touched only as rows arrive, so a header alone costs no memory.
    image.pixels.reserve(row_bytes * image.height);
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.height; ++y) {
        if (pass == 0) image.pixels.resize(row_bytes * (y + 1));
        png_read_row(png_, &image.pixels[row_bytes * y], nullptr);
      }
    }
  }

  void keep_metadata() {
    png_textp texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      const std::string_view key = text.key;
      if (key == "XML:com.adobe.xmp") stored_.xmp = text.text;
      if (key == "Raw profile type exif") stored_.exif = from_raw_profile(text.text);
    }
    if (stored_.exif.starts_with(kExifPrefix)) stored_.exif.erase(0, kExifPrefix.size());
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &exif) != 0) stored_.exif.assign(exif, exif + size);
  }

  std::span<const std::byte> unread_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf on_error_ = {};
  std::string failure_;
  StoredImage stored_;
};

}  // namespace

StoredImage decode_png(std::span<const std::byte> file) { return PngDecoder(file).decode(); }

}  // namespace rushlight::tasks
