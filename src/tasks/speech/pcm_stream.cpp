#include "tasks/speech/pcm_stream.h"

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace rushlight::tasks {
namespace {

constexpr size_t kChunkHeader = 8;
constexpr size_t kMaxReadBytes = size_t{1} << 20;

uint64_t little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
  return value;
}

float sample_in(std::string_view bytes, bool is_float) {
  const uint64_t bits = little_endian(bytes);
  if (is_float) {
    return bytes.size() == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                             : static_cast<float>(std::bit_cast<double>(bits));
  }
  const uint64_t sign = bytes.size() == 1 ? 0x80 : 0;
  return static_cast<float>(static_cast<int32_t>((bits ^ sign) << (32 - 8 * bytes.size()))) *
         0x1p-31F;
}

void check(const PcmFormat& format) {
  if (format.sample_rate < 1 || format.channels < 1 || format.channels > UINT16_MAX) {
    fail("expected a sample rate and a count of channels, found {} and {}", format.sample_rate,
         format.channels);
  }
}

}  // namespace

PcmStream::PcmStream(std::istream& input, std::optional<PcmFormat> raw) : input_(input) {
  if (!fill(4) && !raw) fail("expected audio, found an empty stream");
  const bool is_wav = held_ == "RIFF" || held_ == "RF64";
  if (raw && is_wav) fail("expected raw samples, found WAV, which has its own sample rate");
  if (!raw && !is_wav) {
    fail(
        "expected WAV, or raw samples and their rate; convert anything else with: ffmpeg -i SOURCE "
        "-f wav -");
  }
  if (raw) {
    format_ = *raw;
  } else if (!find_samples()) {
    fail("expected samples in the WAV, found none");
  }
  check(format_);
}

bool PcmStream::fill(size_t count) {
  if (const size_t had = held_.size(); had < count) {
    held_.resize(count);
    input_.read(&held_[had], static_cast<std::streamsize>(count - had));
    held_.resize(had + input_.gcount());
    if (input_.bad()) fail("cannot read it");
  }
  return held_.size() >= count;
}

void PcmStream::skip(uint64_t count) {
  const size_t held = std::min<uint64_t>(count, held_.size());
  held_.erase(0, held);
  if (count > held) input_.ignore(static_cast<std::streamsize>(count - held));
}

// Passes over chunks up to the next with samples, which may be in a further file.
bool PcmStream::find_samples() {
  // Writers to pipes give 0, or about 2 or 4 GiB, for "any".
  constexpr uint32_t kAnyLength = 0x7FFF0000;
  while (fill(kChunkHeader)) {
    const std::string name = held_.substr(0, 4);
    const auto size = static_cast<uint32_t>(little_endian(held_.substr(4, 4)));
    skip(kChunkHeader);
    if (name == "data") {
      if (format_.sample_rate == 0) fail("expected the WAV's format before its samples");
      counted_ = size < kAnyLength ? std::optional<uint64_t>(size) : std::nullopt;
      is_padded_ = size % 2 == 1;
      return true;
    }
    if (name == "fmt ") read_format(size);
    skip(name == "RIFF" || name == "RF64" ? 4 : uint64_t{size} + size % 2);
  }
  held_.clear();
  return false;
}

void PcmStream::read_format(uint32_t size) {
  constexpr uint64_t kIntegers = 1, kFloats = 3, kExtensible = 0xFFFE;
  constexpr size_t kPlainSize = 16, kSubformatAt = 24;
  if (size < kPlainSize || !fill(std::min<size_t>(size, kSubformatAt + 2)))
    fail("the WAV's format is cut off");
  const auto field = [&](size_t at, size_t count) {
    return little_endian(held_.substr(at, count));
  };
  const uint64_t coding =
      field(0, 2) == kExtensible && size > kSubformatAt ? field(kSubformatAt, 2) : field(0, 2);
  const uint64_t bits = field(14, 2);
  const bool is_known = coding == kFloats
                            ? bits == 32 || bits == 64
                            : coding == kIntegers && bits % 8 == 0 && bits >= 8 && bits <= 32;
  if (!is_known)
    fail("expected integer or float samples in a live WAV, found coding {} with {} bits", coding,
         bits);
  const PcmFormat found = {.sample_rate = static_cast<int>(field(4, 4)),
                           .channels = static_cast<int>(field(2, 2)),
                           .bytes = static_cast<int>(bits / 8),
                           .is_float = coding == kFloats};
  check(found);
  if (format_.sample_rate != 0 && found != format_) fail("a further WAV has another format");
  format_ = found;
}

// What follows the counted samples is a chunk or a further file, or else the count was too low.
void PcmStream::pass_counted_end() {
  constexpr uint64_t kMaxChunk = 1 << 24;  // Few samples pass for both a name and such a size.
  const size_t padding = is_padded_ && fill(1) && held_[0] == '\0' ? 1 : 0;
  counted_.reset();
  if (!fill(padding + kChunkHeader)) {
    held_.clear();
    return;
  }
  const std::string name = held_.substr(padding, 4);
  const bool is_named = std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~'; });
  if (name != "RIFF" && !(is_named && little_endian(held_.substr(padding + 4, 4)) < kMaxChunk))
    return;
  skip(padding);
  find_samples();
}

std::span<const float> PcmStream::read() {
  while (counted_ == 0U) pass_counted_end();
  const size_t frame = static_cast<size_t>(format_.channels) * format_.bytes;
  const size_t most =
      std::min<uint64_t>(counted_.value_or(kMaxReadBytes) + frame - 1, kMaxReadBytes) / frame *
      frame;
  fill(std::min(std::max<size_t>(format_.sample_rate / 50, 1) * frame, most));
  while (held_.size() < most) {
    const std::streamsize ready = input_.rdbuf()->in_avail();
    if (ready <= 0 || !fill(std::min(held_.size() + ready, most))) break;
  }

  const size_t size = std::min(held_.size() / frame * frame, most);
  samples_.resize(size / format_.bytes);
  for (size_t i = 0; i < samples_.size(); ++i)
    samples_[i] = sample_in(std::string_view(held_).substr(i * format_.bytes, format_.bytes),
                            format_.is_float);
  held_.erase(0, size);
  if (counted_) *counted_ -= std::min<uint64_t>(size, *counted_);
  if (counted_ && size == 0) damage_ = "its header promises more";
  return samples_;
}

}  // namespace rushlight::tasks
