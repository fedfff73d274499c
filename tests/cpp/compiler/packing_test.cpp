#include "compiler/plan/packing.h"

#include <random>

#include <gtest/gtest.h>

#include "rushlight/platform.h"

namespace rushlight {
namespace {

Packing pack_plainly(const std::vector<Lifetime>& buffers) {
  return pack(buffers, [](const SymInt& value) { return value; });
}

void expect_no_overlap(const std::vector<Lifetime>& buffers, const Packing& packing, int64_t size) {
  const auto at_size = [&](const SymInt& value) {
    return substitute(value, [&](const Symbol&) { return SymInt(size); }).value();
  };
  std::vector<int64_t> begins;
  std::vector<int64_t> ends;
  const int64_t total = at_size(packing.total);
  for (size_t i = 0; i < buffers.size(); ++i) {
    begins.push_back(at_size(packing.offsets[i]));
    ends.push_back(begins[i] + at_size(buffers[i].bytes));
    ASSERT_EQ(begins[i] % kAlignment, 0);
    ASSERT_LE(ends[i], total);
    for (size_t k = 0; k < i; ++k) {
      const bool meet = buffers[i].first <= buffers[k].last && buffers[k].first <= buffers[i].last;
      ASSERT_FALSE(meet && std::max(begins[i], begins[k]) < std::min(ends[i], ends[k]))
          << i << " and " << k;
    }
  }
}

std::vector<Lifetime> random_buffers(unsigned seed, int count, unsigned longest_life,
                                     const SymInt& size) {
  std::mt19937 random(seed);
  std::vector<Lifetime> buffers;
  for (int i = 0; i < count; ++i) {
    const SymInt scale = random() % 3 == 0 ? SymInt(1) : random() % 2 == 0 ? size : size * size;
    buffers.push_back({i, i + static_cast<int>(random() % longest_life), scale * (random() % 300)});
  }
  return buffers;
}

TEST(Packing, LiveBuffersNeverOverlapAtAnySize) {
  const SymInt size(Symbol{"n", {0, 100}, 4});
  for (unsigned seed = 0; seed < 40; ++seed) {
    const std::vector<Lifetime> buffers = random_buffers(seed, 14, 4, size);
    const Packing packing = pack_plainly(buffers);
    for (const int64_t actual : {0, 1, 4, 37, 100}) expect_no_overlap(buffers, packing, actual);
  }
}

TEST(Packing, SoDoHundredsThatLiveTogether) {
  const std::vector<Lifetime> buffers = random_buffers(1, 900, 500, 9);
  expect_no_overlap(buffers, pack_plainly(buffers), 0);
}

TEST(Packing, AChainNeedsItsLargestPair) {
  EXPECT_EQ(pack_plainly({{0, 1, 640}, {1, 2, 6400}, {2, 3, 1280}, {3, 4, 3200}, {4, 5, 3200}})
                .total.value(),
            6400 + 1280);
}

}  // namespace
}  // namespace rushlight
