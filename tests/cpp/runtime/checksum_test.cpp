#include "base/checksum.h"

#include <algorithm>
#include <vector>

#include <gtest/gtest.h>

#include "rushlight/host.h"

namespace rushlight {
namespace {

// It claims three threads, of which the last never arrives.
class LateTeam final : public Executor {
 public:
  int thread_count() const override { return 3; }
  void run(Task task, void* context) override {
    task(context, 1);
    task(context, 0);
  }
};

TEST(Checksum, OfChunksIsTheSameHoweverTheyAreSharedOut) {
  std::vector<std::byte> bytes(52 * kChecksumChunk + 77);
  uint32_t random = 1;
  for (std::byte& byte : bytes) byte = static_cast<std::byte>((random *= 747796405) >> 24);
  const auto pool = ThreadPool::create(2);
  LateTeam late;
  for (const size_t size : {size_t{0}, size_t{31}, kChecksumChunk, 2 * kChecksumChunk + 32,
                            8 * kChecksumChunk, bytes.size()}) {
    const auto whole = std::span(bytes).first(size);
    uint64_t expected = 0;
    for (size_t done = 0; done < size; done += kChecksumChunk)
      expected = checksum(whole.subspan(done, std::min(kChecksumChunk, size - done)), expected);
    EXPECT_EQ(chunked_checksum(whole, **pool), expected) << size;
    EXPECT_EQ(chunked_checksum(whole, late), expected) << size;
  }
}

}  // namespace
}  // namespace rushlight
