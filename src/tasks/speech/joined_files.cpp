#include "tasks/speech/joined_files.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <string_view>

#include <fmt/core.h>

namespace rushlight::tasks {
namespace {

using namespace std::string_view_literals;

// How files begin, with ? for any byte. Each is too long to turn up among samples by chance.
constexpr std::string_view kMatroska = "\x1A\x45\xDF\xA3?\x42\x86\x81\x01";
constexpr std::string_view kMatroskaWithLongSize = "\x1A\x45\xDF\xA3\x01???????\x42\x86";
constexpr std::array kSignatures = {"RIFF????WAVE"sv, "fLaC?\0\0\x22"sv,    "caff\0\1\0\0"sv,
                                    "FORM????AIF"sv,  "#!AMR\n"sv,          "#!AMR-WB\n"sv,
                                    kMatroska,        kMatroskaWithLongSize};
constexpr int64_t kLongestSignature = 16;

bool starts_as(std::string_view text, std::string_view signature) {
  return std::ranges::equal(
      text.substr(0, signature.size()), signature,
      [](char found, char wanted) { return wanted == '?' || found == wanted; });
}

JoinedFiles split_at_signatures(const AudioBytes& bytes, std::string_view signature) {
  constexpr int64_t kStep = 1 << 16;
  JoinedFiles found;
  int64_t begin = 0;
  for (int64_t at = 1; at < bytes.size(); at += kStep) {
    const std::string text = bytes.peek(at, kStep + kLongestSignature);
    for (size_t i = text.find(signature[0]); i < kStep; i = text.find(signature[0], i + 1)) {
      if (!starts_as(std::string_view(text).substr(i), signature)) continue;
      found.parts.push_back(bytes.part(begin, at + static_cast<int64_t>(i)));
      begin = at + static_cast<int64_t>(i);
    }
  }
  found.parts.push_back(bytes.part(begin, bytes.size()));
  return found;
}

// RFC 3533, section 6, has the layout of a page. Ogg has no count of its samples to hold it to.
JoinedFiles split_ogg(const AudioBytes& bytes) {
  constexpr int kFlags = 5, kFirstPage = 2, kLastPage = 4, kSegmentCount = 26, kHeaderSize = 27;
  JoinedFiles found;
  int64_t begin = 0;
  int64_t at = 0;
  for (int flags = kFirstPage; at < bytes.size();) {
    std::array<uint8_t, kHeaderSize + 255> page{};
    bytes.part(at, bytes.size()).read(page.data(), page.size());
    const bool is_page = std::ranges::equal(std::span(page).first(4), "OggS"sv);
    const auto sizes = std::span(page).subspan(kHeaderSize, page[kSegmentCount]);
    const int64_t end =
        std::accumulate(sizes.begin(), sizes.end(), at + kHeaderSize + std::ssize(sizes));
    if (!is_page || end > bytes.size()) {
      // Taggers append to files that are whole.
      if (is_page || (flags & kLastPage) == 0)
        found.damage = fmt::format("no whole page at byte {}", at);
      break;
    }
    if ((page[kFlags] & kFirstPage) != 0 && (flags & kFirstPage) == 0) {
      found.parts.push_back(bytes.part(begin, at));
      begin = at;
    }
    flags = page[kFlags];
    at = end;
  }
  found.parts.push_back(bytes.part(begin, at > 0 ? at : bytes.size()));
  return found;
}

bool is_mp4(const AudioBytes& bytes) {
  const std::string type = bytes.peek(4, 4);
  return type == "ftyp" || type == "moov" || type == "mdat" || type == "wide";
}

uint64_t big_endian(std::string_view digits) {
  uint64_t number = 0;
  for (const char digit : digits) number = number << 8 | static_cast<uint8_t>(digit);
  return number;
}

// The file is a run of boxes, each of which starts with its size and its type. FFmpeg takes a cut
// that falls between two packets of sound for the end.
JoinedFiles split_mp4(const AudioBytes& bytes) {
  JoinedFiles found;
  int64_t begin = 0;
  for (int64_t at = 0; at + 8 <= bytes.size();) {
    const std::string type = bytes.peek(at + 4, 4);
    uint64_t size = big_endian(bytes.peek(at, 4));
    if (size == 1) size = big_endian(bytes.peek(at + 8, 8));
    if (size < 8) break;  // A size of 0 means the rest of the file.
    if (size > static_cast<uint64_t>(bytes.size() - at)) {
      // Some phones append data that is no box.
      if (type == "mdat" || type == "moof" || type == "moov")
        found.damage = fmt::format("no whole box at byte {}", at);
      break;
    }
    if (type == "ftyp" && at > 0) {
      found.parts.push_back(bytes.part(begin, at));
      begin = at;
    }
    at += static_cast<int64_t>(size);
  }
  found.parts.push_back(bytes.part(begin, bytes.size()));
  return found;
}

}  // namespace

JoinedFiles split_joined_files(const AudioBytes& bytes) {
  const std::string head = bytes.peek(0, kLongestSignature);
  if (head.starts_with("OggS")) return split_ogg(bytes);
  if (is_mp4(bytes)) return split_mp4(bytes);
  for (const std::string_view signature : kSignatures) {
    if (starts_as(head, signature)) return split_at_signatures(bytes, signature);
  }
  return {{bytes}};
}

bool has_timestamps(const AudioBytes& bytes) {
  return is_mp4(bytes) || bytes.peek(0, 4) == kMatroska.substr(0, 4);
}

}  // namespace rushlight::tasks
