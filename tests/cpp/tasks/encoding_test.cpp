#include <gmock/gmock.h>

#include "tasks/encoding/batches.h"

namespace rushlight::tasks {
namespace {

using Batches = std::vector<std::vector<size_t>>;

TEST(Batches, PadOnlyWhereThatCostsLessThanACall) {
  const std::vector<int64_t> lengths = {30, 4, 5, 29, 4};
  EXPECT_EQ(plan_batches(lengths, {512, 12, true}), (Batches{{3, 0}, {1, 4, 2}}));
  EXPECT_EQ(plan_batches(lengths, {512, 256, true}), (Batches{{1, 4, 2, 3, 0}}));
  EXPECT_EQ(plan_batches(lengths, {512, 256, false}), (Batches{{0}, {3}, {2}, {1, 4}}));
}

TEST(Batches, KeepToTheirSizeUnlessOneTextIsLonger) {
  EXPECT_EQ(plan_batches(std::vector<int64_t>{4, 4, 99, 4, 4}, {8, 12, true}),
            (Batches{{2}, {3, 4}, {0, 1}}));
  EXPECT_EQ(plan_batches({}, {8, 12, true}), Batches());
}

}  // namespace
}  // namespace rushlight::tasks
