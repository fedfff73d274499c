#include "base/checksum.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace rushlight {
namespace {

// 2^64 over the golden ratio. It is odd, so each step is a bijection of both its arguments, and a
// change within one word always changes the digest.
constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
constexpr int kRotation = 29;

// Each lane hashes every fourth word. They do not depend on the seed, so chunks can be read in any
// order.
using Lanes = std::array<uint64_t, 4>;

// Firmware is built for size, and takes one chunk at a time on one thread.
#ifdef __OPTIMIZE_SIZE__
constexpr bool kUsesBatches = false;
#else
constexpr bool kUsesBatches = true;
#endif

// A lane takes five cycles for each word, so one chunk at a time would leave the multiplier idle.
constexpr size_t kChunksAtOnce = 6;

uint64_t absorb(uint64_t state, uint64_t word) {
  return std::rotl((state ^ word) * kMultiplier, kRotation);
}

// The lanes of the first `size` bytes of consecutive chunks.
template <size_t kChunks>
void absorb_lanes(const std::byte* data, size_t size, Lanes* result) {
  Lanes lanes[kChunks];
  std::ranges::fill(lanes, Lanes{1, 2, 3, 4});
  for (const std::byte* end = data + size - size % sizeof(Lanes); data < end;
       data += sizeof(Lanes)) {
#pragma GCC unroll 12
    for (size_t i = 0; i < 4 * kChunks; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, data + i / 4 * kChecksumChunk + i % 4 * sizeof(word), sizeof(word));
      lanes[i / 4][i % 4] = absorb(lanes[i / 4][i % 4], word);
    }
  }
  std::ranges::copy(lanes, result);
}

#ifdef __x86_64__
// The AVX-512 version keeps up with the L3 cache, at over twice the speed of the scalar multiplier.
[[gnu::target("avx512dq,avx512vl")]] void absorb_in_vectors(const std::byte* data, size_t chunks,
                                                            Lanes* result) {
  using Vector = uint64_t __attribute__((vector_size(sizeof(Lanes))));
  Vector lanes[kChunksAtOnce];
  for (Vector& vector : lanes) vector = Vector{1, 2, 3, 4};
  for (size_t at = 0; at < kChecksumChunk; at += sizeof(Lanes)) {
#pragma GCC unroll 6
    for (size_t i = 0; i < kChunksAtOnce; ++i) {
      Vector words;
      std::memcpy(&words, data + (i < chunks ? i : 0) * kChecksumChunk + at, sizeof(words));
      const Vector product = (lanes[i] ^ words) * kMultiplier;
      lanes[i] = product << kRotation | product >> (64 - kRotation);
    }
  }
  for (size_t i = 0; i < chunks; ++i) std::memcpy(&result[i], &lanes[i], sizeof(Lanes));
}
#endif

// For up to kChunksAtOnce whole chunks.
void absorb_chunks(const std::byte* data, size_t chunks, Lanes* result) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    return absorb_in_vectors(data, chunks, result);
#endif
  // The twelve lanes of three chunks are as many as x86-64 has registers for.
  size_t done = 0;
  for (; done + 3 <= chunks; done += 3)
    absorb_lanes<3>(data + done * kChecksumChunk, kChecksumChunk, result + done);
  for (; done < chunks; ++done)
    absorb_lanes<1>(data + done * kChecksumChunk, kChecksumChunk, result + done);
}

uint64_t digest_of(const Lanes& lanes, size_t size, uint64_t seed) {
  uint64_t digest = absorb(seed, size);
  for (const uint64_t lane : lanes) digest = absorb(digest, lane);
  return digest;
}

// Whole chunks, which threads take in groups of kChunksAtOnce.
struct Batch {
  static constexpr size_t kGroups = 8;
  static constexpr size_t kChunks = kGroups * kChunksAtOnce;

  void absorb_groups(size_t first, size_t step) {
    for (size_t group = first; group * kChunksAtOnce < chunks; group += step) {
      if (is_done[group]) continue;
      const size_t chunk = group * kChunksAtOnce;
      absorb_chunks(data + chunk * kChecksumChunk, std::min(chunks - chunk, kChunksAtOnce),
                    &lanes[chunk]);
      is_done[group] = true;
    }
  }

  const std::byte* data;
  size_t chunks;
  size_t threads;
  std::array<bool, kGroups> is_done{};
  std::array<Lanes, kChunks> lanes;
};

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes, uint64_t seed) {
  Lanes lanes;
  absorb_lanes<1>(bytes.data(), bytes.size(), &lanes);
  uint64_t digest = digest_of(lanes, bytes.size(), seed);
  for (const std::byte byte : bytes.last(bytes.size() % sizeof(Lanes)))
    digest = absorb(digest, static_cast<uint64_t>(byte));
  return digest;
}

uint64_t chunked_checksum(std::span<const std::byte> bytes, Executor& executor) {
  uint64_t digest = 0;
  while (kUsesBatches && bytes.size() >= kChecksumChunk) {
    Batch batch = {bytes.data(), std::min(bytes.size() / kChecksumChunk, Batch::kChunks),
                   static_cast<size_t>(executor.thread_count())};
    // Fixed shares need no atomic increment, which some microcontrollers lack.
    const auto take_share = [](void* context, int thread) {
      auto& shared = *static_cast<Batch*>(context);
      shared.absorb_groups(static_cast<size_t>(thread), shared.threads);
    };
    if (batch.chunks > kChunksAtOnce) executor.run(take_share, &batch);
    batch.absorb_groups(0, 1);  // The groups of threads that missed the job.
    for (const Lanes& lanes : std::span(batch.lanes).first(batch.chunks))
      digest = digest_of(lanes, kChecksumChunk, digest);
    bytes = bytes.subspan(batch.chunks * kChecksumChunk);
  }
  for (size_t done = 0; done < bytes.size(); done += kChecksumChunk)
    digest = checksum(bytes.subspan(done, std::min(kChecksumChunk, bytes.size() - done)), digest);
  return digest;
}

}  // namespace rushlight
