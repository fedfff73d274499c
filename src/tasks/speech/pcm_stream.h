#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rushlight::tasks {

/// Little-endian, with the channels interleaved.
struct PcmFormat {
  int sample_rate = 0;
  int channels = 1;
  int bytes = 2;  ///< Of one sample. Integers are signed, unless they have only one.
  bool is_float = false;

  bool operator==(const PcmFormat&) const = default;
};

/// Reads WAV or raw samples as they arrive, which libsndfile cannot: it waits for all that it is
/// asked for, and trusts a length that a writer to a pipe can only guess.
class PcmStream {
 public:
  /// Without `raw`, it reads a WAV header. `input` must outlive it.
  PcmStream(std::istream& input, std::optional<PcmFormat> raw);

  const PcmFormat& format() const { return format_; }
  /// Waits for a fiftieth of a second of sound, and returns all the frames that have arrived, up to
  /// a limit. They last until the next call. Empty at the end.
  std::span<const float> read();
  /// Why the stream ended early, or empty.
  const std::string& damage() const { return damage_; }

 private:
  /// Adds bytes to `held_` until it has `count`, and says whether there were that many.
  bool fill(size_t count);
  void skip(uint64_t count);
  bool find_samples();
  void pass_counted_end();
  void read_format(uint32_t size);

  std::istream& input_;
  PcmFormat format_;
  std::string held_;
  std::optional<uint64_t> counted_;  // How many more bytes of samples the header promises.
  bool is_padded_ = false;
  std::vector<float> samples_;
  std::string damage_;
};

}  // namespace rushlight::tasks
