#include <algorithm>
#include <cstdio>
#include <vector>

// clang-format off: each needs the headers before it.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "tasks/image/codecs.h"
#include "tasks/image/image_size.h"

namespace rushlight::tasks {
namespace {

/// A scan of a few bytes may cost a pass over the whole image. Encoders write about ten.
constexpr int kMaxScans = 100;
constexpr std::string_view kXmpPrefix("http://ns.adobe.com/xap/1.0/\0", 29);

class JpegDecoder {
 public:
  explicit JpegDecoder(std::span<const std::byte> file)
      : file_(reinterpret_cast<const uint8_t*>(file.data()), file.size()) {}
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  StoredImage decode() {
    if (completes(on_error_, [this] { read(); })) return std::move(stored_);
    if (jpeg_.input_scan_number > kMaxScans) fail("expected a JPEG of at most {} scans", kMaxScans);
    if (errors_.msg_code == JWRN_JPEG_EOF) fail("the JPEG is cut off");
    char reason[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), reason);
    fail("cannot decode the JPEG: {}", reason);
  }

 private:
  static JpegDecoder& of(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }
  [[noreturn]] static void give_up(j_common_ptr jpeg) { std::longjmp(of(jpeg).on_error_, 1); }

  /// Of damage the library only warns, and it makes up the pixels that it cannot read.
  bool warns_of_damage() const {
    switch (errors_.msg_code) {
      case JWRN_ADOBE_XFORM:
      case JWRN_JFIF_MAJOR:
      case JWRN_NOT_SEQUENTIAL: return false;
      case JWRN_EXTRANEOUS_DATA: {
        // Some cameras pad a scan with zeros. Anything else that is left of one was misread.
        const auto consumed = file_.first(file_.size() - jpeg_.src->bytes_in_buffer);
        const auto skipped =
            consumed.last(std::min<size_t>(errors_.msg_parm.i[0], consumed.size()));
        return jpeg_.input_scan_number > 0 &&
               std::ranges::any_of(skipped, [](uint8_t byte) { return byte != 0; });
      }
      default: return true;
    }
  }

  void read() {
    jpeg_.client_data = this;
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = give_up;
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && of(jpeg).warns_of_damage()) give_up(jpeg);
    };
    jpeg_create_decompress(&jpeg_);
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (of(jpeg).jpeg_.input_scan_number > kMaxScans) give_up(jpeg);
    };
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, file_.data(), file_.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg_, TRUE);
    check_image_size(jpeg_.image_width, jpeg_.image_height);
    keep_metadata();
    if (jpeg_.out_color_space != JCS_CMYK) jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    read_rows();
    jpeg_finish_decompress(&jpeg_);
  }

  void keep_metadata() {
    for (auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix)) stored_.exif += data.substr(kExifPrefix.size());
      if (data.starts_with(kXmpPrefix)) stored_.xmp = data;
    }
  }

  void read_rows() {
    Image& image = stored_.image;
    image.width = static_cast<int>(jpeg_.output_width);
    image.height = static_cast<int>(jpeg_.output_height);
    const size_t row_bytes = size_t{3} * image.width;
    const bool is_cmyk = jpeg_.out_color_space == JCS_CMYK;
    if (is_cmyk) inks_.resize(size_t{4} * image.width);
    // Pages are touched only as rows arrive, so a header alone costs no memory.
    image.pixels.reserve(row_bytes * image.height);
    for (int y = 0; y < image.height; ++y) {
      image.pixels.resize(row_bytes * (y + 1));
      uint8_t* rgb = &image.pixels[row_bytes * y];
      JSAMPROW row = is_cmyk ? inks_.data() : rgb;
      jpeg_read_scanlines(&jpeg_, &row, 1);
      // Inks are stored inverted, as Adobe's programs write them: 255 is none.
      for (size_t i = 0; i < inks_.size(); i += 4) {
        for (int c = 0; c < 3; ++c) *rgb++ = (inks_[i + c] * inks_[i + 3] + 127) / 255;
      }
    }
  }

  std::span<const uint8_t> file_;
  jpeg_decompress_struct jpeg_ = {};
  jpeg_error_mgr errors_ = {};
  jpeg_progress_mgr progress_ = {};
  std::jmp_buf on_error_ = {};
  std::vector<uint8_t> inks_;
  StoredImage stored_;
};

}  // namespace

StoredImage decode_jpeg(std::span<const std::byte> file) { return JpegDecoder(file).decode(); }

}  // namespace rushlight::tasks
