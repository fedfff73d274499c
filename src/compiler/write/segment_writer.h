// Streams weights into a file, or into its image in memory.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "base/arithmetic.h"
#include "base/checksum.h"
#include "compiler/write/table.h"
#include "compiler/write/weight_stream.h"
#include "format/header.h"

namespace rushlight {

/// AtomicFile's counterpart in memory.
class MemoryImage {
 public:
  explicit MemoryImage(int64_t capacity)
      : memory_(allocate_tensor(DType::kU8, std::array{capacity})) {}

  void write_at(uint64_t offset, std::span<const std::byte> bytes) {
    std::ranges::copy(bytes, start() + offset);
  }
  void read_at(uint64_t offset, std::span<std::byte> bytes) const {
    std::copy_n(start() + offset, bytes.size(), bytes.data());
  }
  SharedBytes first(size_t size) const { return {{start(), size}, memory_.owner}; }

 private:
  std::byte* start() const { return memory_.view.as<std::byte>(); }

  SharedTensor memory_;
};

/// Appends segments to an image. Equal ones, such as the weights of two methods, are stored once.
template <class Image>
class SegmentWriter {
 public:
  SegmentWriter(Image& image, uint64_t start) : image_(image), end_(start) {
    chunk_.reserve(kChecksumChunk);
  }

  SegmentRecord write(const Weight& weight) {
    const uint64_t previous_end = end_;
    const std::array<std::byte, kAlignment> zeros{};
    SegmentRecord record = {.offset = round_up<uint64_t>(end_, kAlignment)};
    image_.write_at(end_, std::span(zeros).first(record.offset - end_));
    stream_weight(weight, [&](std::span<const std::byte> bytes) {
      while (!bytes.empty()) {
        const auto piece = bytes.first(std::min(bytes.size(), kChecksumChunk - chunk_.size()));
        chunk_.insert(chunk_.end(), piece.begin(), piece.end());
        bytes = bytes.subspan(piece.size());
        if (chunk_.size() == kChecksumChunk) flush(record);
      }
    });
    if (!chunk_.empty()) flush(record);

    for (auto [entry, last] = written_.equal_range(record.checksum); entry != last; ++entry) {
      if (!have_same_bytes(entry->second, record)) continue;
      end_ = previous_end;
      return entry->second;
    }
    written_.emplace(record.checksum, record);
    end_ = record.offset + record.size;
    return record;
  }

  uint64_t end() const { return end_; }

 private:
  void flush(SegmentRecord& record) {
    image_.write_at(record.offset + record.size, chunk_);
    record.checksum = checksum(chunk_, record.checksum);
    record.size += chunk_.size();
    chunk_.clear();
  }

  bool have_same_bytes(const SegmentRecord& a, const SegmentRecord& b) const {
    if (a.size != b.size) return false;
    std::vector<std::byte> first;
    std::vector<std::byte> second;
    for (uint64_t done = 0; done < a.size && first == second; done += first.size()) {
      first.resize(std::min<uint64_t>(kChecksumChunk, a.size - done));
      second.resize(first.size());
      image_.read_at(a.offset + done, first);
      image_.read_at(b.offset + done, second);
    }
    return first == second;
  }

  Image& image_;
  uint64_t end_;
  std::vector<std::byte> chunk_;
  std::unordered_multimap<uint64_t, SegmentRecord> written_;
};

}  // namespace rushlight
